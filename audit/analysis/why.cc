#include "audit/analysis/why.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "audit/analysis/blind_spots.h"
#include "audit/analysis/call_tracker.h"
#include "audit/analysis/narrate.h"
#include "audit/analysis/user_rule_evaluator.h"
#include "base/text.h"
#include "policy/compile/egress_rules.h"
#include "policy/evaluate/egress_advice.h"
#include "policy/parse/restore.h"
#include "policy/parse/yaml_writer.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

Json ExceptionFor(const Record& record, const RecordedEvent& recorded, const Anchors& anchors) {
  const Event& event = recorded.event;
  Json clause = Json::object();
  if (event.kind == PK_TOOL) {
    clause["name"] = PatternForText(event.path);
    constexpr size_t kLongestText = 1000;
    Json texts = Json::array();
    for (const std::string& text : event.args) {
      if (!text.empty() && text.size() <= kLongestText) texts.push_back(PatternForText(text));
    }
    if (!texts.empty()) clause["input"] = texts.size() == 1 ? texts[0] : Json{{"all", texts}};
    return clause;
  }
  // A script's own path is narrower than its interpreter's.
  const std::string& program = event.program.interpreter.empty() || event.kind != PK_EXEC
                                   ? event.program.path
                                   : event.program.invoked_as;
  if (absl::StartsWith(program, "/")) clause["program"] = PatternForPath(program, anchors);
  if (event.kind == PK_EXEC && !event.args.empty() && !event.args[0].empty())
    clause["command"] = PatternForText(absl::StrJoin(event.args, " "));
  if (!event.path.empty())
    clause["path"] =
        event.kind == PK_HTTP ? PatternForText(event.path) : PatternForPath(event.path, anchors);
  if (event.kind == PK_FILE) {
    if (!event.target.empty())
      clause["path"] = Json::array({clause["path"], PatternForPath(event.target, anchors)});
    const TextList& access = record.As<FileRecord>()->access;
    clause["access"] = std::vector<std::string>(access.begin(), access.end());
  }
  if (event.kind == PK_SYSCALL) clause["name"] = SyscallName(event.syscall);
  if (event.kind == PK_HTTP) clause["method"] = event.target;
  if (!event.host.empty()) clause["host"] = PatternForText(event.host);
  if (event.kind == PK_HTTP && !event.args.empty()) {
    for (const std::string& ref : event.args) clause["ref"].push_back(PatternForText(ref));
  }
  if ((event.kind == PK_CONNECT || event.kind == PK_LISTEN) && event.protocol != PK_UNIX) {
    if (event.host.empty()) clause["cidr"] = event.address.ToString();
    clause["port"] = event.port;
  }
  return clause;
}

class Explainer {
 public:
  absl::Status Add(const Record& record) {
    constexpr size_t kMaxDenials = 1000;
    if (const auto* start = record.As<StartRecord>()) {
      anchors_ = AnchorsOf(*start);
      ASSIGN_OR_RETURN(policy_, RestorePolicy(start->policy));
    }
    if (const auto* mark = record.As<MarkRecord>())
      marked_by_.emplace(mark->mark, mark->why.has_value() ? Printable(mark->why) : last_match_);
    attribution_ = calls_.Add(record);
    if (!current_.Read(record)) return absl::OkStatus();
    const ProcessTable::Image& process = *processes_.Track(record).image;
    if (current_.rules.empty()) return absl::OkStatus();
    last_match_ = NarrateAction(record);
    if (current_.verdict < PK_DENY) return absl::OkStatus();
    const std::string key = absl::StrCat(last_match_, absl::StrJoin(current_.rules, ","));
    if (!positions_.contains(key) && denials.size() < kMaxDenials) {
      positions_[key] = denials.size();
      denials.push_back(Explain(record, process));
    }
    if (positions_.contains(key)) denials[positions_[key]].count++;
    return absl::OkStatus();
  }

  std::vector<Denial> denials;

 private:
  Denial Explain(const Record& record, const ProcessTable::Image& process) const {
    Denial denial{.seq = record.seq(),
                  .action = last_match_,
                  .verdict = NameIn(kActionNames, current_.verdict) +
                             (record.judgement().enforced.empty() ? "" : ", in audit mode"),
                  .chain = CommandChain(process)};
    if (attribution_.call >= 0) denial.tool_call = calls_.calls()[attribution_.call].id;
    if (!record.Is<ToolRecord>()) denial.asked = calls_.Describe(attribution_.call);
    if (attribution_.is_unexplained)
      denial.asked += denial.asked.empty() ? "none explains it" : ", which had returned by then";
    for (const std::string& id : current_.rules) {
      if (id == kEgressRule) {
        ExplainEgressOf(denial);
        continue;
      }
      if (id == kNodeEgressRule) denial.reasons.emplace_back(kBeyondNodeEgress);
      if (current_.of_gateway_check)
        denial.reasons.push_back(
            Printable(absl::StrCat(id, ", a check of the gateway's: ", record.network()->why)));
    }
    for (const Rule& rule : policy_.rules) {
      if (rule.action >= PK_DENY && rule.kind == current_.event.kind &&
          std::ranges::count(current_.rules, rule.id) > 0)
        ExplainRule(rule, record, denial);
    }
    return denial;
  }

  void ExplainEgressOf(Denial& denial) const {
    const Event& event = current_.event;
    const std::string host = event.host.empty() ? event.address.ToString() : event.host;
    const EgressAdvice advice = AdviseOnDenial(policy_, event);
    denial.reasons.push_back(Printable(absl::StrCat(kEgressRule, " ", advice.ToString())));
    if (!advice.can_change) return;
    Json entry = {{event.host.empty() ? "cidr" : "host", host}};
    if (event.kind != PK_DNS) entry["ports"] = Json::array({event.port});
    if (event.kind == PK_HTTP)
      entry.update({{"methods", Json::array({event.target})},
                    {"paths", Json::array({PatternForText(event.path)})}});
    denial.change["egress"].push_back(entry);
  }

  void ExplainRule(const Rule& rule, const Record& record, Denial& denial) const {
    std::vector<std::string>& reasons = denial.reasons;
    reasons.push_back(
        Printable(absl::StrCat("rule ", rule.id, rule.reason.empty() ? "" : ": ", rule.reason)));
    if (rule.rate)
      reasons.push_back(absl::StrCat("it allows ", rule.rate->count, " in ",
                                     absl::FormatDuration(rule.rate->per)));
    for (const std::string& mark : MarksTestedBy(rule)) {
      if (marked_by_.contains(mark))
        reasons.push_back(
            absl::StrCat("the mark ", Printable(mark), " came of: ", marked_by_.at(mark)));
    }
    const auto refuses = [this](const Refusal& refusal) {
      return refusal.syscall == current_.event.syscall &&
             (refusal.groups.empty() || (current_.event.arguments[refusal.groups[0][0].index] &
                                         refusal.groups[0][0].mask) == refusal.groups[0][0].value);
    };
    if (rule.of_node || absl::StrContains(rule.id, ':')) {
      reasons.emplace_back(rule.of_node ? "it is the node's, so no policy of a run can lift it"
                                        : "no policy can lift it");
    } else if (rule.kind == PK_SYSCALL && std::ranges::any_of(DefaultRefusals(), refuses)) {
      reasons.emplace_back(RootNeeds(current_.event.syscall)
                               ? "every sandbox is refused this call, but for --tier microvm --root"
                               : "every sandbox is refused this call, whatever its rules");
    } else if (current_.event.unknown != 0) {
      reasons.emplace_back("a field was too long to judge, and so meets no exception");
    } else {
      denial.change["exceptions"][rule.id].push_back(ExceptionFor(record, current_, anchors_));
    }
  }

  Policy policy_;
  Anchors anchors_;
  RecordedEvent current_;
  ProcessTable processes_;
  CallTracker calls_;
  CallTracker::Attribution attribution_;
  std::string last_match_;
  std::map<std::string, std::string> marked_by_;
  std::map<std::string, size_t> positions_;
};

}  // namespace

EgressAdvice AdviseOnDenial(const Policy& policy, const Event& event) {
  const bool is_tcp = event.kind != PK_CONNECT || event.protocol == PK_TCP;
  return AdviseOnEgress(
      policy,
      {event.kind, event.host.empty() ? event.address.ToString() : event.host, event.port, is_tcp});
}

std::vector<std::string> CommandChain(const ProcessTable::Image& process) {
  constexpr size_t kLongestLink = 200;
  std::vector<std::string> chain;
  for (const ProcessTable::Image* link = &process; link != nullptr; link = link->parent.get()) {
    const std::string command = Printable(link->command_line().substr(0, kLongestLink));
    if (!command.empty() && (chain.empty() || chain[0] != command))
      chain.insert(chain.begin(), command);
  }
  return chain;
}

absl::StatusOr<std::vector<Denial>> ExplainDenials(const std::string& trail, TrailCheck& check) {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(trail));
  Explainer explainer;
  RETURN_IF_ERROR(
      check.ForEach(reader, [&explainer](const Record& record) { return explainer.Add(record); }));
  return std::move(explainer.denials);
}

}  // namespace picket
