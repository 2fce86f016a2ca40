// A frame from a guest, checked. Nothing in a report can be out of range.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_REPORT_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_REPORT_H_

#include <cstdint>
#include <vector>

#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/tiers/microvm/frames.h"
#include "sensor/owned_event.h"

namespace picket {

// How many of each the run's policy has.
struct ReportBounds {
  size_t own_rules = 0;
  size_t rules_in_force = 0;
  size_t marks = 0;
};

// A command has a stream for the descriptor at each position, and one for its terminal.
using StreamId = uint64_t;
inline constexpr size_t kTerminalPosition = kMostWorkloadFds;

constexpr StreamId StreamOf(int32_t command, size_t position) {
  return static_cast<StreamId>(command) * (kTerminalPosition + 1) + position;
}

constexpr bool IsOfMainCommand(StreamId stream) { return stream <= kTerminalPosition; }

struct GuestReport {
  static absl::StatusOr<GuestReport> Parse(Frame type, absl::string_view body,
                                           const ReportBounds& bounds);

  uint64_t number = 0;
  StreamId stream = 0;
  absl::string_view bytes;
  std::vector<OwnedEvent> events;
  pk_ticket ticket{};
  InitMessage init;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_REPORT_H_
