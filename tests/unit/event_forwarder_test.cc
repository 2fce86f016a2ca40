// Events on their way from a supervisor to the agent.

#include <gmock/gmock.h>

#include "base/files.h"
#include "control/userspace_evaluator.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

TEST(UserspaceEvaluator, EventsThatTheAgentRefusesAreCountedEvenIfItRefusesTheirGapToo) {
  std::vector<Fd> maps;
  for (const char* name : {"sandboxes", "doorbell"})
    maps.push_back(Must(MemoryFile(name, std::string(sizeof(pk_sandbox) + 8192, '\0'))));
  const SandboxStateMap kernel = Must(SandboxStateMap::Create(std::move(maps), 0));
  const Policy policy = Must(PolicyFrom("rules: []"));
  bool refuses = true;
  std::vector<int64_t> gaps;
  const auto tell = [&](const Json& note) {
    if (refuses) return Error("no");
    if (note.contains("lost")) gaps.push_back(NumberOf(note, "lost"));
    return absl::OkStatus();
  };
  const auto docket =
      Must(UserspaceEvaluator::Create(policy, {"/work", "/home/user"}, tell, kernel));
  for (int i = 0; i < 3; ++i) docket->Record({});
  docket->AddGap(4, "the runtime dropped some");
  docket->Flush();
  refuses = false;
  docket->Flush();
  EXPECT_THAT(gaps, ::testing::ElementsAre(7));
}

}  // namespace
}  // namespace picket
