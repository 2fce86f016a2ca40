#include "audit/learn.h"

#include <string>

#include "base/text.h"
#include "cli/command.h"
#include "policy/yaml_writer.h"

namespace picket {

int LearnCommand(const Invocation& invocation) {
  Options options("learn", "Print a policy that lets these runs pass, and little else.");
  const auto trails = ParseWithTrails(options, invocation);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  Learner learner;
  for (const std::string& trail : *trails) {
    if (const absl::Status added = learner.AddTrail(trail); !added.ok())
      return Fail(added, kExitFinding);
  }
  Print(absl::StrCat("# Drafted from ", Counted(trails->size(), "run"),
                     ". Read it before you rely on it.\n", ToYaml(learner.Draft())));
  for (const std::string& risky : learner.left_out()) {
    Print(absl::StrCat("# Left out: ", risky, "\n"));
    Fail(Error("left out: ", risky), 0);
  }
  return 0;
}

}  // namespace picket
