// A pod's gateway outlives an upgrade of the agent, so these messages keep their released form.
#include <gtest/gtest.h>

#include "gateway/control_messages.h"
#include "gateway/plan.h"

namespace picket {
namespace {

template <typename Variant>
void ExpectWireForm(const Variant& message, const Json& released) {
  EXPECT_EQ(nlohmann::json(Encode(message)), nlohmann::json(released));
  EXPECT_EQ(Decode<Variant>(released).value().index(), message.index());
}

TEST(GatewayControl, MessagesToAGatewayKeepTheirReleasedForm) {
  const auto expect = ExpectWireForm<SupervisorToGateway>;
  expect(to_gateway::Start{{1}, {2}},
         {{"op", "start"}, {"plan", Json::binary({1})}, {"rules", Json::binary({2})}});
  expect(to_gateway::SetRules{{2}}, {{"op", "rules"}, {"rules", Json::binary({2})}});
  expect(to_gateway::SetAgent{}, {{"op", "agent"}});
  expect(to_gateway::Publish{80, "a"}, {{"op", "publish"}, {"port", 80}, {"peer", "a"}});
  expect(to_gateway::Finish{true}, {{"op", "finish"}, {"flush", true}});
  expect(to_gateway::Answer{}, {{"op", "answer"}});
}

TEST(GatewayControl, MessagesFromAGatewayKeepTheirReleasedForm) {
  const auto expect = ExpectWireForm<GatewayToSupervisor>;
  expect(from_gateway::UploadLimit{}, {{"op", "limit"}});
  expect(from_gateway::Tell{"a"}, {{"op", "tell"}, {"line", "a"}});
  expect(from_gateway::Failed{"a"}, {{"op", "failed"}, {"line", "a"}});
  expect(from_gateway::DialPeer{"a", 80}, {{"op", "peer"}, {"host", "a"}, {"port", 80}});
  expect(from_gateway::Authorize{7}, {{"op", "vouch"}, {"number", 7}});
  expect(from_gateway::Finished{}, {{"op", "finished"}});
}

TEST(GatewayControl, APlaceholderKeepsItsReleasedKey) {
  const Bytes packed = PackPlan({.secrets = {{"KEY", "fake", "real", {"api.test"}}}});
  EXPECT_EQ(Json::from_cbor(packed)["secrets"][0]["stand_in"], "fake");
  EXPECT_EQ(UnpackPlan(packed).secrets.at(0).placeholder, "fake");
}

TEST(GatewayControl, ATicketOfTheWrongSizeIsNone) {
  std::optional<Bytes> packed = PackTicket(pk_ticket{.number = 7});
  EXPECT_EQ(UnpackTicket(packed).value_or(pk_ticket{}).number, 7);
  packed.value().pop_back();
  EXPECT_FALSE(UnpackTicket(packed));
}

}  // namespace
}  // namespace picket
