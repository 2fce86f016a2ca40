// Where an output's records go.
#ifndef PICKET_AGENT_OUTPUTS_SINK_H_
#define PICKET_AGENT_OUTPUTS_SINK_H_

#include <absl/time/time.h>

#include <functional>
#include <span>
#include <string>

#include "agent/api/output_config.h"

namespace picket {

struct OutgoingRecord {
  std::string text;  // one line of JSON
  absl::Time time;
  std::string sandbox;
  std::string type;
  std::string severity;  // only a violation has one
};

struct Delivery {
  absl::Status status;  // after a failure the same records are sent again, unless `refused`
  size_t refused = 0;   // how many the receiver will never take
  absl::Duration retry_after;
};

struct Sink {
  // Waits for the receiver.
  std::function<Delivery(std::span<const OutgoingRecord>)> send;
  size_t most_records = 1;
  absl::Duration interval = absl::Milliseconds(20);  // for records to gather in
};

// `host` is the node's name.
Sink SyslogSink(const OutputConfig& config, const std::string& host);
Sink WebhookSink(const OutputConfig& config);
Sink OtlpSink(const OutputConfig& config, const std::string& host);

}  // namespace picket

#endif  // PICKET_AGENT_OUTPUTS_SINK_H_
