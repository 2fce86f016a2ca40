#include "audit/analysis/replay.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "audit/analysis/narrate.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/trail_warnings.h"
#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/evaluate/user_rules.h"
#include "policy/parse/load.h"

namespace picket {

namespace {

class ReplayPrinter {
 public:
  explicit ReplayPrinter(bool json) : json_(json) {}

  void Add(const Rejudged& judged) {
    const bool blocks = judged.verdict >= PK_DENY;
    const bool blocked = judged.recorded.verdict >= PK_DENY;
    found_ |= blocks;
    if (json_ && judged.verdict >= PK_ALERT) PrintRecord(judged);
    const bool is_new = judged.verdict >= PK_ALERT &&
                        std::ranges::any_of(judged.rules, [&judged](const std::string& rule) {
                          return std::ranges::count(judged.recorded.rules, rule) == 0;
                        });
    if (blocks)
      return Note(blocked ? "still blocked" : "newly blocked", judged.rules, judged.record);
    if (blocked) return Note("newly allowed", judged.recorded.rules, judged.record);
    if (judged.verdict == PK_ALERT)
      Note(is_new ? "newly alerted" : "still alerted", judged.rules, judged.record);
  }

  void AddResult(const std::string& trail, const ReplayResult& result) {
    judged_ += result.judged;
    for (const auto& [rule, reason] : result.unknown) {
      found_ = true;
      auto& [first, trails] = unknown_[rule];
      if (trails++ == 0) first = absl::StrCat(reason, ", in ", NameOf(trail));
    }
  }

  // Returns whether anything would be blocked, or might be.
  bool Finish(size_t trails) const {
    const auto say = [this](const std::string& line) {
      json_ ? void(Fail(Error(line), 0)) : Print(Printable(line) + "\n");
    };
    std::map<std::string, int64_t> totals;
    for (const auto& [key, count] : counts_) {
      totals[key.first] += count;
      if (!json_ && count > kMostListed)
        say(absl::StrCat(key.first, ": and ", count - kMostListed, " more by ", key.second));
    }
    for (const auto& [rule, why] : unknown_)
      say(absl::StrCat("unknown: ", rule == "*" ? "every rule" : "rule " + rule, ": ", why.first,
                       why.second > 1 ? absl::StrCat(" and ", why.second - 1, " more") : ""));
    if (json_) return found_;
    say(absl::StrCat(Counted(judged_, "event"), " in ", Counted(trails, "trail"), ": ",
                     totals["newly blocked"], " newly blocked, ", totals["newly allowed"],
                     " newly allowed, ", totals["still blocked"], " still blocked, ",
                     totals["newly alerted"] + totals["still alerted"], " alerted",
                     unknown_.empty() ? "" : "; some rules are unknown"));
    return found_;
  }

 private:
  static constexpr int64_t kMostListed = 10;

  static void PrintRecord(const Rejudged& judged) {
    Json record = judged.record.ToJson();
    record["was"] = {{"verdict", TextOf(record, "verdict")}, {"rules", judged.recorded.rules}};
    record.update({{"verdict", NameIn(kActionNames, judged.verdict)}, {"rules", judged.rules}});
    record.erase("enforced");
    Print(ToLine(record) + "\n");
  }

  void Note(const char* change, const std::vector<std::string>& rules, const Record& record) {
    const std::string names = absl::StrJoin(rules, ", ");
    if (++counts_[{change, names}] > kMostListed || json_) return;
    Print(Printable(absl::StrCat(change, ": ", NarrateAction(record), "  <- ", names, " (",
                                 record.header().sandbox, ", record ", record.seq(), ")")) +
          "\n");
  }

  const bool json_;
  bool found_ = false;
  int64_t judged_ = 0;
  std::map<std::pair<std::string, std::string>, int64_t> counts_;
  std::map<std::string, std::pair<std::string, int>> unknown_;
};

absl::StatusOr<std::optional<Policy>> LoadForReplay(const std::vector<std::string>& sources) {
  if (sources.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(Policy policy, LoadPolicy(sources));
  RETURN_IF_ERROR(Compile(RulesInForce(policy)).status());
  RETURN_IF_ERROR(UserRules::Create(policy.rules, {}).status());
  return policy;
}

}  // namespace

int ReplayCommand(const Invocation& invocation) {
  std::vector<std::string> sources;
  bool json = false;
  const auto trails = ParseWithTrails(
      Options("replay",
              "Judge recorded runs by another policy. Exits with 1 if it would block anything, or "
              "might.")
          .Repeated("--policy", sources, "FILE",
                    "Repeats, merged in order. Default: each trail's own")
          .Flag("--json", json,
                "Each record that is not simply allowed, with its new verdict and rules"),
      invocation);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  const absl::StatusOr<std::optional<Policy>> policy = LoadForReplay(sources);
  if (!policy.ok()) return Fail(policy.status(), kExitFinding);
  ReplayPrinter printer(json);
  int status = 0;
  for (const std::string& trail : *trails) {
    TrailCheck check;
    absl::StatusOr<ReplayResult> result =
        Replay(trail, *policy, [&printer](const Rejudged& judged) { printer.Add(judged); }, &check);
    if (result.ok()) {
      WarnAboutTrail(invocation.caller.state, trail, check.result());
      if (check.result().state == TrailState::kRemoved ||
          check.result().state == TrailState::kUnseen ||
          !FindAbsentPieces(invocation.caller.state, trail, check.result()).empty())
        result->unknown["*"] = "records of the run are missing";
      if (check.result().redacted > 0) result->unknown["*"] = "records of the run are redacted";
    } else {
      status = Fail(result.status(), kExitFinding);
    }
    printer.AddResult(
        trail,
        result.value_or(ReplayResult{.unknown = {{"*", "a trail could not be read to its end"}}}));
  }
  return printer.Finish(trails->size()) ? kExitFinding : status;
}

}  // namespace picket
