#include "sandbox-launcher/pipeline/runner.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "audit/trail/node_key.h"
#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "sandbox-launcher/launch.h"
#include "sandbox-launcher/pipeline/fingerprint.h"
#include "sandbox-launcher/pipeline/seal.h"
#include "sandbox-launcher/tiers/tier.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

// A range that no distribution assigns.
constexpr uid_t kFirstStepUser = 61000;
constexpr const char* kStepInputs = "/run/picket/in";
constexpr const char* kStepOutput = "/run/picket/out";

std::string ExplainFailure(const RunResult& result) {
  if (result.error) return *result.error;
  if (result.rule) return "killed by rule " + *result.rule;
  if (result.limit) return absl::StrCat("ended by its ", *result.limit, " limit");
  if (result.by) return "ended by " + *result.by;
  return absl::StrCat("exited with status ", result.status.value_or(0));
}

// Passes a step's output on a line at a time, under its name, as text.
class Lines {
 public:
  Lines(Fd from, int to, std::string name)
      : from_(std::move(from)), to_(to), name_(std::move(name)) {}

  int fd() const { return from_.get(); }

  // Returns whether there may be more.
  bool Pass() {
    std::array<char, 16 << 10> buffer;
    const ssize_t count = read(fd(), buffer.data(), buffer.size());
    rest_.append(buffer.data(), std::max<ssize_t>(count, 0));
    if (!rest_.empty() && (count <= 0 || (rest_.size() > buffer.size() && rest_.back() != '\n')))
      rest_ += '\n';
    std::vector<std::string> lines = absl::StrSplit(rest_, '\n');
    rest_ = lines.back();
    lines.pop_back();
    std::string text;
    for (const std::string& line : lines)
      absl::StrAppend(
          &text, name_, " | ",
          Printable(absl::StrReplaceAll(absl::StripSuffix(line, "\r"), {{"\t", "    "}})), "\n");
    WriteAll(to_, text).IgnoreError();
    return count > 0;
  }

 private:
  Fd from_;
  int to_;
  std::string name_;
  std::string rest_;
};

class PipelineRunner {
 public:
  PipelineRunner(const Pipeline& pipeline, const Caller& caller, const PipelineOptions& options,
                 PersistentState kept, Anchors anchors, EventLoop& loop)
      : pipeline_(pipeline),
        caller_(caller),
        options_(options),
        kept_(std::move(kept)),
        anchors_(std::move(anchors)),
        loop_(loop) {}

  absl::StatusOr<std::vector<Json>> Run() {
    RETURN_IF_ERROR(
        loop_.OnSignals({SIGINT, SIGTERM, SIGHUP}, [this](int /*signal*/) { Interrupt(); }));
    if (caller_.elevated_from.valid())
      RETURN_IF_ERROR(
          loop_.Watch(caller_.elevated_from.get(), [this] { Interrupt(); }, EPOLLIN | EPOLLET));
    Advance();
    loop_.Run();
    std::vector<Json> rows;
    rows.reserve(pipeline_.steps.size());
    for (const Step& step : pipeline_.steps) rows.push_back(ended_.at(step.name));
    return rows;
  }

 private:
  struct Running {
    pid_t pid = 0;
    Fd result;
    std::list<Lines> streams;
    absl::Duration start = MonotonicNow();
  };

  void Interrupt() {
    interrupted_ = true;
    for (const auto& [name, running] : running_) kill(running.pid, SIGTERM);
  }

  std::string FolderOf(const std::string& step) const {
    return absl::StrCat(kept_.path(), "/steps/", step);
  }
  std::string IdOf(const Step& step) const { return absl::StrCat(step.name, ".", token_); }

  void Tell(const Step& step, const std::string& news) const {
    if (!options_.quiet)
      Say(absl::StrCat("[", ended_.size(), "/", pipeline_.steps.size(), "] ", step.name, ": ",
                       news));
  }

  void End(const Step& step, const char* state, const Json& fields, const std::string& news) {
    (ended_[step.name] = {{"step", step.name}, {"state", state}}).update(fields);
    Tell(step, news);
  }

  void Advance() {
    for (const Step& step : pipeline_.steps) {
      const auto has_ended = [this](const std::string& name) { return ended_.contains(name); };
      const auto blocker = std::ranges::find_if(step.needs, [&](const std::string& need) {
        return has_ended(need) && ended_[need].contains("why");
      });
      if (has_ended(step.name) || running_.contains(step.name)) continue;
      if (interrupted_ || blocker != step.needs.end()) {
        const std::string why =
            interrupted_ ? "the pipeline was interrupted"
                         : absl::StrCat("it needs ", *blocker, ", which did not succeed");
        End(step, "skipped", {{"why", why}}, "skipped: " + why);
      } else if (std::ranges::all_of(step.needs, has_ended) && !Reuse(step)) {
        if (const absl::Status started = Start(step); !started.ok())
          End(step, "failed", {{"why", std::string(started.message())}},
              absl::StrCat("failed: ", started.message()));
      }
    }
    if (running_.empty()) loop_.Stop();
  }

  Json InputsOf(const Step& step) {
    Json inputs = Json::object();
    for (const std::string& need : step.needs) inputs[need] = ended_[need]["output"];
    return inputs;
  }

  bool Reuse(const Step& step) {
    const Json note = Json::parse(
        options_.resume ? ReadFile(FolderOf(step.name) + "/done.json").value_or("") : "", nullptr,
        false);
    const Json& result = FieldOf(note, "result");
    if (!HasFingerprint(step, InputsOf(step), TextOf(note, "fingerprint"),
                        TextOf(result, "trail")) ||
        DigestOfOutput(FolderOf(step.name) + "/sealed").value_or("") !=
            TextOf(FieldOf(result, "output"), "digest", "none"))
      return false;
    End(step, "reused", result, "done already");
    return true;
  }

  LaunchRequest RequestOf(const Step& step) {
    LaunchRequest request{.caller = caller_,
                          .anchors = anchors_,
                          .policy = step.policy,
                          .command = step.command,
                          .name = IdOf(step),
                          .labels = {{"pipeline", pipeline_.file}, {"step", step.name}},
                          .quiet = options_.quiet,
                          .workspace = {.named = true}};
    for (const auto& [name, addresses] : options_.network.added_hosts)
      request.policy.network.added_hosts[name] = addresses;
    if (!options_.network.resolver.empty())
      request.policy.network.resolver = options_.network.resolver;
    request.policy.allows_emulation = options_.allows_emulation;
    request.policy.env.insert(request.policy.env.end(),
                              {{"PICKET_IN", kStepInputs}, {"PICKET_OUT", kStepOutput}});
    request.policy.files.push_back(pipeline_.file);
    for (const Step& other : pipeline_.steps) {
      request.policy.network.peer_ids[other.name] = IdOf(other);
      request.policy.files.insert(request.policy.files.end(), other.policy.files.begin(),
                                  other.policy.files.end());
    }
    const std::string folder = FolderOf(step.name);
    StepOptions& own = request.step;
    own = {.user = kFirstStepUser + (&step - pipeline_.steps.data()),
           .folders = {{folder + "/raw", kStepOutput, true}},
           .inputs = InputsOf(step)};
    for (const std::string& need : step.needs) {
      own.folders.push_back({FolderOf(need) + "/sealed", absl::StrCat(kStepInputs, "/", need)});
      for (const std::string& mark : TextsOf(ended_[need]["output"], "marks"))
        own.marks.push_back(mark);
    }
    own.on_end = [this, &step, folder](const std::vector<std::string>& marks,
                                       RunResult& result) -> absl::Status {
      if (result.status != 0 || !result.exited() || result.error) return absl::OkStatus();
      absl::StatusOr<Json> output = Seal(folder + "/raw", folder + "/sealed", step.output, caller_);
      if (!output.ok()) return Error("its output was refused: ", output.status().message());
      (*output)["marks"] = marks;
      result.output = *std::move(output);
      return absl::OkStatus();
    };
    return request;
  }

  absl::Status Start(const Step& step) {
    RETURN_IF_ERROR(RemoveTree(FolderOf(step.name)));
    RETURN_IF_ERROR(kept_.Part("steps").status());
    for (const char* part : {"", "/raw", "/sealed"})
      RETURN_IF_ERROR(kept_.Part(absl::StrCat("steps/", step.name, part)).status());
    Running running;
    ASSIGN_OR_RETURN(running.result, MemoryFile("picket-result", ""));
    std::array<Fd, 3> stdio;
    ASSIGN_OR_RETURN(stdio[0], Open("/dev/null", O_RDONLY));
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
      std::array<int, 2> ends{};
      RETURN_IF_ERROR(Check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
      stdio[fd] = Fd(ends[1]);
      running.streams.emplace_back(Fd(ends[0]), options_.output_to_stderr ? STDERR_FILENO : fd,
                                   step.name);
    }
    running.pid = fork();
    RETURN_IF_ERROR(Check(running.pid, "cannot start a process"));
    if (running.pid == 0) Supervise(step, stdio, running.result);
    for (Lines& lines : (running_[step.name] = std::move(running)).streams)
      loop_.Rewatch(lines.fd(), [this, &step, &lines] { OnOutput(step, lines); }, EPOLLIN);
    Tell(step, absl::StrCat("running as ", IdOf(step), " on the ",
                            NameIn(kTierNames, step.policy.tier), " tier"));
    return absl::OkStatus();
  }

  [[noreturn]] void Supervise(const Step& step, const std::array<Fd, 3>& stdio, const Fd& result) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The terminal's Ctrl-C is the pipeline's to pass on.
    setsid();
    if (!PrepareForExec(std::array{stdio[0].get(), stdio[1].get(), stdio[2].get()}).ok()) _exit(1);
    _exit(WriteAll(result.get(), ToLine(DescribeResult(Launch(RequestOf(step))))).ok() ? 0 : 1);
  }

  // Both streams end when the step's supervisor does.
  void OnOutput(const Step& step, Lines& lines) {
    if (lines.Pass()) return;
    loop_.Forget(lines.fd());
    Running& running = running_.at(step.name);
    running.streams.remove_if([&lines](const Lines& each) { return &each == &lines; });
    if (!running.streams.empty()) return;
    WaitFor(running.pid);
    Json result = Json::parse(ReadFile(PathOfFd(running.result.get()), 16 << 20).value_or(""),
                              nullptr, false);
    if (!result.is_object()) result = {{"error", "its supervisor died"}};
    const RunResult ended =
        FromJson<RunResult>(result).value_or(RunResult::Failure("its supervisor died"));
    const std::string took =
        absl::FormatDuration(absl::Trunc(MonotonicNow() - running.start, absl::Milliseconds(1)));
    running_.erase(step.name);
    const std::string folder = FolderOf(step.name);
    RemoveTree(folder + "/raw").IgnoreError();
    if (ended.output && !ended.error) {
      result["folder"] = folder + "/sealed";
      // Without the note, --resume only does the step again.
      ReplaceFile(
          folder + "/done.json",
          ToLine(
              {{"v", 1}, {"fingerprint", FingerprintOf(step, InputsOf(step))}, {"result", result}}),
          0644)
          .IgnoreError();
      End(step, "done", result,
          absl::StrCat("done in ", took, ", with ",
                       Counted(NumberOf(result["output"], "files"), "file")));
    } else {
      RemoveTree(folder).IgnoreError();
      result["why"] = ExplainFailure(ended);
      End(step, "failed", result, "failed: " + TextOf(result, "why"));
    }
    Advance();
  }

  const Pipeline& pipeline_;
  const Caller& caller_;
  const PipelineOptions& options_;
  PersistentState kept_;
  const Anchors anchors_;
  EventLoop& loop_;
  const std::string token_ = absl::StrFormat("%08x", arc4random());
  std::map<std::string, Running> running_;
  std::map<std::string, Json> ended_;
  bool interrupted_ = false;
};

}  // namespace

absl::StatusOr<std::vector<Json>> RunPipeline(const Pipeline& pipeline, const Caller& caller,
                                              const PipelineOptions& options) {
  for (const Step& step : pipeline.steps) {
    if (const absl::Status there = MakeTier(step.policy.tier)->CheckAvailable(caller); !there.ok())
      return step.where.Error(there.message());
  }
  // The file's folder is the workspace, and is checked as the current one would be.
  RETURN_IF_ERROR(
      Check(chdir(ParentOf(pipeline.file).c_str()), "cannot enter the folder of ", pipeline.file));
  ASSIGN_OR_RETURN(Anchors anchors, ChooseAnchors(caller, ""));
  {
    const RootRights root;
    RETURN_IF_ERROR(caller.state.Prepare());
  }
  ASSIGN_OR_RETURN(
      PersistentState kept,
      PersistentState::Claim(caller, "pipeline." + Sha256(pipeline.file).substr(0, 12)));
  if (!options.resume) RETURN_IF_ERROR(RemoveTree(kept.path() + "/steps"));
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  std::signal(SIGPIPE, SIG_IGN);
  return PipelineRunner(pipeline, caller, options, std::move(kept), std::move(anchors), *loop)
      .Run();
}

}  // namespace picket
