// The questions of a sandbox that asks: which connections wait for a person, and what was answered.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_QUESTIONS_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_QUESTIONS_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/timer.h"
#include "sandbox-launcher/network/network.h"
#include "sandbox-launcher/sessions/protocol.h"
#include "sandbox-launcher/supervisor/agent_link.h"

namespace picket {

class Questions {
 public:
  struct Parts {
    EventLoop& loop;
    const Policy& policy;
    Network& network;
    AgentLink& agent;
    Reporter& reporter;
    std::function<std::vector<std::string>()> marks;  // those that the sandbox has now
  };
  // Gets the entries that the policy would need, or NotFound where no such question is open.
  using Done = std::function<void(const absl::StatusOr<std::vector<std::string>>&)>;

  explicit Questions(Parts parts) : parts_(std::move(parts)) {}

  // The gateway has read a workload's bytes, so nothing in `asked` is trusted.
  void Ask(const from_gateway::Question& asked);
  void Answer(const to_sandbox::Answer& answer, const std::string& by, const Done& done);
  // Settles the questions that a new entry of the egress covers.
  void OnAllowed(const std::string& entry, const std::string& by,
                 QuestionState state = QuestionState::kRun);
  // Records those that the sandbox's end leaves unanswered.
  void Finish();

  std::vector<from_sandbox::OpenQuestion> Open() const;

 private:
  struct Question {
    explicit Question(EventLoop& loop) : timer(loop) {}
    QuestionRecord record;
    absl::Duration deadline;
    Timer timer;
  };

  std::string WhyNotAsked(const from_gateway::Question& asked) const;
  // The open questions that `matches`.
  std::vector<int32_t> Find(const std::function<bool(const QuestionRecord&)>& matches) const;
  void Close(int32_t number, QuestionState state, const std::optional<std::string>& by);
  // Adds the entries to the egress, one after the other.
  void Allow(const std::vector<std::string>& entries, size_t next, const std::string& by,
             QuestionState state, const Done& done);

  Parts parts_;
  std::map<int32_t, Question> open_;
  std::map<std::string, std::string> denied_;  // each HOST:PORT, with who denied it
  int32_t asked_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_QUESTIONS_H_
