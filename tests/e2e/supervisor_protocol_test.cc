// What the agent does for a supervisor, which the test plays.

#include <optional>

#include "agent/api/client.h"
#include "agent/api/reservation.h"
#include "control/cgroup.h"
#include "policy/compile/compile.h"
#include "sensor/owned_event.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class SupervisorProtocol : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    if (IsSkipped()) return;
    CallAsRoot();
    agent_.emplace(Must(AgentClient::Connect(StateFolder(state_))));
    agent_->OnNotice([this](const AgentNotice& notice) { notices_.push_back(notice); });
    ASSERT_TRUE(cgroup_.emplace(Must(FindCgroupLayout()), absl::StrCat("picket-test-", getpid()))
                    .Create({})
                    .ok());
    Must(agent_->Call(ReserveRequest{
        .sandbox = "played",
        .run = NewRunToken(),
        .cgroups = {cgroup_->path()},
        .hooks = agent_->hooks(),
        .rules = SummarizeRules({{.id = "no", .action = PK_DENY}}),
        .tables = Must(Compile({})).bytes,
        .start = {.workspace = "/work", .home = "/home", .policy = Json::object()}}));
    Must(agent_->Call(ArmRequest{}));
  }

  void TearDown() override {
    if (agent_) EXPECT_TRUE(agent_->Call(FinishRequest{}).ok());
    if (cgroup_) EXPECT_TRUE(cgroup_->Remove().ok());
    agent_.reset();
    EndToEnd::TearDown();
  }

  // Returns the sandbox's row in `ps`, once the agent has handled the message.
  template <Message Report>
  Json After(const Report& message) {
    EXPECT_TRUE(agent_->Send(message).ok());
    Must(agent_->Call(StatusRequest{}));
    const std::vector<Json> rows = Picket({"ps", "--json"}).Lines();
    const auto row =
        std::ranges::find(rows, "played", [](const Json& each) { return TextOf(each, "sandbox"); });
    return row == rows.end() ? Json() : *row;
  }

  std::optional<AgentClient> agent_;
  std::optional<Cgroup> cgroup_;
  std::vector<AgentNotice> notices_;
};

TEST_F(SupervisorProtocol, AFreezeForAnErrorLastsUntilItIsOverOrResumed) {
  const FrozenReport frozen{.error = "a fence is gone"};
  EXPECT_EQ(After(frozen)["error"], "a fence is gone");
  EXPECT_THAT(notices_, IsEmpty());
  EXPECT_EQ(After(ThawedReport{})["state"], "running");
  EXPECT_EQ(Picket({"log", "--json", "--type", "state", "played"}).Lines().at(1)["by"], "picket");

  After(frozen);
  After(FrozenReport{.rule = "no"});
  EXPECT_EQ(After(ThawedReport{})["state"], "frozen");
  EXPECT_EQ(Picket({"resume", "played"}).status, 0);
  EXPECT_EQ(After(frozen)["state"], "frozen");
  EXPECT_EQ(Picket({"resume", "played"}).status, 0);
}

TEST_F(SupervisorProtocol, TheFirstViolationThatWasNotStoppedIsToldPastTheCaps) {
  std::vector<uint8_t> events;
  for (int i = 0; i < 12; ++i) {
    OwnedEvent event{.rules = {0}};
    event.head.kind = PK_FILE;
    event.head.verdict = event.head.enforced = PK_DENY;
    event.head.outcome = i < 10 ? PK_REFUSED : PK_HAPPENED;
    std::ranges::copy(event.Bytes(), std::back_inserter(events));
  }
  Must(agent_->Call(ForwardedEvents{events}));
  std::erase_if(notices_, [](const AgentNotice& notice) {
    return std::holds_alternative<DenialsNotice>(notice);
  });
  ASSERT_EQ(notices_.size(), 4U);
  EXPECT_TRUE(std::get<ViolationNotice>(notices_.back()).happened);
}

}  // namespace
}  // namespace picket
