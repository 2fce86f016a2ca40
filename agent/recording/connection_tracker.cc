#include "agent/recording/connection_tracker.h"

#include <string>
#include <utility>

namespace picket {

void ConnectionTracker::OnConnect(const EventView& event, const Fields& process,
                                  absl::Duration mono) {
  Connection& connection = FindOrAdd(event->number, mono);
  connection.process = process;
  if (event->outcome == PK_HAPPENED)
    connection.opened = {event->number, std::string(event.Text(event->host)), event->port,
                         event->pid};
  if (connection.close) Remove(event->number, mono);
}

void ConnectionTracker::OnClose(uint32_t number, Fields record, bool expects_connect,
                                absl::Duration mono) {
  const bool waits = expects_connect && ProcessOf(number) == nullptr;
  FindOrAdd(number, mono).close = std::move(record);
  if (!waits) Remove(number, mono);
}

void ConnectionTracker::Finish(absl::Duration mono) {
  while (!connections_.empty()) Remove(connections_.begin()->first, mono);
}

void ConnectionTracker::Restore(const Record& record) {
  if (const auto* close = record.As<CloseRecord>())
    connections_.erase(close->connection.value_or(0));
  if (const auto* connect = record.As<ConnectRecord>();
      connect != nullptr && connect->connection.value_or(0) != 0 && !connect->inbound)
    connections_[*connect->connection].process =
        Fields().Add(ProcessFields::kName, record.exact().process);
}

const Fields* ConnectionTracker::ProcessOf(uint32_t number) const {
  const auto known = connections_.find(number);
  if (known == connections_.end()) return nullptr;
  const std::optional<Fields>& process = known->second.process;
  return process ? &*process : nullptr;
}

std::vector<SnapshotConnection> ConnectionTracker::Open() const {
  std::vector<SnapshotConnection> open;
  for (const auto& [number, connection] : connections_) {
    if (connection.opened) open.push_back(*connection.opened);
  }
  return open;
}

ConnectionTracker::Connection& ConnectionTracker::FindOrAdd(uint32_t number, absl::Duration mono) {
  // This is twice what a gateway keeps open. Only lost events, or a gateway's death, can reach it.
  constexpr size_t kMaxConnections = 8192;
  if (connections_.size() >= kMaxConnections) Remove(connections_.begin()->first, mono);
  return connections_[number];
}

void ConnectionTracker::Remove(uint32_t number, absl::Duration mono) {
  const Connection connection = std::move(connections_.extract(number).mapped());
  if (connection.close) trail_.AddRendered(CloseRecord::kType, mono, *connection.close);
}

}  // namespace picket
