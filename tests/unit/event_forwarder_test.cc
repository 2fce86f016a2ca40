#include "control/event_forwarder.h"

#include <gmock/gmock.h>

namespace picket {
namespace {

TEST(EventForwarder, EventsThatTheAgentRefusesAreCountedEvenIfItRefusesTheirGapToo) {
  bool refuses = true;
  std::vector<uint64_t> gaps;
  EventForwarder forwarder([&](const ForwardedEvents& batch) {
    if (refuses) return Error("no");
    if (batch.lost) gaps.push_back(*batch.lost);
    return absl::OkStatus();
  });
  for (int i = 0; i < 3; ++i) forwarder.Add({});
  forwarder.AddGap(4, "the runtime dropped some");
  forwarder.Flush();
  refuses = false;
  forwarder.Flush();
  EXPECT_THAT(gaps, ::testing::ElementsAre(7));
}

}  // namespace
}  // namespace picket
