// ADAPTER: the forms of Recorder's methods that take JSON.

#include "agent/recording/recorder.h"
#include "base/json_fields.h"

namespace picket {

namespace {

std::vector<RuleSummary> RuleSummariesOfJson(const Json& rules) {
  std::vector<RuleSummary> summaries;
  for (const Json& rule : rules)
    summaries.push_back({TextOf(rule, "id"), TextOf(rule, "action"), TextOf(rule, "mode")});
  return summaries;
}

}  // namespace

Recorder::Recorder(TrailWriter& trail, Metrics& metrics, const std::string& run, const Json& rules,
                   std::vector<std::string> marks, const Notify& notify)
    : Recorder(trail, metrics, run, RuleSummariesOfJson(rules), std::move(marks),
               ViolationTally::Notify([notify](const ViolationNotice& notice) {
                 Json message = {{"op", ViolationNotice::kOp}};
                 message.update(ToJson(notice));
                 notify(message);
               })) {}

absl::Status Recorder::Begin(const Json& start) {
  StartRecord record;
  ReadJson(start, record).IgnoreError();
  return Begin(record);
}

void Recorder::StartPiece(const Json& rules, std::vector<std::string> marks) {
  StartPiece(RuleSummariesOfJson(rules), std::move(marks));
}

void Recorder::NoteMarks(uint64_t marks, absl::Duration mono, const Fields& more) {
  NoteMarks(marks, mono, TextOf(Json::parse("{" + more.text().substr(1) + "}"), "why"));
}

}  // namespace picket
