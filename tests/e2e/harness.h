// Drives the real program against the real kernel.
#ifndef PICKET_TESTS_E2E_HARNESS_H_
#define PICKET_TESTS_E2E_HARNESS_H_

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/fd.h"
#include "base/json.h"
#include "policy/model.h"
#include "tests/support/scratch.h"

namespace picket {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Words = std::vector<std::string>;

// The user and group of the ordinary user who calls Picket in the tests.
inline constexpr uid_t kCallerId = 4321;
// The tests' agents admit this group, which the caller has only when it is to use the service.
inline constexpr gid_t kAdmittedId = 4340;

// Polls until it holds. Only a failing test waits out the `timeout`.
bool Eventually(const std::function<bool()>& condition, absl::Duration timeout = absl::Minutes(1));

// Those of the tests' agents. PICKET_TEST_HOOKS names the set; without it, the strongest that
// works.
HookSet TestedHooks();
// The LSM programs are the same however they are attached.
inline bool UsesLsm() { return CanRefuse(TestedHooks()); }

// Ends the agent of that state folder, if one is running.
void StopAgent(const std::string& state);

struct Outcome {
  int status = -1;
  std::string out;
  std::string err;
  Json result;  // of a `run`
  std::vector<Json> trail;

  // Of `out`, where each is JSON.
  std::vector<Json> Lines() const;
  // The records of a type whose `field`, a JSON Pointer, has that value or a list with it.
  std::vector<Json> Records(const std::string& type, const std::string& field = "/v",
                            const Json& value = 1) const;
  // The one record that names the rule. Fails the test if there is not exactly one.
  Json Hit(const std::string& rule) const;
  // As the trail's first record gives it.
  std::string StrengthOf(const std::string& rule) const;
};

// A started program, with its output going to files. Killed if it is still running at the end.
class Process {
 public:
  // `terminal`, if given, is a terminal's slave side, and becomes stdin, stdout and stderr.
  Process(const Words& command, const std::string& folder, const Words& environment,
          int terminal = -1);
  ~Process();

  pid_t pid() const { return pid_; }
  bool Prints(const std::string& text) const;
  bool Says(const std::string& text) const;
  Outcome Wait();

 private:
  Scratch output_;
  pid_t pid_ = 0;
};

class Tmux;

class EndToEnd : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Skips the test where the tier's runtime is missing.
  void UseTier(const std::string& tier);
  // Gives this test its own agent and trails, in place of those that tests share.
  void UseOwnState(const std::string& configuration = "");
  pid_t AgentPid() const;
  // Makes root the caller, in place of an ordinary user.
  void CallAsRoot();
  // Has the caller come through the service, in place of sudo. With PICKET_TEST_SERVICE, that is
  // the default wherever the tests' shared agent is used.
  void CallThroughService() { served_ = true; }
  void CallThroughSudo() { served_ = false; }
  // A guest always has those hooks.
  bool UsesLsm() const { return tier_ == "microvm" || picket::UsesLsm(); }
  // Later runs use this policy.
  void UsePolicy(const std::string& text) { policy_ = files_.Write("team.yaml", text); }
  void UseRules(const std::string& rules) { UsePolicy("rules:\n" + rules); }

  Words Environment() const;
  // As root, under the caller's sudo.
  Outcome Execute(const Words& command) const;
  // As the caller, who may use sudo.
  Outcome AsCaller(const Words& command) const { return StartAsCaller(command)->Wait(); }
  std::unique_ptr<Process> StartAsCaller(const Words& command) const;
  // The command, behind what makes root that user.
  Words AsUser(uid_t user, const Words& command) const;
  // Runs a script as the caller, expects it to succeed, and returns what it prints.
  std::string Host(const std::string& script) const;
  // In the workspace. It needs tmux.
  std::unique_ptr<Tmux> OpenTerminal() const;
  Outcome Picket(Words arguments) const;
  Words RunCommand(const Words& command, const Words& flags = {}) const;
  std::unique_ptr<Process> Start(const std::string& script, const Words& flags = {},
                                 int terminal = -1) const;
  // Starts what RunCommand gave, through sudo or the service.
  std::unique_ptr<Process> Launch(const Words& command, const std::string& folder,
                                  int terminal = -1) const;
  // Waits, and reads the result and the trail.
  Outcome Finish(Process& process) const { return WithEvidence(process.Wait()); }
  Outcome WithEvidence(Outcome outcome) const;
  Outcome RunDirectly(const Words& command, const Words& flags = {}) const;
  // In `sh`, where `probe` is on the PATH.
  Outcome Run(const std::string& script, const Words& flags = {}) const {
    return Finish(*Start(script, flags));
  }

  // Replay finds the same violations as the run, by the same rules.
  void ExpectReplayAgrees(const Outcome& run, Words flags = {}) const;

  // The cgroups of the one sandbox with this ID, while it runs.
  Words CgroupsOf(const std::string& sandbox) const;
  // Of the one sandbox that is running. Through the service, that is not the process that the test
  // started.
  pid_t Supervisor() const;
  pid_t HelperNamed(const std::string& name) const;

  Scratch workspace_;
  Scratch files_;  // not visible to the workload
  uid_t caller_ = kCallerId;
  bool served_ = false;
  std::string tier_ = "process";
  std::string state_;
  std::string policy_;
  Words variables_;  // added to Picket's environment
  Words flags_;      // added to each run's
};

class OnEachTier : public EndToEnd, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override;
};

#define ON_EACH_TIER(suite)                                                    \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("process", "container"), \
                           [](const auto& tier) { return std::string(tier.param); })

// The same, for what also holds under a kernel of the workload's own.
#define ON_EACH_LINUX_TIER(suite)                                                          \
  INSTANTIATE_TEST_SUITE_P(, suite,                                                        \
                           ::testing::Values("process", "container", "gvisor", "microvm"), \
                           [](const auto& tier) { return std::string(tier.param); })

// The same, for what holds wherever Picket's sensor sees the workload.
#define ON_EACH_SENSED_TIER(suite)                                                        \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("process", "container", "microvm"), \
                           [](const auto& tier) { return std::string(tier.param); })

// A script's wait for the test to make a file.
inline std::string Await(const std::string& file) {
  return "until [ -e " + file + " ]; do sleep 0.05; done; ";
}

// Each record follows the one before it, and the last is `end`.
void ExpectWholeChain(const std::string& trail);

// Skips the test, saying why. In CI, which installs everything, fails it.
#define SKIP_UNLESS(condition, reason)                    \
  if (!(condition)) {                                     \
    if (std::getenv("CI") != nullptr) FAIL() << (reason); \
    GTEST_SKIP() << (reason);                             \
  }

}  // namespace picket

#endif  // PICKET_TESTS_E2E_HARNESS_H_
