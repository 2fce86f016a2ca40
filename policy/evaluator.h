// Judges events in user space, with the matcher that the kernel runs.
#ifndef PICKET_POLICY_EVALUATOR_H_
#define PICKET_POLICY_EVALUATOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "policy/address.h"
#include "policy/compile.h"
#include "policy/model.h"

struct pk_matcher;

namespace picket {

struct Program {
  std::string path;         // as the kernel resolved it
  std::string invoked_as;   // absolute
  std::string interpreter;  // of a script, as its first line names it
};

struct Event {
  pk_kind kind = PK_EXEC;
  absl::Duration mono;
  std::vector<Program> ancestors;  // the eldest first, the parent last
  Program program;
  std::vector<std::string> args;
  std::string path;
  std::string target;
  std::string host;
  Address address;
  uint16_t port = 0;
  uint8_t access = 0;    // pk_access bits
  uint8_t protocol = 0;  // a pk_protocol
  uint8_t facts = 0;     // pk_fact bits
  int syscall = 0;
  std::array<uint64_t, 6> arguments{};
};

struct Decision {
  pk_action verdict = PK_RECORD;
  pk_action enforced = PK_RECORD;
  std::vector<size_t> rules;  // ascending
  uint32_t unknown = 0;       // pk_unknown bits
};

// One sandbox's judge: it keeps the marks and rates from one event to the next.
class Evaluator {
 public:
  static absl::StatusOr<std::unique_ptr<Evaluator>> Create(Tables tables, const Anchors& anchors);
  ~Evaluator();

  Decision Judge(const Event& event);

  // Replaces the marks. Those that no rule speaks of change nothing.
  void SetMarks(const std::vector<std::string>& marks);

 private:
  explicit Evaluator(Tables tables);
  void Begin(pk_kind kind);
  void SetProgram(const Program& program);
  pk_span AddText(absl::string_view text, size_t limit, pk_unknown field);

  Tables tables_;
  pk_binding binding_{};
  std::unique_ptr<pk_matcher> matcher_;
};

}  // namespace picket

#endif  // PICKET_POLICY_EVALUATOR_H_
