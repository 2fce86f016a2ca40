#include "audit/report/report.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/pieces.h"
#include "base/files.h"
#include "cli/command.h"
#include "cli/trail_warnings.h"
#include "sandbox-launcher/output_file.h"

namespace picket {

namespace {

// Returns the verification of the first piece that was altered, or else of the first that is not
// whole, or else one for all pieces. `damage` gets the error of a piece that could not all be read.
absl::StatusOr<RunVerification> VerifyRun(const StateFolder& state,
                                          const std::vector<std::string>& pieces,
                                          const TrustedKeys* keys, absl::Status& damage) {
  RunVerification found{.result = {.state = TrailState::kWhole}};
  Verification& run = found.result;
  for (const std::string& piece : pieces) {
    ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(piece));
    TrailCheck check(keys);
    damage.Update(check.ForEach(reader, [](const Record&) { return absl::OkStatus(); }));
    if (!damage.ok() && check.result().records == 0) return damage;
    const std::string flaw = WarnAboutTrail(state, piece, check.result());
    const bool is_first_altered =
        !check.result().IsIntact() && (run.IsIntact() || run.state == TrailState::kPartial);
    if (run.state != TrailState::kWhole && !is_first_altered) continue;
    const int64_t records = run.records + check.result().records;
    found = {check.result(), piece};
    run.records = records;
    if (run.state != TrailState::kWhole) continue;
    run.detail = flaw.empty() ? Counted(records, "record") + ", finished and signed" : flaw;
    if (!flaw.empty()) run.state = TrailState::kPartial;
  }
  return found;
}

absl::Status WriteReport(const std::vector<std::string>& pieces,
                         const std::vector<std::string>& key_sources, const std::string& path,
                         const Caller& caller) {
  // The current folder may be a workspace, where a workload could have left a link.
  ASSIGN_OR_RETURN(const OutputFile file, OutputFile::Reserve(path, {CurrentFolder()}));
  for (const std::string& piece : pieces) {
    if (RealPath(path) == RealPath(piece)) return Error("the report would replace its own trail");
  }
  const absl::StatusOr<TrustedKeys> keys = TrustedKeys::Read(key_sources, caller.state);
  if (!key_sources.empty()) RETURN_IF_ERROR(keys.status());
  absl::Status damage;
  ASSIGN_OR_RETURN(std::optional<RunVerification> verification,
                   VerifyRun(caller.state, pieces, keys.ok() ? &*keys : nullptr, damage));
  if (!keys.ok() && verification->result.state == TrailState::kWhole) verification.reset();
  ASSIGN_OR_RETURN(const std::string page, RenderReport(pieces, verification));
  ASSIGN_OR_RETURN(const Fd content, MemoryFile("picket-report", page));
  lseek(content.get(), 0, SEEK_SET);
  RETURN_IF_ERROR(file.Fill(content, caller));
  return damage;
}

}  // namespace

int ReportCommand(const Invocation& invocation) {
  std::string output = "report.html";
  std::vector<std::string> keys;
  const auto trails =
      ParseWithTrails(Options("report", "Draw a trail as one HTML page, which needs no network.")
                          .Value("-o,--output", output, "FILE", "Default: report.html; - is stdout")
                          .Repeated("--key", keys, "PUBLIC_KEY", kKeyHelp),
                      invocation);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  if (std::ranges::any_of(*trails, [&trails](const std::string& trail) {
        return PathOfPiece(trail, 0) != PathOfPiece(trails->at(0), 0);
      }))
    return Fail(Error("a report is of one trail, not ", trails->size()), kExitMisuse);
  const absl::Status written = WriteReport(*trails, keys, output, invocation.caller);
  return written.ok() ? 0 : Fail(written, kExitFinding);
}

}  // namespace picket
