#include "tests/e2e/harness.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "agent/api/sandbox_registry.h"
#include "audit/trail/node_key.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/parse/rule.h"
#include "sensor/hook_set.h"
#include "tests/e2e/caller_account.h"
#include "tests/e2e/tmux.h"

namespace picket {

namespace {

pid_t AgentOf(const std::string& state) {
  pid_t pid = 0;
  return absl::SimpleAtoi(ReadFile(state + "/agent.pid").value_or(""), &pid) ? pid : 0;
}

std::string HooksSetting() {
  return absl::StrCat("hooks: ", NameIn(kHookSetNames, TestedHooks()), "\n");
}

// An earlier test may have made a mount namespace, and the service refuses a caller from another.
void JoinMountsOf(pid_t process) {
  const Fd mounts = Must(Open(absl::StrCat("/proc/", process, "/ns/mnt"), O_RDONLY));
  ASSERT_EQ(unshare(CLONE_FS), 0);
  ASSERT_EQ(setns(mounts.get(), CLONE_NEWNS), 0);
}

struct Shared {
  Shared() {
    std::filesystem::copy_file(PROBE_PROGRAM, tools.PathOf("probe"));
    state.Write("agent.yaml", absl::StrCat(HooksSetting(), "admit: {groups: ", kAdmittedId, "}"));
    // Kept up, since loading the sensor takes seconds under emulation.
    agent.emplace(Words{PICKET_PROGRAM, "agent"}, "/", Words{"PICKET_STATE_DIR=" + state.path()});
    agent->Says("picket: ");
  }
  ~Shared() { StopAgent(state.path()); }

  Scratch state;
  Scratch tools;
  std::optional<Process> agent;
};

const Shared& SharedFolders() {
  static const Shared kShared;
  return kShared;
}

}  // namespace

// Only while its socket is there, since afterwards the process ID may be someone else's.
void StopAgent(const std::string& state) {
  const std::string socket = state + "/agent.sock";
  const std::string command =
      ReadFile(absl::StrCat("/proc/", AgentOf(state), "/cmdline")).value_or("");
  if (!std::filesystem::exists(socket) || !absl::StrContains(command, "picket")) return;
  kill(AgentOf(state), SIGTERM);
  EXPECT_TRUE(Eventually([&socket] { return !std::filesystem::exists(socket); }));
}

HookSet TestedHooks() {
  const char* named = std::getenv("PICKET_TEST_HOOKS");
  static const HookSet kHooks =
      named == nullptr
          ? Must(ChooseHooks(std::nullopt))
          : static_cast<HookSet>(Must(AsYaml({named, {}}).Choice("set of hooks", kHookSetNames)));
  return kHooks;
}

void ExpectWholeChain(const std::string& trail) {
  std::string prev(64, '0');
  int seq = 0;
  Json record;
  for (const absl::string_view line :
       absl::StrSplit(Must(ReadFile(trail, 1 << 30)), '\n', absl::SkipEmpty())) {
    record = Json::parse(line);
    ASSERT_EQ(record["prev"], std::exchange(prev, Sha256(line)));
    ASSERT_EQ(record["seq"], seq++);
  }
  EXPECT_EQ(record["type"], "end");
}

bool Eventually(const std::function<bool()>& condition, absl::Duration timeout) {
  for (const absl::Time end = absl::Now() + timeout; absl::Now() < end;
       absl::SleepFor(absl::Milliseconds(10))) {
    if (condition()) return true;
  }
  return false;
}

std::vector<Json> Outcome::Records(const std::string& type, const std::string& field,
                                   const Json& value) const {
  const Json::json_pointer pointer(field);
  std::vector<Json> found;
  for (const Json& record : trail) {
    if ((!type.empty() && record["type"] != type) || !record.contains(pointer)) continue;
    const Json& actual = record[pointer];
    if (actual == value ||
        (actual.is_array() && std::find(actual.begin(), actual.end(), value) != actual.end()))
      found.push_back(record);
  }
  return found;
}

Json Outcome::Hit(const std::string& rule) const {
  const std::vector<Json> hits = Records("", "/rules", rule);
  EXPECT_EQ(hits.size(), 1U) << "records naming " << rule << "; stderr: " << err;
  return hits.empty() ? Json::object() : hits[0];
}

std::string Outcome::StrengthOf(const std::string& rule) const {
  for (const Json& entry : trail.at(0).at("strengths")) {
    if (entry["rule"] == rule) return entry["strength"];
  }
  return "";
}

Process::Process(const Words& command, const std::string& folder, const Words& environment,
                 int terminal) {
  const Fd input = Must(Open("/dev/null", O_RDONLY));
  const Fd out = Must(Open(output_.PathOf("out"), O_WRONLY | O_CREAT, 0600));
  const Fd err = Must(Open(output_.PathOf("err"), O_WRONLY | O_CREAT, 0600));
  // As after a shell's redirection, the caller can open them again as /dev/stdout and /dev/stderr.
  for (const Fd* file : {&out, &err}) EXPECT_EQ(fchown(file->get(), kCallerId, kCallerId), 0);
  pid_ = fork();
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setsid();
  if (terminal >= 0) ioctl(terminal, TIOCSCTTY, 0);
  const std::array fds = terminal >= 0 ? std::array{terminal, terminal, terminal}
                                       : std::array{input.get(), out.get(), err.get()};
  if (chdir(folder.c_str()) == 0 && PrepareForExec(fds).ok())
    Exec(FindSystemProgram(command[0]).value_or(command[0]), command, environment).IgnoreError();
  _exit(99);
}

Process::~Process() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  WaitFor(pid_);
}

bool Process::Prints(const std::string& text) const {
  return Eventually([&] { return absl::StrContains(output_.Read("out"), text); });
}

bool Process::Says(const std::string& text) const {
  return Eventually([&] { return absl::StrContains(output_.Read("err"), text); });
}

Outcome Process::Wait() {
  const int status = WaitFor(std::exchange(pid_, 0));
  return {.status = status, .out = output_.Read("out"), .err = output_.Read("err")};
}

void EndToEnd::SetUp() {
  SKIP_UNLESS(geteuid() == 0, "needs root");
  state_ = SharedFolders().state.path();
  served_ = std::getenv("PICKET_TEST_SERVICE") != nullptr;
  JoinMountsOf(SharedFolders().agent->pid());
  std::filesystem::create_directory(files_.PathOf("home"));
  workspace_.GiveTo(caller_);
  files_.GiveTo(caller_);
}

void EndToEnd::CallAsRoot() {
  caller_ = 0;
  served_ = false;
  workspace_.GiveTo(0);
  files_.GiveTo(0);
}

void EndToEnd::TearDown() {
  if (IsWithin(state_, files_.path())) StopAgent(state_);
}

void OnEachTier::SetUp() {
  EndToEnd::SetUp();
  UseTier(GetParam());
}

void EndToEnd::UseTier(const std::string& tier) {
  tier_ = tier;
  for (const auto& [name, runtime] : {std::pair("container", "runc"),
                                      {"gvisor", "runsc"},
                                      {"microvm", "qemu-system-x86_64"},
                                      {"wasm", "wasmer"}})
    SKIP_UNLESS(tier != name || FindSystemProgram(runtime), absl::StrCat("needs ", runtime));
  if (tier != "microvm" || SharedFolders().state.Has("machines/kernel")) return;
  // The guest's kernel is fetched from where the shared agent is, since a test may have no route
  // out.
  Execute({"nsenter", absl::StrCat("--net=/proc/", SharedFolders().agent->pid(), "/ns/net"), "env",
           "PICKET_STATE_DIR=" + SharedFolders().state.path(), PICKET_PROGRAM, "run", "--tier",
           "microvm", "--", "true"});
}

void EndToEnd::UseOwnState(const std::string& configuration) {
  served_ = false;
  state_ = ParentOf(files_.Write("state/agent.yaml", HooksSetting() + configuration));
  for (const std::string& path : {state_, state_ + "/agent.yaml"})
    ASSERT_EQ(chown(path.c_str(), 0, 0), 0);
  // Spares a download of the guest's kernel.
  if (tier_ == "microvm") Execute({"cp", "-al", SharedFolders().state.PathOf("machines"), state_});
}

pid_t EndToEnd::AgentPid() const { return AgentOf(state_); }

std::vector<Json> Outcome::Lines() const {
  std::vector<Json> lines;
  for (const absl::string_view line : absl::StrSplit(out, '\n', absl::SkipEmpty()))
    lines.push_back(Json::parse(line));
  return lines;
}

void EndToEnd::ExpectReplayAgrees(const Outcome& run, Words flags) const {
  const auto violations = [](const std::vector<Json>& records) {
    Words found;
    for (const Json& record : records) {
      if (record.value("verdict", "allow") == "allow") continue;
      Words rules = TextsOf(record, "rules");
      std::ranges::sort(rules);
      found.push_back(Json{record["seq"], record["type"], record["verdict"], rules}.dump());
    }
    return found;
  };
  flags.insert(flags.begin(), {"replay", "--json", TextOf(run.result, "trail")});
  const Outcome replayed = Picket(flags);
  const bool finds = absl::StrContains(replayed.err, "unknown: ") ||
                     std::ranges::any_of(run.trail, [](const Json& record) {
                       const std::string verdict = record.value("verdict", "allow");
                       return verdict != "allow" && verdict != "alert";
                     });
  EXPECT_EQ(replayed.status, finds ? 1 : 0) << replayed.err;
  EXPECT_EQ(violations(replayed.Lines()), violations(run.trail)) << replayed.err;
}

Words EndToEnd::Environment() const {
  // The first of a name counts.
  std::map<std::string, std::string> values;
  for (const std::string& entry : variables_)
    values.insert(
        std::pair<std::string, std::string>(absl::StrSplit(entry, absl::MaxSplits('=', 1))));
  values.insert({{"PICKET_STATE_DIR", state_},
                 {"PATH", SharedFolders().tools.path() + ":/usr/bin:/bin"},
                 {"HOME", files_.PathOf("home")}});
  if (caller_ != 0 && !served_)
    values.insert({{"SUDO_UID", absl::StrCat(caller_)}, {"SUDO_GID", absl::StrCat(caller_)}});
  // Under sudo, Picket takes the home folder from the account.
  SetCallerHome(values["HOME"]);
  Words environment;
  for (const auto& [name, value] : values) environment.push_back(absl::StrCat(name, "=", value));
  return environment;
}

Outcome EndToEnd::Execute(const Words& command) const {
  return Process(command, workspace_.path(), Environment()).Wait();
}

Words EndToEnd::AsUser(uid_t user, const Words& command) const {
  Words words = {"setpriv",
                 absl::StrCat("--reuid=", user),
                 absl::StrCat("--regid=", user),
                 served_ ? absl::StrCat("--groups=", kTeamId, ",", kAdmittedId) : "--init-groups",
                 "--pdeathsig=keep",
                 FindSystemProgram(command[0]).value_or(command[0])};
  // Keeps sudo from standing in unnoticed.
  if (served_) words.insert(words.begin() + 1, "--no-new-privs");
  words.insert(words.end(), command.begin() + 1, command.end());
  return words;
}

std::unique_ptr<Process> EndToEnd::StartAsCaller(const Words& command) const {
  if (caller_ == 0) return std::make_unique<Process>(command, workspace_.path(), Environment());
  const Words words = AsUser(caller_, command);
  Words environment = Environment();
  std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("SUDO_"); });
  return std::make_unique<Process>(words, workspace_.path(), environment);
}

std::string EndToEnd::Host(const std::string& script) const {
  const Outcome done = AsCaller({"sh", "-ec", script, files_.path()});
  EXPECT_EQ(done.status, 0) << script << ": " << done.err;
  return done.out;
}

std::unique_ptr<Tmux> EndToEnd::OpenTerminal() const {
  return std::make_unique<Tmux>(files_.PathOf("tmux"),
                                [this](const Words& command) { return StartAsCaller(command); });
}

Outcome EndToEnd::Picket(Words arguments) const {
  const std::string& name = arguments.at(0);
  const bool needs_root =
      MatchesAny(name, {"agent", "doctor", "retire"}) ||
      (!served_ && MatchesAny(name, {"allow", "create", "kill", "pipeline", "resume", "run"}));
  arguments.insert(arguments.begin(), PICKET_PROGRAM);
  return needs_root ? Execute(arguments) : AsCaller(arguments);
}

Words EndToEnd::RunCommand(const Words& command, const Words& flags) const {
  // The time limit is only a backstop against a hang.
  Words words = {PICKET_PROGRAM, "run",
                 "--tier",       tier_,
                 "--timeout",    "3m",
                 "--result",     files_.PathOf("result.json"),
                 "--mount",      SharedFolders().tools.path()};
  if (tier_ == "microvm") words.emplace_back("--allow-emulation");
  if (!policy_.empty()) words.insert(words.end(), {"--policy", policy_});
  words.insert(words.end(), flags_.begin(), flags_.end());
  words.insert(words.end(), flags.begin(), flags.end());
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

std::unique_ptr<Process> EndToEnd::Start(const std::string& script, const Words& flags,
                                         int terminal) const {
  return Launch(RunCommand({"sh", "-c", script}, flags), workspace_.path(), terminal);
}

std::unique_ptr<Process> EndToEnd::Launch(const Words& command, const std::string& folder,
                                          int terminal) const {
  return std::make_unique<Process>(served_ ? AsUser(caller_, command) : command, folder,
                                   Environment(), terminal);
}

Outcome EndToEnd::WithEvidence(Outcome outcome) const {
  outcome.result = Json::parse(files_.Read("result.json"), nullptr, false);
  std::filesystem::remove(files_.PathOf("result.json"));
  const std::string trail = ReadFile(TextOf(outcome.result, "trail"), 1 << 30).value_or("");
  for (const absl::string_view line : absl::StrSplit(trail, '\n', absl::SkipEmpty()))
    outcome.trail.push_back(Json::parse(line));
  // Every test's run is a test of replay too, except in the slow guests.
  if (!outcome.trail.empty() && std::getenv("PICKET_TEST_HOOKS") == nullptr)
    ExpectReplayAgrees(outcome);
  return outcome;
}

Outcome EndToEnd::RunDirectly(const Words& command, const Words& flags) const {
  return Finish(*Launch(RunCommand(command, flags), workspace_.path()));
}

Words EndToEnd::CgroupsOf(const std::string& sandbox) const {
  for (const RegistryEntry& entry : ReadRegistry(StateFolder(state_))) {
    if (entry.sandbox == sandbox) return entry.cgroups;
  }
  throw std::runtime_error(sandbox + " is not running");
}

pid_t EndToEnd::Supervisor() const {
  for (const RegistryEntry& entry : ReadRegistry(StateFolder(state_))) {
    if (IsSupervised(StateFolder(state_), entry.sandbox)) return entry.supervisor;
  }
  throw std::runtime_error("no sandbox is running");
}

pid_t EndToEnd::HelperNamed(const std::string& name) const {
  const pid_t parent = Supervisor();
  const std::string children =
      Must(ReadFile(absl::StrCat("/proc/", parent, "/task/", parent, "/children")));
  for (const absl::string_view child : absl::StrSplit(children, ' ', absl::SkipEmpty())) {
    if (ReadFile(absl::StrCat("/proc/", child, "/comm")).value_or("") == name + "\n")
      return std::stoi(std::string(child));
  }
  throw std::runtime_error("it has no child named " + name);
}

}  // namespace picket
