#include "base/message.h"

#include <gmock/gmock.h>

#include "agent/api/messages.h"
#include "gateway/messages.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

std::string DecodingErrorOf(const Json& message) {
  return std::string(Decode<AgentRequest>(message).status().message());
}

TEST(Messages, ComeBackAsTheyWereSent) {
  const Json sent = Encode(FinishRequest{RunResult::ByLimit("timeout")});
  EXPECT_EQ(sent.dump(),
            R"({"end":{"status":124,"reason":"timeout","limit":"timeout"},"op":"finish"})");
  EXPECT_EQ(Encode(Must(Decode<AgentRequest>(sent))), sent);
  EXPECT_EQ(Encode(AllowRequest{.for_ = "1h"})["for"], "1h");
}

TEST(Messages, AMissingOrMistypedFieldIsAnErrorThatNamesIt) {
  using ::testing::HasSubstr;
  EXPECT_THAT(DecodingErrorOf({{"op", "kill"}, {"sandbox", "a"}, {"bye", "b"}}),
              HasSubstr("kill, by is"));
  EXPECT_THAT(DecodingErrorOf({{"op", "hello"}, {"version", "1"}}), HasSubstr("version is"));
  EXPECT_THAT(DecodingErrorOf({{"op", "finish"}, {"end", {{"reason", "bored"}}}}),
              HasSubstr("end reason"));
  EXPECT_THAT(DecodingErrorOf(
                  {{"op", "arm"}, {"runtime", true}, {"host_ports", {65536}}, {"relay_pipe", 0}}),
              HasSubstr("host_ports is"));
  EXPECT_THAT(DecodingErrorOf({{"op", "dance"}}), HasSubstr("unknown kind"));
  EXPECT_FALSE(Decode<GatewayToAgent>(Json::array({1})).ok());
}

TEST(Messages, AFreeFormFieldIsSentAsItIs) {
  const Json result = {{"slot", 1}};
  EXPECT_EQ(Encode(AgentReply{result})["result"], result);
}

TEST(Messages, AFieldOfANewerSenderIsPassedOver) {
  EXPECT_EQ(DecodingErrorOf({{"op", "rejoin"}, {"trail", "t"}, {"new", 1}}), "");
}

}  // namespace
}  // namespace picket
