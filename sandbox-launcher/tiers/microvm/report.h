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

// Each stream below the terminal's is that of the workload's descriptor at the same position.
enum StreamId : uint8_t { kStdinStream, kTerminalStream = kMostWorkloadFds, kStreams };

struct GuestReport {
  static absl::StatusOr<GuestReport> Parse(Frame type, absl::string_view body,
                                           const ReportBounds& bounds);

  uint64_t number = 0;
  uint8_t stream = 0;
  absl::string_view bytes;
  std::vector<OwnedEvent> events;
  pk_ticket ticket{};
  InitMessage init;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_REPORT_H_
