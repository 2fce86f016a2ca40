#include "agent/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <exception>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "policy/model.h"

namespace picket {

struct Metrics::Families {
  using Counters = prometheus::Family<prometheus::Counter>;

  Counters& Counter(const std::string& name, const std::string& help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  Counters& events = Counter("picket_events_total",
                             "Events of the sensor and the gateways, folded repeats included.");
  Counters& violations =
      Counter("picket_violations_total", "Matches of rules whose action is alert or stronger.");
  Counters& dropped = Counter("picket_output_dropped_total",
                              "Records that an output did not take. Their trails have them.");
  Counters& limits = Counter("picket_limits_hit_total", "Sandboxes that hit a limit.");
  Counters& ended = Counter("picket_sandboxes_ended_total", "Sandboxes that have ended.");
  prometheus::Counter& lost =
      Counter("picket_events_lost_total", "Events that trails lack, each noted in a gap record.")
          .Add({});
  prometheus::Family<prometheus::Gauge>& sandboxes = prometheus::BuildGauge()
                                                         .Name("picket_sandboxes")
                                                         .Help("Sandboxes running now.")
                                                         .Register(*registry);
  std::vector<prometheus::Counter*> events_by_kind;
  std::unique_ptr<prometheus::Exposer> exposer;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  for (const absl::string_view kind : kKindNames)
    families_->events_by_kind.push_back(&families_->events.Add({{"type", std::string(kind)}}));
  families_->events_by_kind.push_back(&families_->events.Add({{"type", "close"}}));
  for (const absl::string_view tier : kTierNames)
    families_->sandboxes.Add({{"tier", std::string(tier)}});
}

Metrics::~Metrics() = default;

absl::Status Metrics::Serve(const std::string& address) {
  std::string listen = address;
  if (absl::StartsWith(address, ":")) listen = "0.0.0.0" + address;
  if (!absl::StrContains(address, ':')) listen = "127.0.0.1:" + address;
  if (absl::string_view port = address; absl::ConsumePrefix(&port, "localhost:"))
    listen = absl::StrCat("127.0.0.1:", port);
  try {
    families_->exposer = std::make_unique<prometheus::Exposer>(listen, 1);
  } catch (const std::exception&) {
    return Error("cannot serve metrics on ", address, ": the address is in use, or is not IP:PORT");
  }
  families_->exposer->RegisterCollectable(families_->registry);
  return absl::OkStatus();
}

void Metrics::StopServing() { families_->exposer.reset(); }

void Metrics::CountEvent(uint8_t kind) { families_->events_by_kind.at(kind)->Increment(); }

void Metrics::CountViolation(const std::string& rule, const std::string& action,
                             const std::string& mode) {
  families_->violations.Add({{"rule", rule}, {"action", action}, {"mode", mode}}).Increment();
}

void Metrics::CountLost(uint64_t events) { families_->lost.Increment(static_cast<double>(events)); }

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

}  // namespace picket
