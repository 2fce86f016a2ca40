// Pairs the sensor's `connect` with the gateway's `close`, so that both records name the same
// process and come in that order. Either may arrive first, since a blocking connect is reported
// only when it returns.
#ifndef PICKET_AGENT_RECORDING_CONNECTION_TRACKER_H_
#define PICKET_AGENT_RECORDING_CONNECTION_TRACKER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "audit/trail/record.h"
#include "audit/trail/trail_writer.h"
#include "sensor/sensor.h"

namespace picket {

class ConnectionTracker {
 public:
  explicit ConnectionTracker(TrailWriter& trail) : trail_(trail) {}

  // Call it after the event's record is written. `process` is that record's `process` field.
  void OnConnect(const EventView& event, const Fields& process, absl::Duration mono);
  // Writes the `close` record now or, if a `connect` is still to come, after that.
  void OnClose(uint32_t number, Fields record, bool expects_connect, absl::Duration mono);
  // Writes every `close` record that still waits.
  void Finish(absl::Duration mono);
  // Learns from a record that an earlier agent wrote.
  void Restore(const Record& record);

  // The `process` field as it was when the connection was made, or null.
  const Fields* ProcessOf(uint32_t number) const;
  std::vector<SnapshotConnection> Open() const;

 private:
  struct Connection {
    std::optional<Fields> process;
    std::optional<Fields> close;
    std::optional<SnapshotConnection> opened;
  };

  Connection& FindOrAdd(uint32_t number, absl::Duration mono);
  // Forgets the connection, and writes its `close` record if that has arrived.
  void Remove(uint32_t number, absl::Duration mono);

  TrailWriter& trail_;
  std::map<uint32_t, Connection> connections_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_CONNECTION_TRACKER_H_
