#include "audit/analysis/replay.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "audit/analysis/blind_spots.h"
#include "audit/analysis/user_rule_evaluator.h"
#include "base/files.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/floor.h"
#include "policy/compile/prepare.h"
#include "policy/compile/strength.h"
#include "policy/parse/egress.h"
#include "policy/parse/restore.h"
#include "policy/parse/settings.h"

namespace picket {

namespace {

// As `run` would have made it of these files, on that node and tier.
absl::StatusOr<Policy> InPlaceOf(const Policy& recorded, Policy policy, const Anchors& anchors) {
  const auto adapt = [&recorded](Policy& given) {
    given.root = recorded.root;
    given.tier = recorded.tier;
    DropRulesAgainstRoot(given);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      PreparePolicy({.hooks = policy.hooks, .anchors = anchors, .adapt = adapt}, policy).status());
  for (const Rule& rule : recorded.rules) {
    if (rule.of_node && rule.blocks() && rule.match.Find(Field::kMarked) == nullptr)
      std::erase_if(policy.rules,
                    [&rule](const Rule& own) { return own.built_in && own.id == rule.id; });
    if (rule.of_node || absl::StrContains(rule.id, ':')) policy.rules.push_back(rule);
  }
  policy.node_egress = recorded.node_egress;
  // Nobody can be asked about a run that is over.
  policy.asks &= recorded.asks;
  return policy;
}

class Replayer {
 public:
  Replayer(const std::optional<Policy>& given, const std::function<void(const Rejudged&)>& visit)
      : given_(given), visit_(visit) {}

  absl::Status Add(const Record& record) {
    if (!evaluator_) {
      const auto* start = record.As<StartRecord>();
      return start != nullptr ? Begin(*start) : Error("it does not begin with a start record");
    }
    if (current_.Read(record)) {
      evidence_.reads.Add(current_.event);
      Judge(record, processes_.Track(record));
    }
    if (const auto* missing = record.As<MissingRecord>()) evidence_.reads.Add(*missing);
    // A count waits for its process's exit, which a later piece or another agent may record.
    const auto* end = record.As<EndRecord>();
    evidence_.folds |= record.judgement().folded || record.Is<MissingRecord, AgentRecord>() ||
                       (end != nullptr && end->next);
    if (const auto* exec = record.As<ExecRecord>();
        exec != nullptr && !record.judgement().by_runtime()) {
      evidence_.lacks_kernel_detail |= !exec->uid;
      evidence_.lacks_digest |= !exec->sha256.has_value();
    }
    if (const auto* http = record.As<HttpRecord>())
      evidence_.lacks_refs |= absl::EndsWith(http->path, "/git-receive-pack") && !http->refs &&
                              record.judgement().happened();
    evidence_.has_gap |= record.Is<GapRecord>();
    evidence_.ended = record.Is<EndRecord>();
    // A mark that no event set is taken from the trail.
    if (const auto* mark = record.As<MarkRecord>(); mark != nullptr && mark->why.has_value())
      simulated_marks_ |= BitsOf({std::string(mark->mark)});
    const auto* change = record.As<PolicyRecord>();
    return change != nullptr && recorded_.tier != TierName::kPod ? ChangeEgress(*change)
                                                                 : absl::OkStatus();
  }

  ReplayResult Finish() {
    for (size_t bit = 0; bit < marks_.size(); ++bit) {
      if (((simulated_marks_ & ~reliable_marks_) >> bit & 1) != 0)
        evidence_.new_marks.insert(marks_[bit]);
    }
    return {judged_, FindBlindSpots(policy_, evidence_)};
  }

 private:
  absl::Status Begin(const StartRecord& start) {
    evidence_.start = start;
    ASSIGN_OR_RETURN(recorded_, RestorePolicy(start.policy));
    ASSIGN_OR_RETURN(policy_, given_ ? InPlaceOf(recorded_, *given_, AnchorsOf(start)) : recorded_);
    // The egress excepts a published port just as it does one of the host's.
    const Json network = start.network.value_or(Json());
    for (const Json& port : FieldOf(network, "host_ports"))
      policy_.host_ports.push_back(port.is_number() ? port.get<uint16_t>() : 0);
    for (const Json& port : FieldOf(network, "published"))
      policy_.host_ports.push_back(NumberOf(port, "port"));
    for (const uint16_t port :
         start.previous.value_or(PreviousPiece()).ports.value_or(std::vector<uint16_t>()))
      policy_.host_ports.push_back(port);
    generation_ = start.generation.value_or(0);
    continues_ = start.previous.has_value();
    is_wasm_ = !continues_ && start.tier == NameIn(kTierNames, TierName::kWasm);
    for (const std::string& entry :
         start.previous.value_or(PreviousPiece()).allowed.value_or(std::vector<std::string>()))
      RETURN_IF_ERROR(Allow(entry));
    ASSIGN_OR_RETURN(Tables tables, CompileRules());
    marks_ = tables.marks;
    FindReliableMarks();
    ASSIGN_OR_RETURN(user_rules_, UserRuleEvaluator::Create(policy_.rules, start));
    ASSIGN_OR_RETURN(evaluator_, Evaluator::Create(std::move(tables), AnchorsOf(start)));
    if (!given_ || !start.is_lean()) return absl::OkStatus();
    std::vector<Rule> added = policy_.rules;
    std::erase_if(added, [this](const Rule& rule) { return WasRecorded(rule); });
    ASSIGN_OR_RETURN(evidence_.reads, FoldedReads::Create(std::move(added), AnchorsOf(start)));
    return absl::OkStatus();
  }

  // Repeats that stay within a rate are folded, so only the run itself can say when an unchanged
  // one was passed. Each rule with a rate gets a copy without it, which shows the events that it
  // counts. The same goes for execs in a piece that continues another.
  absl::StatusOr<Tables> CompileRules() {
    rules_ = RulesInForce(policy_);
    rateless_copies_.clear();
    unmatched_.clear();
    std::vector<Rule> compiled = rules_;
    for (size_t i = 0; i < policy_.rules.size(); ++i) {
      const Rule& rule = rules_[i];
      if (!rule.rate) continue;
      const bool trusts_run = (rule.kind != PK_EXEC || continues_) && WasRecorded(rule);
      rateless_copies_.emplace_back(i, trusts_run);
      compiled.push_back({.of_node = rule.of_node,
                          .kind = rule.kind,
                          .match = rule.match,
                          .except = rule.except,
                          .ignore_case = rule.ignore_case,
                          .action = PK_RECORD});
      compiled[i].never_matched = trusts_run;
    }
    return Compile(compiled);
  }

  bool WasRecorded(const Rule& rule) const {
    return std::ranges::any_of(recorded_.rules,
                               [&rule](const Rule& other) { return IsSameRule(rule, other); });
  }

  uint64_t BitsOf(const std::vector<std::string>& names) const {
    uint64_t bits = 0;
    for (const std::string& name : names) {
      if (const size_t bit = std::ranges::find(marks_, name) - marks_.begin(); bit < marks_.size())
        bits |= 1ULL << bit;
    }
    return bits;
  }

  // Records come in nearly the order of their events. Where the same rules set a mark, each record
  // says exactly whether it was set.
  void FindReliableMarks() {
    reliable_marks_ = ~0ULL;
    const auto set_unreliable = [this](const Rule& rule) {
      for (const std::string& mark : rule.marks)
        reliable_marks_ &= ~BitsOf({MarkNameOf(rule, mark)});
    };
    for (const Rule& rule : recorded_.rules) {
      if (!rule.marks.empty() && std::ranges::none_of(policy_.rules, [&rule](const Rule& other) {
            return IsSameRule(rule, other);
          }))
        set_unreliable(rule);
    }
    for (uint64_t before = 0; std::exchange(before, reliable_marks_) != reliable_marks_;) {
      for (const Rule& rule : policy_.rules) {
        if (rule.marks.empty()) continue;
        const std::set<std::string> tested = MarksTestedBy(rule);
        if (!WasRecorded(rule) || (BitsOf({tested.begin(), tested.end()}) & ~reliable_marks_) != 0)
          set_unreliable(rule);
      }
    }
  }

  absl::Status Allow(const std::string& entry) {
    return AddEgress({entry, {std::make_shared<std::string>("allow " + entry)}}, policy_);
  }

  absl::Status ChangeEgress(const PolicyRecord& change) {
    generation_ = change.generation;
    const std::string entry = change.allow.value_or("");
    const bool expired = change.expired.value_or(false);
    const std::string name = "allow " + entry;
    const auto added = std::ranges::find_if(policy_.egress, [&name](const EgressEntry& each) {
      return each.where.file && *each.where.file == name;
    });
    if (const std::optional<uint16_t> port = change.SharedPort())
      policy_.host_ports.push_back(*port);
    if (!expired && change.allow) RETURN_IF_ERROR(Allow(entry));
    if (expired && added != policy_.egress.end()) policy_.egress.erase(added);
    ASSIGN_OR_RETURN(Tables tables, CompileRules());
    evaluator_->ReplaceTables(std::move(tables));
    return absl::OkStatus();
  }

  pk_lineage LineageFrom(const Record& record, const ProcessTable::Process& process) {
    if (absl::EndsWith(record.process().id, ":1") && current_.event.kind == PK_EXEC) return {};
    if (current_.event.program.path.empty() && !current_.inbound)
      return {.unknown = PK_UNKNOWN_PROGRAM | PK_UNKNOWN_PARENT | PK_UNKNOWN_ANCESTOR};
    std::vector<Program> programs;
    for (const absl::string_view path : record.process().ancestors.value_or(TextList()))
      programs.push_back({std::string(path)});
    programs.push_back({std::string(record.process().parent)});
    // An ancestor that the trail has shown has its other names too.
    for (const Program& ancestor : process.image->Ancestors())
      std::ranges::replace(programs, ancestor.path, ancestor, &Program::path);
    programs.push_back(current_.event.program);
    return evaluator_->LineageOf(programs);
  }

  // The kernel saw the runtime's exec, and rules were judged on the module's.
  void SubstituteModule() {
    Event& event = current_.event;
    event.args = evidence_.start.command;
    const std::string module =
        AbsolutePath(event.args.empty() ? "" : event.args[0], evidence_.start.workspace);
    event.program = {module, module};
    event.facts = 0;
  }

  // The gateway hears first that an allowance has expired, so its cut of an open connection can
  // come before the `policy` record. The tables here cannot judge that yet.
  bool PrecedesItsExpiry(const Record& record) const {
    const auto* connect = record.As<ConnectRecord>();
    return connect != nullptr && connect->already_open && recorded_.tier != TierName::kPod &&
           record.judgement().generation.value_or(0) > generation_;
  }

  void Judge(const Record& record, ProcessTable::Process& process) {
    constexpr size_t kMaxDestinations = 10'000;
    Event& event = current_.event;
    if (!process.lineage) process.lineage = LineageFrom(record, process);
    if (!current_.IsJudged() || PrecedesItsExpiry(record)) {
      if (!current_.rules.empty()) visit_({record, current_, current_.verdict, current_.rules});
      return;
    }
    judged_++;
    if (event.kind == PK_CONNECT && !event.host.empty() && !record.judgement().refused() &&
        (event.facts & PK_OUTSIDE) != 0) {
      evidence_.has_gap |= evidence_.destinations.size() >= kMaxDestinations;
      if (!evidence_.has_gap) evidence_.destinations.emplace(event.host, event.port);
    }
    const uint64_t marks =
        (BitsOf(current_.marks) & reliable_marks_) | (simulated_marks_ & ~reliable_marks_);
    std::vector<size_t> hits = user_rules_.empty()
                                   ? std::vector<size_t>()
                                   : user_rules_.Judge(current_, *process.image, NamesOf(marks));
    const bool starts_module = is_wasm_ && event.kind == PK_EXEC && judged_ == 1;
    const Program runtime = starts_module ? event.program : Program();
    if (starts_module) SubstituteModule();
    // A record of the gateway's may come after its process has become another program.
    const bool is_late = event.kind != PK_EXEC && event.program.path != process.program().path;
    const pk_lineage earlier = is_late ? LineageFrom(record, process) : pk_lineage();
    event.lineage = is_late ? &earlier : &*process.lineage;
    evaluator_->SetMarkBits(marks);
    const Decision decision = Decide(event, marks);
    if (event.kind == PK_EXEC)
      process.lineage = starts_module ? evaluator_->LineageOf({runtime}) : evaluator_->lineage();
    for (const size_t hit : decision.rules) {
      if (hit < rules_.size()) {
        if (!starts_module || !absl::StrContains(rules_[hit].id, ':')) hits.push_back(hit);
        continue;
      }
      const auto [rule, trusts_run] = rateless_copies_[hit - rules_.size()];
      evidence_.counted.insert(rules_[rule].id);
      if (trusts_run && std::ranges::count(current_.rules, rules_[rule].id) > 0)
        hits.push_back(rule);
    }
    if (current_.input_cut) ReviseForCutInput(hits);
    if (!hits.empty() || !current_.rules.empty()) Conclude(record, std::move(hits));
  }

  // A rule of the run keeps its verdict on a call whose record lacks some of the input. A new one
  // is unknown, unless it cannot match that call whatever the input.
  void ReviseForCutInput(std::vector<size_t>& hits) {
    Event widest = current_.event;
    widest.unknown |= PK_UNKNOWN_ARGS;
    widest.counts = false;
    for (size_t index : evaluator_->Judge(widest).rules) {
      if (index >= rules_.size()) index = rateless_copies_[index - rules_.size()].first;
      const Rule& rule = rules_[index];
      if (!TestsField(rule, Field::kInput)) continue;
      std::erase(hits, index);
      if (!WasRecorded(rule)) evidence_.of_cut_inputs.insert(rule.id);
      if (WasRecorded(rule) && std::ranges::count(current_.rules, rule.id) > 0)
        hits.push_back(index);
    }
  }

  // Most events are of files that earlier ones were of, and that no rule matched. Whatever a rate
  // counts matches the rule's copy without the rate.
  Decision Decide(const Event& event, uint64_t marks) {
    constexpr size_t kMostRemembered = 1 << 15;
    constexpr size_t kLongestRemembered = 256;
    if (event.kind != PK_FILE || !event.target.empty() || event.path.size() > kLongestRemembered)
      return evaluator_->Judge(event);
    const std::array<uint64_t, 4> rest = {marks, event.error, event.unknown,
                                          uint64_t{event.access} << 8 | event.facts};
    key_.assign(reinterpret_cast<const char*>(event.lineage), sizeof(pk_lineage))
        .append(reinterpret_cast<const char*>(rest.data()), sizeof(rest))
        .append(event.path);
    if (unmatched_.contains(key_)) return {};
    Decision decision = evaluator_->Judge(event);
    if (unmatched_.size() == kMostRemembered) unmatched_.clear();
    if (decision.rules.empty()) unmatched_.insert(key_);
    return decision;
  }

  std::vector<std::string> NamesOf(uint64_t marks) const {
    std::vector<std::string> names = current_.marks;
    std::erase_if(names, [this](const std::string& name) { return BitsOf({name}) != 0; });
    for (size_t bit = 0; bit < marks_.size(); ++bit) {
      if ((marks >> bit & 1) != 0) names.push_back(marks_[bit]);
    }
    return names;
  }

  void Conclude(const Record& record, std::vector<size_t> hits) {
    std::ranges::sort(hits);
    Rejudged result{record, current_};
    for (const size_t hit : hits) {
      const Rule& rule = rules_[hit];
      result.verdict = std::max(result.verdict, rule.action);
      result.rules.push_back(rule.id);
      for (const std::string& mark : rule.marks)
        simulated_marks_ |= current_.event.counts ? BitsOf({MarkNameOf(rule, mark)}) : 0;
    }
    visit_(result);
  }

  const std::optional<Policy>& given_;
  const std::function<void(const Rejudged&)>& visit_;
  Policy recorded_;
  Policy policy_;
  Evidence evidence_{.recorded = recorded_};
  std::vector<Rule> rules_;
  // For each copy of a rule without its rate: the rule, and whether the run's verdict is taken.
  std::vector<std::pair<size_t, bool>> rateless_copies_;
  std::vector<std::string> marks_;
  uint64_t reliable_marks_ = 0;
  uint64_t simulated_marks_ = 0;
  std::unique_ptr<Evaluator> evaluator_;
  UserRuleEvaluator user_rules_;
  ProcessTable processes_;
  absl::flat_hash_set<std::string> unmatched_;
  std::string key_;
  RecordedEvent current_;
  int64_t judged_ = 0;
  bool is_wasm_ = false;
  bool continues_ = false;
  uint64_t generation_ = 0;  // of the egress
};

}  // namespace

absl::StatusOr<ReplayResult> Replay(const std::string& trail, const std::optional<Policy>& policy,
                                    const std::function<void(const Rejudged&)>& visit,
                                    TrailCheck* check) {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(trail));
  Replayer replayer(policy, visit);
  const auto add = [&](const Record& record) {
    const absl::Status added = replayer.Add(record);
    return added.ok() ? added : Error(trail, ":", reader.line_number(), ": ", added.message());
  };
  RETURN_IF_ERROR(check != nullptr ? check->ForEach(reader, add) : reader.ForEach(add));
  return replayer.Finish();
}

}  // namespace picket
