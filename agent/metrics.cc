#include "agent/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <vector>

#include "agent/api/messages.h"
#include "base/text.h"
#include "policy/model.h"

namespace picket {

namespace {

constexpr Names<6> kStageNames = {"kernel", "ring", "agent", "gateway", "runtime", "discovery"};
constexpr Names<4> kCoverageNames = {"from_start", "late", "traced", "unseen"};

// A label whose values a workload or a host chooses. Those past the first few are "other".
class BoundedLabel {
 public:
  explicit BoundedLabel(size_t most, size_t longest = 64) : most_(most), longest_(longest) {}

  std::string Of(const std::string& value) {
    if (seen_.contains(value)) return value;
    const bool is_plain =
        value.size() <= longest_ && !MatchesAny(value, {"", "*[!a-zA-Z0-9_./:@-]*"});
    if (is_plain && seen_.size() < most_) seen_.insert(value);
    return seen_.contains(value) ? value : "other";
  }

 private:
  const size_t most_;
  const size_t longest_;
  std::set<std::string> seen_;
};

}  // namespace

struct Metrics::Families {
  using Counters = prometheus::Family<prometheus::Counter>;

  Counters& Counter(const std::string& name, const std::string& help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }

  using Gauges = prometheus::Family<prometheus::Gauge>;

  Gauges& Gauge(const std::string& name, const std::string& help) const {
    return prometheus::BuildGauge().Name(name).Help(help).Register(*registry);
  }

  prometheus::Counter& ViolationsOf(const RuleSummary& rule) {
    return violations.Add(
        {{"rule", rules.Of(rule.id)}, {"action", rule.action}, {"mode", rule.mode}});
  }
  prometheus::Counter& ViolationsIn(const std::string& space, const std::string& action,
                                    const std::string& mode) {
    return by_namespace.Add(
        {{"pod_namespace", namespaces.Of(space)}, {"action", action}, {"mode", mode}});
  }

  void MeasureProcess() {
    timespec used{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    cpu.Increment(absl::ToDoubleSeconds(absl::DurationFromTimespec(used)) - cpu.Value());
    double size = 0;
    double pages = 0;
    std::ifstream("/proc/self/statm") >> size >> pages;
    resident.Set(pages * getpagesize());
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  Counters& events = Counter("picket_events_total",
                             "Events of the sensor and the gateways, folded repeats included.");
  Counters& violations =
      Counter("picket_violations_total", "Matches of rules whose action is alert or stronger.");
  Counters& dropped = Counter("picket_output_dropped_total",
                              "Records that an output did not take. Their trails have them.");
  Counters& by_namespace =
      Counter("picket_namespace_violations_total", "The violations of pods, by their namespaces.");
  BoundedLabel namespaces{100};
  // A policy may have thousands of rules, and a namespace's owner can make up ever more.
  BoundedLabel rules{20'000, 256};
  Counters& unsent =
      Counter("picket_output_lost_pieces_total",
              "Files of trails that were deleted before an output had all their records.");
  Gauges& lag = Gauge("picket_output_lag_seconds",
                      "The age of the records that an output is trying to send.");
  Gauges& frozen = Gauge("picket_sandboxes_frozen", "Sandboxes that are frozen now.");
  Gauges& nri =
      Gauge("picket_nri_connected",
            "Whether the runtime asks Picket, through NRI, before it starts a container.");
  Counters& limits = Counter("picket_limits_hit_total", "Sandboxes that hit a limit.");
  Counters& ended = Counter("picket_sandboxes_ended_total", "Sandboxes that have ended.");
  prometheus::Counter& lost =
      Counter("picket_events_lost_total", "Events that trails lack, each noted in a gap record.")
          .Add({});
  Counters& lost_by_stage =
      Counter("picket_stage_events_lost_total", "The same, by where they were lost.");
  Counters& gaps =
      Counter("picket_gaps_total", "Gaps in trails, including those whose size is not known.");
  Counters& egress =
      Counter("picket_egress_total", "Connections, look-ups and requests to the outside.");
  Counters& bytes = Counter("picket_egress_bytes_total",
                            "Bytes through gateways, counted as each connection closes.");
  Counters& tokens = Counter("picket_model_tokens_total",
                             "Tokens of recorded turns. Input is all that was not cached.");
  Counters& tool_calls = Counter("picket_tool_calls_total", "Recorded tool calls.");
  BoundedLabel models{32};
  BoundedLabel tools{64};
  Counters& policy_loads =
      Counter("picket_policy_loads_total", "Readings of the policies for containers.");
  prometheus::Counter& missed = Counter("picket_containers_missed_total",
                                        "Selected containers that ended before they were found.")
                                    .Add({});
  prometheus::Counter& cpu = Counter("process_cpu_seconds_total", "The agent's CPU time.").Add({});
  prometheus::Gauge& resident =
      Gauge("process_resident_memory_bytes", "The agent's resident memory.").Add({});
  prometheus::Gauge& policy_errors =
      Gauge("picket_policy_errors",
            "1 while the policies for containers are invalid, and the last valid ones apply.")
          .Add({});
  Gauges& cluster = Gauge("picket_kubernetes_reachable",
                          "Whether the last request for this node's pods succeeded.");
  Gauges& sandboxes = Gauge("picket_sandboxes", "Sandboxes running now.");
  Gauges& containers = Gauge("picket_containers",
                             "Running containers that a policy selects, by how they are covered.");
  Gauges& sensor = Gauge(
      "picket_sensor_info",
      "The hooks in use, and whether they are an earlier agent's that this one would replace.");
  Gauges& fill = Gauge("picket_map_fill_ratio", "How full each of the sensor's maps is.");
  prometheus::Gauge* current_sensor = nullptr;
  std::vector<prometheus::Counter*> events_by_kind;
  prometheus::Counter& scrapes = Counter("exposer_scrapes_total", "Scrapes.").Add({});
  prometheus::Counter& scraped_bytes =
      Counter("exposer_transferred_bytes_total", "Bytes of scrapes.").Add({});
  prometheus::Summary& scrape_times =
      prometheus::BuildSummary()
          .Name("exposer_request_latencies")
          .Help("How long scrapes take, in microseconds.")
          .Register(*registry)
          .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  for (const absl::string_view kind : kKindNames)
    families_->events_by_kind.push_back(&families_->events.Add({{"type", std::string(kind)}}));
  for (const absl::string_view tier : kTierNames) {
    families_->sandboxes.Add({{"tier", std::string(tier)}});
    // Born at 0, or increase() would miss the first.
    families_->ended.Add({{"tier", std::string(tier)}, {"reason", "rule"}});
  }
  for (const absl::string_view stage : kStageNames) {
    families_->lost_by_stage.Add({{"stage", std::string(stage)}});
    families_->gaps.Add({{"stage", std::string(stage)}});
  }
  for (const absl::string_view coverage : kCoverageNames)
    families_->containers.Add({{"coverage", std::string(coverage)}});
  for (const char* result : {"valid", "invalid"}) families_->policy_loads.Add({{"result", result}});
  for (const pk_kind kind : {PK_CONNECT, PK_DNS, PK_HTTP}) {
    for (const char* outcome : {"allowed", "denied"})
      families_->egress.Add({{"type", NameIn(kKindNames, kind)}, {"outcome", outcome}});
  }
  SetFrozen({});
  CountBytes(0, 0);
  CountTurn({});
  for (const char* outcome : {"allowed", "denied"})
    families_->tool_calls.Add({{"tool", "other"}, {"outcome", outcome}});
}

Metrics::~Metrics() = default;

std::string Metrics::Scrape() {
  const absl::Time start = absl::Now();
  families_->MeasureProcess();
  std::string text = prometheus::TextSerializer().Serialize(families_->registry->Collect());
  families_->scrapes.Increment();
  families_->scraped_bytes.Increment(static_cast<double>(text.size()));
  families_->scrape_times.Observe(absl::ToDoubleMicroseconds(absl::Now() - start));
  return text;
}

void Metrics::CountEvent(uint8_t kind, uint64_t count) {
  families_->events_by_kind.at(kind)->Increment(static_cast<double>(count));
}

void Metrics::CountViolation(const RuleSummary& rule, const std::string& space) {
  families_->ViolationsOf(rule).Increment();
  if (!space.empty()) families_->ViolationsIn(space, rule.action, rule.mode).Increment();
}

void Metrics::ExpectViolations(const std::vector<RuleSummary>& rules) {
  constexpr size_t kMostExpected = 1000;
  for (const RuleSummary& rule : std::span(rules).first(std::min(rules.size(), kMostExpected))) {
    if (rule.action != kActionNames[PK_RECORD]) families_->ViolationsOf(rule);
  }
}

void Metrics::ExpectNamespace(const std::string& space) {
  for (const absl::string_view action : std::span(kActionNames).subspan(PK_ALERT)) {
    for (const absl::string_view mode : kModeNames)
      families_->ViolationsIn(space, std::string(action), std::string(mode));
  }
}

void Metrics::ExpectOutput(const std::string& output) {
  CountDropped(output, 0);
  families_->unsent.Add({{"output", output}});
}

void Metrics::CountUnsentPiece(const std::string& output) {
  families_->unsent.Add({{"output", output}}).Increment();
}

void Metrics::SetOutputLag(const std::string& output, absl::Duration lag) {
  families_->lag.Add({{"output", output}}).Set(absl::ToDoubleSeconds(lag));
}

void Metrics::SetFrozen(const std::map<std::string, int>& by_tier) {
  for (const absl::string_view name : kTierNames) {
    const std::string tier(name);
    families_->frozen.Add({{"tier", tier}}).Set(by_tier.contains(tier) ? by_tier.at(tier) : 0);
  }
}

void Metrics::SetNriConnected(bool connected) { families_->nri.Add({}).Set(connected ? 1 : 0); }

void Metrics::CountGap(LossStage stage, uint64_t events) {
  families_->lost.Increment(static_cast<double>(events));
  families_->lost_by_stage.Add({{"stage", NameIn(kStageNames, stage)}})
      .Increment(static_cast<double>(events));
  families_->gaps.Add({{"stage", NameIn(kStageNames, stage)}}).Increment();
}

void Metrics::CountEgress(uint8_t kind, uint8_t enforced) {
  families_->egress
      .Add({{"type", NameIn(kKindNames, kind)},
            {"outcome", enforced >= PK_DENY ? "denied" : "allowed"}})
      .Increment();
}

void Metrics::CountBytes(uint64_t sent, uint64_t received) {
  families_->bytes.Add({{"direction", "sent"}}).Increment(static_cast<double>(sent));
  families_->bytes.Add({{"direction", "received"}}).Increment(static_cast<double>(received));
}

void Metrics::CountTurn(const ModelRecord& turn) {
  const std::string model = families_->models.Of(turn.model.value_or(""));
  const int64_t total = std::max<int64_t>(turn.total_tokens, 0);
  const int64_t output = std::clamp<int64_t>(turn.output_tokens.value_or(0), 0, total);
  const int64_t cached = std::clamp<int64_t>(turn.cached_tokens.value_or(0), 0, total - output);
  for (const auto& [kind, count] :
       {std::pair("input", total - output - cached), {"cached", cached}, {"output", output}})
    families_->tokens.Add({{"model", model}, {"kind", kind}}).Increment(static_cast<double>(count));
}

void Metrics::CountToolCall(const std::string& tool, bool is_allowed) {
  families_->tool_calls
      .Add({{"tool", families_->tools.Of(tool)}, {"outcome", is_allowed ? "allowed" : "denied"}})
      .Increment();
}

void Metrics::SetSensor(const std::string& hooks, bool outdated) {
  prometheus::Gauge* now = &families_->sensor.Add(
      {{"hooks", hooks}, {"outdated", outdated ? "true" : "false"}, {"version", PICKET_VERSION}});
  if (prometheus::Gauge* before = std::exchange(families_->current_sensor, now); before != now)
    families_->sensor.Remove(before);
  now->Set(1);
}

void Metrics::SetFill(const std::string& map, uint64_t used, uint64_t capacity) {
  families_->fill.Add({{"map", map}})
      .Set(static_cast<double>(used) / static_cast<double>(capacity));
}

void Metrics::AddContainers(Coverage coverage, int count) {
  families_->containers.Add({{"coverage", NameIn(kCoverageNames, coverage)}}).Increment(count);
}

void Metrics::CountMissedContainer() { families_->missed.Increment(); }

void Metrics::CountPolicyLoad(bool valid) {
  families_->policy_loads.Add({{"result", valid ? "valid" : "invalid"}}).Increment();
  SetPolicyErrors(!valid);
}

void Metrics::SetPolicyErrors(bool has_errors) { families_->policy_errors.Set(has_errors ? 1 : 0); }

void Metrics::CountDropped(const std::string& output, uint64_t records) {
  families_->dropped.Add({{"output", output}}).Increment(static_cast<double>(records));
}

void Metrics::CountLimit(const std::string& limit) {
  families_->limits.Add({{"limit", limit}}).Increment();
}

void Metrics::CountStart(const std::string& tier) {
  families_->sandboxes.Add({{"tier", tier}}).Increment();
}

void Metrics::CountEnd(const std::string& tier, const std::string& reason) {
  families_->sandboxes.Add({{"tier", tier}}).Decrement();
  families_->ended.Add({{"tier", tier}, {"reason", reason}}).Increment();
}

void Metrics::SetClusterReachable(bool reachable) {
  families_->cluster.Add({}).Set(reachable ? 1 : 0);
}

}  // namespace picket
