// A record that a gateway sent, checked, and in the form of the sensor's events.
#ifndef PICKET_AGENT_RECORDING_GATEWAY_RECORD_H_
#define PICKET_AGENT_RECORDING_GATEWAY_RECORD_H_

#include <array>
#include <variant>

#include "audit/trail/fields.h"
#include "audit/trail/model_records.h"
#include "base/json.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "gateway/messages.h"
#include "sensor/sensor.h"

namespace picket {

class GatewayRecord {
 public:
  // A gateway reads hostile bytes, so nothing it sends is believed unchecked. `rules` is how many
  // are in force, and `pieces` is the JSON text that came ahead of a record of a model's.
  static absl::StatusOr<GatewayRecord> Parse(const ActionReport& report, size_t rules,
                                             absl::string_view pieces = {});

  // The event has the process and the verdict. What was done is in fields().
  EventView event() const { return EventView(judged_.event); }
  const Fields& fields() const { return fields_; }
  uint64_t bytes_sent() const { return bytes_sent_; }
  uint64_t bytes_received() const { return bytes_received_; }
  bool is_probe() const { return is_probe_; }
  // Null unless it is that record of a model's.
  template <typename R>
  const R* As() const {
    return std::get_if<R>(&of_model_);
  }

 private:
  template <typename R>
  absl::Status ReadPieces(absl::string_view pieces);

  struct {
    pk_event event;
    std::array<uint16_t, PK_MAX_MATCHED> rules;
  } judged_{};
  Fields fields_;
  std::variant<std::monostate, ModelRecord, ToolRecord, ToolResultRecord> of_model_;
  uint64_t bytes_sent_ = 0;
  uint64_t bytes_received_ = 0;
  bool is_probe_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_GATEWAY_RECORD_H_
