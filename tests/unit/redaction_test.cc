// What is left of a secret's value in a reply, however the reply is cut up.
#include <gmock/gmock.h>

#include "absl/strings/escaping.h"
#include "gateway/http/byte_range.h"
#include "gateway/http/redactor.h"
#include "gateway/http/websocket_redactor.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

class Redaction : public ::testing::Test {
 protected:
  const std::string value_ = "sk-0123456789-sk";
  const std::string stars_ = std::string(value_.size(), '*');
  const std::vector<std::string> echoes_ = RedactedFormsOf(std::vector<Secret>{{.value = value_}});
};

TEST_F(Redaction, AValueIsStarredWhereverItIsCut) {
  const std::string text = "a " + value_ + value_.substr(2) + " sk-0";
  for (size_t cut = 0; cut <= text.size(); ++cut) {
    Redactor redactor(echoes_);
    std::string passed = redactor.Add(text.substr(0, cut));
    passed += redactor.Finish(text.substr(cut));
    EXPECT_EQ(passed, "a " + stars_ + stars_.substr(2) + " sk-0") << cut;
  }
}

TEST_F(Redaction, OnlyTheStartOfAValueIsHeldBack) {
  Redactor redactor(echoes_);
  EXPECT_EQ(redactor.Add("data: ask\n\n"), "data: ask\n\n");
  EXPECT_EQ(redactor.Add("data: ask"), "data: a");
  EXPECT_EQ(redactor.Add("\n\n"), "sk\n\n");
}

TEST_F(Redaction, Base64IsStarredAtEachOffset) {
  for (const std::string user : {":", "u:", "us:"}) {
    const std::string passed = Redactor(echoes_).Finish(absl::Base64Escape(user + value_));
    EXPECT_GE(std::ranges::count(passed, '*'), 20) << passed;
  }
}

TEST_F(Redaction, WebSocketFramesKeepTheirSizesAndOrder) {
  const auto frames = [](const std::string& text) {
    return absl::StrCat("\x01\x02", text.substr(0, 2), "\x89\x10", text, "\x80\x0e", text.substr(2),
                        "\x81\x02sk\x82\x7e\x01\x01", std::string(241, '.'), text);
  };
  WebSocketRedactor redactor(echoes_);
  std::string passed;
  for (const char byte : frames(value_)) passed += Must(redactor.Add({&byte, 1}));
  EXPECT_EQ(passed, frames(stars_));
}

TEST_F(Redaction, AWebSocketFrameThatCannotBeReadIsRefused) {
  for (const char* frame : {"\xc1\x01x", "\x81\x81mask.", "\x80\x01x", "\x01\x01s\x81\x01k"})
    EXPECT_FALSE(WebSocketRedactor(echoes_).Add(frame).ok()) << absl::CEscape(frame);
}

TEST_F(Redaction, ARangeNeedsItsMargin) {
  const ByteRange range = ByteRange::Parse("bytes=50-59", 10).value_or(ByteRange());
  EXPECT_EQ(range.Widened(), "bytes=40-69");
  EXPECT_EQ(Must(range.SliceOf("bytes 40-54/55")).content_range, "bytes 50-54/55");
  EXPECT_EQ(Must(range.SliceOf("bytes 40-44/45")).content_range, "bytes */45");
  EXPECT_FALSE(range.SliceOf("bytes 50-69/100").ok());
  EXPECT_FALSE(range.SliceOf("bytes 40-59/100").ok());
  EXPECT_FALSE(ByteRange::Parse("bytes=0-1,2-3", 10));
}

}  // namespace
}  // namespace picket
