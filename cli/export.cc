#include <string>

#include "audit/analysis/ocsf.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/trail_warnings.h"

namespace picket {

int ExportCommand(const Invocation& invocation) {
  std::string format = "ocsf";
  const auto trails =
      ParseWithTrails(Options("export", "Print trails for a SIEM, one event a line.")
                          .Value("--format", format, "FORMAT", "ocsf, the only one"),
                      invocation);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  if (format != "ocsf")
    return Fail(Error("--format: unknown format ", Quoted(format), "; there is ocsf"), kExitMisuse);
  int status = 0;
  for (const std::string& trail : *trails) {
    absl::StatusOr<TrailReader> reader = TrailReader::OpenStored(trail);
    OcsfConverter converter;
    const auto print = [&converter](const Record& record) {
      Print(ToLine(converter.Convert(record)) + "\n");
      return absl::OkStatus();
    };
    TrailCheck check;
    if (const absl::Status read = reader.ok() ? check.ForEach(*reader, print) : reader.status();
        !read.ok()) {
      status = Fail(read, kExitFinding);
    } else {
      WarnAboutTrail(invocation.caller.state, trail, check.result());
    }
  }
  return status;
}

}  // namespace picket
