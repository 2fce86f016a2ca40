#include "sandbox-launcher/supervisor/denial_feed.h"

#include <utility>

#include "sandbox-launcher/supervisor/violation_text.h"

namespace picket {

void DenialFeed::Watch() {
  fault_ = parts_.file.HoldReaders(parts_.loop, [this](uint64_t question) { Ask(question); });
}

// Spaced out, so that a flood of denials leaves the agent time to record them.
void DenialFeed::OnNotice() {
  constexpr absl::Duration kInterval = absl::Milliseconds(50);
  is_announced_ = true;
  const absl::Duration now = MonotonicNow();
  if (next_unasked_update_ > now + kInterval) return;
  const absl::Duration due = std::max(now, next_unasked_update_);
  next_unasked_update_ = due + kInterval;
  parts_.loop.After(due - now, [this] { Update(); });
}

void DenialFeed::Ask(uint64_t question) {
  asked_ = question;
  if (std::exchange(answer_is_due_, true)) return;
  parts_.loop.After(absl::ZeroDuration(), [this] {
    answer_is_due_ = false;
    Update();
  });
}

void DenialFeed::Update() {
  const uint64_t question = asked_;
  if (parts_.event_source != nullptr) parts_.event_source->CatchUp();
  const absl::StatusOr<DenialsRequest::Reply> taken = parts_.agent.Call(DenialsRequest{});
  is_announced_ = false;
  std::string lines;
  if (taken.ok()) {
    denials_ += taken->skipped;
    for (const ViolationNotice& denial : taken->denials) lines += LineOf(denial);
  }
  // The next agent finds the events that this one did not read.
  if (!absl::IsUnavailable(taken.status())) fault_.Update(taken.status());
  fault_.Update(parts_.file.Append(lines));
  parts_.file.ReleaseReaders(question);
  if (parts_.event_source != nullptr) parts_.event_source->ShowDenials(lines, question);
  if (!fault_.ok() && !std::exchange(told_fault_, true))
    parts_.reporter.Tell(
        absl::StrCat("warning: $PICKET_DENIALS may lack the latest denials: ", fault_.message()));
}

// The hook in init relies on which field is first, and which last.
std::string DenialFeed::LineOf(const ViolationNotice& denial) {
  const ViolationText text = DescribeViolation(parts_.policy, denial, parts_.reporter.sandbox());
  const bool is_of_policy = denial.rule < parts_.policy.rules.size();
  Json line = {
      {"number", ++denials_},
      {"rule", denial.id},
      {"verdict",
       NameIn(kActionNames, is_of_policy ? parts_.policy.rules[denial.rule].action : PK_DENY)},
      {"type", NameIn(kKindNames, denial.kind)},
      {"action", denial.action},
      {"reason", text.reason}};
  if (!denial.host.empty()) line["host"] = denial.host;
  if (denial.port != 0) line["port"] = denial.port;
  if (denial.happened) line["happened"] = true;
  if (!text.remedy.empty()) line["remedy"] = text.remedy;
  line["message"] = text.line;
  parts_.on_denial(denial, line);
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace picket
