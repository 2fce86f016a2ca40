#include "agent/node_sensor.h"

#include <spdlog/spdlog.h>

#include <future>
#include <utility>

#include "sensor/hook_set.h"

namespace picket {

namespace {
// While events keep coming they are read in batches, which spares the workload a wake-up for each.
constexpr absl::Duration kBatchInterval = absl::Milliseconds(3);
constexpr size_t kBacklogEvents = 2000;
}  // namespace

absl::Status NodeSensor::Start(bool inherits) {
  if (!inherits) return Load();
  absl::StatusOr<SensorObjects> earlier = SensorObjects::Reopen(state_);
  return absl::IsNotFound(earlier.status()) ? Load() : Use(std::move(earlier));
}

void NodeSensor::Renew() {
  if (std::exchange(has_tried_, true)) return;
  if (const absl::Status loaded = Load(); !loaded.ok())
    spdlog::error("the inherited sensor stays: {}", std::string(loaded.message()));
}

void NodeSensor::RenewInPlace(const std::function<absl::Status(SensorObjects)>& replace) {
  if (std::exchange(has_tried_, true)) return;
  auto loading = std::async(std::launch::async, [this]() -> absl::StatusOr<SensorObjects> {
    ASSIGN_OR_RETURN(const HookSet hooks, ChooseHooks(config_.hooks));
    return SensorObjects::Attach(hooks, &sensor_->objects());
  });
  while (loading.wait_for(absl::ToChronoMilliseconds(kBatchInterval)) !=
         std::future_status::ready) {
    sensor_->Drain();
    after_drain_();
  }
  absl::StatusOr<SensorObjects> next = loading.get();
  const absl::Status replaced = next.ok() ? replace(*std::move(next)) : next.status();
  is_outdated_ = !replaced.ok();
  if (is_outdated_)
    return spdlog::error("the inherited sensor stays: {}", std::string(replaced.message()));
  spdlog::info("this build's sensor has replaced the inherited one");
}

absl::Status NodeSensor::Use(absl::StatusOr<SensorObjects> objects) {
  RETURN_IF_ERROR(objects.status());
  ASSIGN_OR_RETURN(std::unique_ptr<Sensor> sensor, Sensor::Create(*std::move(objects), on_event_));
  if (sensor_) loop_.Forget(sensor_->events_fd());
  sensor_ = std::move(sensor);
  const SensorObjects& used = sensor_->objects();
  is_outdated_ = !used.is_of_this_build() || config_.hooks.value_or(used.hooks()) != used.hooks();
  DrainSoon();
  return absl::OkStatus();
}

absl::Status NodeSensor::Load() {
  // The trial decides, but takes a while, and seldom differs from the last agent's.
  auto trial = std::async(std::launch::async, ChooseHooks, config_.hooks);
  const std::optional<HookSet> likely =
      config_.hooks ? std::nullopt : SensorObjects::NotedHooks(state_);
  absl::StatusOr<SensorObjects> objects =
      likely ? SensorObjects::Load(state_, *likely) : Error("no hooks are likely");
  ASSIGN_OR_RETURN(const HookSet hooks, trial.get());
  if (hooks != likely) objects = SensorObjects::Load(state_, hooks);
  return Use(std::move(objects));
}

void NodeSensor::WaitForEvents() {
  const absl::Status watching = loop_.Watch(sensor_->events_fd(), [this] {
    loop_.Forget(sensor_->events_fd());
    DrainWhileBusy();
  });
  if (!watching.ok()) DrainSoon(kBatchInterval);
}

void NodeSensor::DrainSoon(absl::Duration delay) {
  if (std::exchange(drain_due_, true)) return;
  loop_.After(delay, [this] {
    drain_due_ = false;
    DrainWhileBusy();
  });
}

void NodeSensor::DrainWhileBusy() {
  const size_t events = sensor_->Drain();
  after_drain_();
  if (events == 0) return WaitForEvents();
  DrainSoon(events > kBacklogEvents ? absl::ZeroDuration() : kBatchInterval);
}

}  // namespace picket
