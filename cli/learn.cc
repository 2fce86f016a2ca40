#include "audit/analysis/learn.h"

#include <set>
#include <string>

#include "audit/trail/pieces.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/trail_warnings.h"
#include "policy/parse/yaml_writer.h"

namespace picket {

int LearnCommand(const Invocation& invocation) {
  Options options("learn", "Print a policy that lets these runs pass, and little else.");
  const auto trails = ParseWithTrails(options, invocation);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  Learner learner;
  std::set<std::string> runs;
  std::string warnings;
  for (const std::string& trail : *trails) {
    TrailCheck check;
    if (const absl::Status added = learner.AddTrail(trail, check); !added.ok())
      return Fail(added, kExitFinding);
    runs.insert(PathOfPiece(trail, 0));
    if (const std::string flaw = WarnAboutTrail(invocation.caller.state, trail, check.result());
        !flaw.empty())
      absl::StrAppend(&warnings, "# Warning: ", flaw, "\n");
  }
  const std::string draft = ToYaml(learner.Draft());
  Print(absl::StrCat("# Drafted from ", Counted(runs.size(), "run"),
                     ". Read it before you rely on it.\n", warnings, draft));
  const absl::StatusOr<Learner::Omissions> omissions = learner.FindOmissions(draft);
  if (!omissions.ok())
    return Fail(Error("cannot tell whether the draft allows what the runs were alerted for: ",
                      omissions.status().message()),
                kExitFinding);
  for (const std::string& risky : omissions->left_out) {
    Print(absl::StrCat("# Left out: ", risky, "\n"));
    Fail(Error("left out: ", risky), 0);
  }
  for (const std::string& risky : omissions->still_allowed) {
    Print(absl::StrCat("# Still allowed: ", risky, "\n"));
    Fail(Error("warning: the draft still allows: ", risky), 0);
  }
  return 0;
}

}  // namespace picket
