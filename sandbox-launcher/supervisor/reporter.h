// Tells the user what Picket did, on stderr.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_REPORTER_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_REPORTER_H_

#include <deque>
#include <functional>
#include <string>

#include "agent/api/messages.h"
#include "policy/model.h"

namespace picket {

// The limit's value in a policy, such as "512MiB".
std::string LimitValue(const Limits& limits, const std::string& limit);

class Reporter {
 public:
  Reporter(const Policy& policy, std::string sandbox, bool quiet)
      : policy_(policy), sandbox_(std::move(sandbox)), quiet_(quiet) {}

  const std::string& sandbox() const { return sandbox_; }

  // Never blocks: while nobody reads stderr, lines wait for the summary.
  void Tell(std::string line);
  // Has later lines go to `sink`, which must not block either, in place of stderr.
  void SendTo(std::function<void(std::string)> sink) {
    sink_ = std::move(sink);
  }  // For what also concerns the clients of `picket exec`, to whom `clients` passes it on.
  void TellEveryone(const std::string& line) {
    Tell(line);
    if (clients_) clients_(line);
  }
  void AlsoTell(std::function<void(const std::string&)> clients) { clients_ = std::move(clients); }

  void Violation(const ViolationNotice& notice);
  // With `ended`, the limit has ended the sandbox.
  void LimitHit(const std::string& limit, bool ended);
  // `cause` follows the word "frozen".
  void Frozen(const std::string& cause);

  // Says how the run ended, and prints every line that is still waiting.
  void Summarize(const RunResult& result);

 private:
  void SummarizeViolations(const Json& violations);

  const Policy& policy_;
  const std::string sandbox_;
  const bool quiet_;
  std::deque<std::string> waiting_;
  std::function<void(std::string)> sink_;
  std::function<void(const std::string&)> clients_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_REPORTER_H_
