#include "audit/report/report.h"

#include <optional>
#include <string>

#include "base/files.h"
#include "cli/command.h"
#include "sandbox-launcher/output_file.h"

namespace picket {

namespace {

absl::Status WriteReport(const std::string& trail, const std::string& key_source,
                         const std::string& path, const Caller& caller) {
  // The current folder may be a workspace, where a workload could have left a link.
  ASSIGN_OR_RETURN(const OutputFile file, OutputFile::Reserve(path, {CurrentFolder()}));
  if (RealPath(path) == RealPath(trail)) return Error("the report would replace its own trail");
  const absl::StatusOr<PublicKey> key =
      PublicKey::Read(key_source.empty() ? caller.state.public_key() : key_source);
  if (!key_source.empty()) RETURN_IF_ERROR(key.status());
  std::optional<Verification> verification;
  if (key.ok()) {
    ASSIGN_OR_RETURN(verification, VerifyTrail(trail, *key));
  }
  ASSIGN_OR_RETURN(const std::string page, RenderReport(trail, verification));
  ASSIGN_OR_RETURN(const Fd content, MemoryFile("picket-report", page));
  lseek(content.get(), 0, SEEK_SET);
  return file.Fill(content, caller);
}

}  // namespace

int ReportCommand(const Invocation& invocation) {
  std::string output = "report.html";
  std::string key;
  const auto trails = ParseWithTrails(
      Options("report", "Draw a trail as one HTML page, which needs no network.")
          .Value("-o,--output", output, "FILE", "Default: report.html; - is stdout")
          .Value("--key", key, "PUBLIC_KEY", "To verify it by. Default: this node's"),
      invocation);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  if (trails->size() != 1)
    return Fail(Error("a report is of one trail, not ", trails->size()), kExitMisuse);
  const absl::Status written = WriteReport(trails->at(0), key, output, invocation.caller);
  return written.ok() ? 0 : Fail(written, kExitFinding);
}

}  // namespace picket
