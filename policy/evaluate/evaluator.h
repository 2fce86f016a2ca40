// Judges events in user space, with the matcher that the kernel runs.
#ifndef PICKET_POLICY_EVALUATE_EVALUATOR_H_
#define PICKET_POLICY_EVALUATE_EVALUATOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/json.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "policy/address.h"
#include "policy/compile/compile.h"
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
  const pk_lineage* lineage = nullptr;  // the kernel's own account, in place of those two
  bool counts = true;  // false for a second look at an event: rules with a rate are left out
  std::vector<std::string> args;  // of a tool call, the texts in its input; of a push, its refs
  std::string path;               // of a tool call, its name
  std::string target;             // of an HTTP request, the method
  std::string host;
  Address address;
  uint16_t port = 0;     // of a tool call, how often it has been repeated
  uint8_t access = 0;    // pk_access bits
  uint8_t protocol = 0;  // a pk_protocol
  uint8_t facts = 0;     // pk_fact bits
  int syscall = 0;
  std::array<uint64_t, 6> arguments{};
  uint16_t unknown = 0;  // pk_unknown bits of the fields that could not be read
  uint32_t error = 0;    // of a failed rename or link
  uint8_t flags = 0;     // PK_EXCHANGE
  // Only `when` matches these, of a file.
  std::string requested;
  std::string symlink_target;
  std::string mode;  // four octal digits
  bool truncates = false;
};

struct Decision {
  pk_action verdict = PK_RECORD;
  pk_action enforced = PK_RECORD;
  std::vector<size_t> rules;  // ascending
  uint32_t unknown = 0;       // pk_unknown bits
  size_t deciding_rule = 0;
  uint64_t marks = 0;  // those it was judged under
  uint64_t new_marks = 0;
};

// The strings and numbers anywhere in a tool call's input, which a rule's `input` matches.
std::vector<std::string> TextsOfInput(const Json& input);

// Returns the lineage of a new child of the process that has this one.
pk_lineage Descend(pk_lineage parent);

// Judges one sandbox's events. It keeps the marks and rates from one event to the next.
class Evaluator {
 public:
  static absl::StatusOr<std::unique_ptr<Evaluator>> Create(Tables tables, const Anchors& anchors);
  ~Evaluator();

  Decision Judge(const Event& event);

  // The last event that was judged, as the sensor would report it, and its text.
  const pk_event& judged() const;
  absl::string_view judged_text() const;
  // Returns the lineage of the last event's process. After an exec, it includes the new program.
  const pk_lineage& lineage() const;

  // Replaces the marks. Those that no rule speaks of change nothing.
  void SetMarks(const std::vector<std::string>& marks);
  void SetMarkBits(uint64_t marks) { binding_.marks = marks; }
  // Replaces the tables, and keeps the state. The new ones must have the same marks and rates.
  void ReplaceTables(Tables tables);
  // Judges by these tables without owning them, so that many small tables can share one evaluator.
  // They must have no rates, and must outlive their use.
  void Borrow(const Tables& tables);
  // Returns the lineage of the last of these programs, each started by the one before.
  pk_lineage LineageOf(const std::vector<Program>& programs);

 private:
  explicit Evaluator(Tables tables);
  void Begin(pk_kind kind);
  void JudgeToolCall(const Event& event);
  // Judges the request once for each ref, so that an exception for one covers no other.
  void JudgePush(const Event& event);
  void SetProgram(const Program& program);
  pk_span AddText(absl::string_view text, size_t limit, pk_unknown field);

  Tables tables_;
  pk_binding binding_{};

  std::unique_ptr<pk_matcher> matcher_;
};

}  // namespace picket

#endif  // PICKET_POLICY_EVALUATE_EVALUATOR_H_
