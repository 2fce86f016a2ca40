#include "base/text.h"

#include <gmock/gmock.h>

#include "base/files.h"

namespace picket {

namespace {

TEST(Printable, LeavesNothingThatATerminalWouldActOn) {
  EXPECT_EQ(Printable("a\x1b[2J\r\n\x7f"), R"(a\x1b[2J\x0d\n\x7f)");
  EXPECT_EQ(Printable("é\xc2\x9b"), R"(é\xc2\x9b)");
  EXPECT_EQ(Printable(std::string({'a', '\xe2', '\x80', '\xae', 'b'})), R"(a\xe2\x80\xaeb)");
  EXPECT_EQ(Printable("\x9b\xff"), R"(\x9b\xff)");
}

TEST(CommandLine, QuotesWhatAShellWouldSplit) {
  EXPECT_EQ(CommandLine({"sh", "-c", "it's $x", ""}), R"(sh -c 'it'\''s $x' '')");
}

TEST(IsWithin, ComparesWholeComponents) {
  EXPECT_TRUE(IsWithin("/a/b", "/a"));
  EXPECT_TRUE(IsWithin("/a", "/a"));
  EXPECT_FALSE(IsWithin("/ab", "/a"));
}

}  // namespace

}  // namespace picket
