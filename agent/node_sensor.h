// Loads the node's sensor, and drains its ring from the agent's main loop.
#ifndef PICKET_AGENT_NODE_SENSOR_H_
#define PICKET_AGENT_NODE_SENSOR_H_

#include <functional>
#include <memory>

#include "agent/api/config.h"
#include "base/event_loop.h"
#include "sensor/sensor.h"

namespace picket {

class NodeSensor {
 public:
  // `after_drain` follows each batch of events.
  NodeSensor(const StateFolder& state, const AgentConfig& config, EventLoop& loop,
             Sensor::Handler on_event, std::function<void()> after_drain)
      : state_(state),
        config_(config),
        loop_(loop),
        on_event_(std::move(on_event)),
        after_drain_(std::move(after_drain)) {}

  // With `inherits`, takes over the sensor of an earlier agent, if that is still loaded.
  absl::Status Start(bool inherits);
  // Each replaces the sensor, and tries only once. The first is for while no sandbox is bound, and
  // the second has `replace` move the containers over.
  void Renew();
  void RenewInPlace(const std::function<absl::Status(SensorObjects)>& replace);

  bool is_started() const { return sensor_ != nullptr; }
  // Whether it is of another build, or has other hooks than the configuration asks for.
  bool is_outdated() const { return is_outdated_; }
  Sensor& operator*() const { return *sensor_; }
  Sensor* operator->() const { return sensor_.get(); }

 private:
  absl::Status Use(absl::StatusOr<SensorObjects> objects);
  absl::Status Load();
  void WaitForEvents();
  void DrainSoon(absl::Duration delay = absl::ZeroDuration());
  void DrainWhileBusy();

  const StateFolder& state_;
  const AgentConfig& config_;
  EventLoop& loop_;
  Sensor::Handler on_event_;
  std::function<void()> after_drain_;
  std::unique_ptr<Sensor> sensor_;
  bool is_outdated_ = false;
  bool has_tried_ = false;
  bool drain_due_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_NODE_SENSOR_H_
