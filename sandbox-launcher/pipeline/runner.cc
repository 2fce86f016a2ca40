#include "sandbox-launcher/pipeline/runner.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "sandbox-launcher/launch.h"
#include "sandbox-launcher/pipeline/fingerprint.h"
#include "sandbox-launcher/pipeline/step_output.h"

namespace picket {

namespace {

std::string ExplainFailure(const RunResult& result) {
  if (result.error) return *result.error;
  if (result.rule) return "killed by rule " + *result.rule;
  if (result.limit) return absl::StrCat("ended by its ", *result.limit, " limit");
  if (result.by) return "ended by " + *result.by;
  return absl::StrCat("exited with status ", result.status.value_or(0));
}

class PipelineRunner {
 public:
  PipelineRunner(const Pipeline& pipeline, const Caller& caller, const PipelineOptions& options,
                 StepExecutor& executor, EventLoop& loop)
      : pipeline_(pipeline), caller_(caller), options_(options), executor_(executor), loop_(loop) {}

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
    std::list<StepOutput> streams;
    absl::Duration start = MonotonicNow();
  };

  void Interrupt() {
    interrupted_ = true;
    for (const auto& [name, running] : running_) kill(running.pid, SIGTERM);
  }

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

  StepInputs InputsOf(const Step& step) {
    StepInputs inputs;
    for (const std::string& need : step.needs) {
      const Json& output = inputs.outputs[need] = ended_[need]["output"];
      for (const std::string& mark : TextsOf(output, "marks")) inputs.marks.push_back(mark);
    }
    return inputs;
  }

  bool Reuse(const Step& step) {
    const Json note = options_.resume ? executor_.FindNote(step) : Json();
    const Json& result = FieldOf(note, "result");
    if (note.is_null() || !HasFingerprint(step, InputsOf(step).outputs, TextOf(note, "fingerprint"),
                                          TextOf(result, "trail")))
      return false;
    End(step, "reused", result, "done already");
    return true;
  }

  absl::Status Start(const Step& step) {
    RETURN_IF_ERROR(executor_.Prepare(step));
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
    for (StepOutput& lines : (running_[step.name] = std::move(running)).streams)
      loop_.Rewatch(lines.fd(), [this, &step, &lines] { OnOutput(step, lines); }, EPOLLIN);
    Tell(step, "running as " + executor_.Describe(step));
    return absl::OkStatus();
  }

  [[noreturn]] void Supervise(const Step& step, const std::array<Fd, 3>& stdio, const Fd& result) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The terminal's Ctrl-C is the pipeline's to pass on.
    setsid();
    if (!PrepareForExec(std::array{stdio[0].get(), stdio[1].get(), stdio[2].get()}).ok()) _exit(1);
    _exit(WriteAll(result.get(), ToLine(DescribeResult(executor_.Run(step, InputsOf(step))))).ok()
              ? 0
              : 1);
  }

  // Both streams end when the step's supervisor does.
  void OnOutput(const Step& step, StepOutput& lines) {
    if (lines.Pass()) return;
    loop_.Forget(lines.fd());
    Running& running = running_.at(step.name);
    running.streams.remove_if([&lines](const StepOutput& each) { return &each == &lines; });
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
    if (ended.output && !ended.error) {
      result["folder"] = executor_.OutputFolderOf(step);
      executor_.Finish(step, {{"v", 1},
                              {"fingerprint", FingerprintOf(step, InputsOf(step).outputs)},
                              {"result", result}});
      End(step, "done", result,
          absl::StrCat("done in ", took, ", with ",
                       Counted(NumberOf(result["output"], "files"), "file")));
    } else {
      executor_.Finish(step, {});
      result["why"] = ExplainFailure(ended);
      End(step, "failed", result, "failed: " + TextOf(result, "why"));
    }
    Advance();
  }

  const Pipeline& pipeline_;
  const Caller& caller_;
  const PipelineOptions& options_;
  StepExecutor& executor_;
  EventLoop& loop_;
  std::map<std::string, Running> running_;
  std::map<std::string, Json> ended_;
  bool interrupted_ = false;
};

}  // namespace

absl::StatusOr<std::vector<Json>> RunPipeline(const Pipeline& pipeline, const Caller& caller,
                                              const PipelineOptions& options,
                                              StepExecutor& executor) {
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  std::signal(SIGPIPE, SIG_IGN);
  return PipelineRunner(pipeline, caller, options, executor, *loop).Run();
}

}  // namespace picket
