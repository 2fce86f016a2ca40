#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "base/text.h"
#include "cli/session.h"
#include "cli/watch_screen.h"
#include "policy/address.h"

namespace picket {
namespace {

class Watcher {
 public:
  Watcher(SessionClient& client, LiveSummary& summary) : client_(client), summary_(summary) {}

  // Returns when the user quits, or with Unavailable when the sandbox has ended.
  absl::Status Run() {
    constexpr int kCtrlC = 3;
    while (true) {
      const absl::Status looked = Look();
      is_suspended_ = absl::IsFailedPrecondition(looked);
      if (!is_suspended_) RETURN_IF_ERROR(looked);
      WatchScreen::Draw({summary_, state_, cpus_, chosen_,
                         is_suspended_ ? std::string(looked.message()) : message_});
      const int key = WatchScreen::ReadKey(absl::Milliseconds(250));
      if (key == 'q' || key == kCtrlC || key == WatchScreen::kHungUp) return absl::OkStatus();
      if (is_suspended_) continue;
      const absl::Status done = Press(key);
      if (absl::IsUnavailable(done)) return done;
      if (!done.ok()) message_ = std::string(done.message());
    }
  }

  // For the policy, from the answers of `always`.
  const std::vector<std::string>& entries() const { return entries_; }

 private:
  absl::Status Look() {
    if (!is_suspended_) client_.Send(to_sandbox::Look{}).IgnoreError();
    ASSIGN_OR_RETURN(state_, client_.Await<from_sandbox::State>());
    RETURN_IF_ERROR(summary_.Update(absl::Milliseconds(200)));
    const absl::Duration now = MonotonicNow();
    if (const absl::Duration cpu = absl::Nanoseconds(state_.cpu_ns);
        now - measured_ >= absl::Seconds(1)) {
      if (cpu_) cpus_ = absl::FDivDuration(cpu - *cpu_, now - measured_);
      cpu_ = cpu;
      measured_ = now;
    }
    if (state_.questions.empty()) return absl::OkStatus();
    if (Chosen() == state_.questions.end()) {
      chosen_ = state_.questions.front().number;
      if (now - chosen_seen_ < absl::Seconds(1)) replaced_ = now;
    }
    chosen_seen_ = now;
    return absl::OkStatus();
  }

  std::vector<from_sandbox::OpenQuestion>::const_iterator Chosen() const {
    return std::ranges::find(state_.questions, chosen_, &from_sandbox::OpenQuestion::number);
  }

  absl::Status Press(int key) {
    const std::map<int, QuestionState> answers = {{'o', QuestionState::kOnce},
                                                  {'a', QuestionState::kRun},
                                                  {'A', QuestionState::kAlways},
                                                  {'d', QuestionState::kDenied}};
    if (key == 'K') return client_.Send(to_sandbox::End{});
    if (key == 'f')
      return client_.Call<from_sandbox::Accepted>(to_sandbox::Freeze{!state_.frozen}).status();
    const auto chosen = Chosen();
    if (chosen == state_.questions.end()) return absl::OkStatus();
    if (key == WatchScreen::kUp && chosen != state_.questions.begin())
      chosen_ = std::prev(chosen)->number;
    if (key == WatchScreen::kDown && std::next(chosen) != state_.questions.end())
      chosen_ = std::next(chosen)->number;
    return answers.contains(key) ? Answer(*chosen, answers.at(key)) : absl::OkStatus();
  }

  absl::Status Answer(const from_sandbox::OpenQuestion& question, QuestionState state) {
    // A key that was meant for the last question must not say yes to the one that took its place.
    constexpr absl::Duration kTimeToRead = absl::Milliseconds(500);
    if (IsYes(state) && MonotonicNow() - replaced_ < kTimeToRead)
      return Error("the question has just changed; read it, and press the key again");
    ASSIGN_OR_RETURN(const auto accepted, client_.Call<from_sandbox::Accepted>(to_sandbox::Answer{
                                              .number = question.number, .state = state}));
    message_ = absl::StrCat(IsYes(state) ? "allowed " : "denied ",
                            JoinHostAndPort(question.host, question.port));
    if (state != QuestionState::kAlways || accepted.entries.empty()) return absl::OkStatus();
    message_ = "for the policy: " + PolicyLineFor(entries_.emplace_back(accepted.entries[0]));
    return absl::OkStatus();
  }

  SessionClient& client_;
  LiveSummary& summary_;
  from_sandbox::State state_;
  std::optional<absl::Duration> cpu_;  // the time used, as of `measured_`
  absl::Duration measured_;
  double cpus_ = 0;
  int32_t chosen_ = 0;
  absl::Duration chosen_seen_;  // when the chosen question was last open
  absl::Duration replaced_;     // when another last took its place at once
  bool is_suspended_ = false;   // and so has yet to answer the last look
  std::string message_;
  std::vector<std::string> entries_;
};

absl::Status WatchSandbox(const Caller& caller, const std::string& id, bool json) {
  ASSIGN_OR_RETURN(SessionClient client, ConnectToSandbox(caller, id));
  if (json) {
    ASSIGN_OR_RETURN(const auto state, client.Call<from_sandbox::State>(to_sandbox::Look{}));
    Print(ToLine(ToJson(state)) + "\n");
    return absl::OkStatus();
  }
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
    return Error("watch needs a terminal; a program can use --json, or `picket log --follow`");
  ASSIGN_OR_RETURN(LiveSummary summary, LiveSummary::Open(client.hello().trail));
  ASSIGN_OR_RETURN(auto screen, WatchScreen::Open());
  Watcher watcher(client, summary);
  absl::Status watched = watcher.Run();
  screen.reset();
  if (!watcher.entries().empty()) Say("to allow those in every run, add this to the policy:");
  for (const std::string& entry : watcher.entries()) Print(PolicyLineFor(entry) + "\n");
  if (!absl::IsUnavailable(watched)) return watched;
  RETURN_IF_ERROR(summary.Update(absl::Seconds(10)));
  Say(absl::StrCat(client.sandbox(), ": ",
                   summary.state().empty() ? "it has ended" : summary.state()));
  return absl::OkStatus();
}

}  // namespace

int WatchCommand(const Invocation& invocation) {
  std::string id;
  bool json = false;
  const absl::Status parsed =
      Options("watch",
              "Follow a running sandbox's processes, hosts, resources and violations. Single keys "
              "answer its questions, freeze it or kill it.")
          .Flag("--json", json, "Print its resources and open questions once")
          .Argument("ID", id, kSandboxHelp)
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  const absl::Status watched = WatchSandbox(invocation.caller, id, json);
  return watched.ok() ? 0 : Fail(watched, kExitFinding);
}

}  // namespace picket
