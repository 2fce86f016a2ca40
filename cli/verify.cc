#include "audit/trail/verify.h"

#include <algorithm>
#include <string>

#include "audit/trail/absent_pieces.h"
#include "audit/trail/pieces.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/trail_warnings.h"

namespace picket {

int VerifyCommand(const Invocation& invocation) {
  std::vector<std::string> sources;
  bool json = false;
  const auto trails = ParseWithTrails(
      Options("verify",
              "Check each trail's chain and signatures. Exits with 1 unless all are whole.")
          .Repeated("--key", sources, "PUBLIC_KEY", kKeyHelp)
          .Flag("--json", json, "One JSON object for each trail"),
      invocation);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  const absl::StatusOr<TrustedKeys> keys = TrustedKeys::Read(sources, invocation.caller.state);
  if (!keys.ok())
    return Fail(Error(keys.status().message(), "; name the node's public key with --key"),
                kExitMisuse);
  int status = 0;
  Verification before;
  for (const std::string& trail : *trails) {
    absl::StatusOr<Verification> found = VerifyTrail(trail, *keys);
    if (!found.ok()) {
      status = Fail(found.status(), kExitFinding);
      continue;
    }
    const AbsentPieces absent = FindAbsentPieces(invocation.caller.state, trail, *found, &*keys);
    if (found->IsIntact() && before.next == WrittenNameOf(trail) && before.IsIntact() &&
        std::ranges::count(before.last_hashes, found->previous_hash) == 0) {
      found->state = TrailState::kReplaced;
      found->detail = "it is not the piece that followed the one before it";
    }
    before = *found;
    if (IsExcerpt(trail, *found))
      *found = {.state = TrailState::kPartial, .detail = kExcerptDetail};
    if (found->IsIntact() && !absent.missing.empty()) found->state = TrailState::kMissingPiece;
    if (!absent.empty()) absl::StrAppend(&found->detail, "; ", absent.Describe());
    if (found->state == TrailState::kCut && IsBeingWritten(invocation.caller.state, trail))
      found->state = TrailState::kRunning;
    if (found->state != TrailState::kWhole) status = kExitFinding;
    Json row = {{"trail", ShownNameOf(trail)},
                {"ok", found->state == TrailState::kWhole},
                {"state", StateName(found->state)},
                {"detail", found->detail},
                {"records", found->records},
                {"signed", found->signed_records},
                {"gaps", found->gaps},
                {"lost", found->lost}};
    for (const Deletion& deletion : absent.deleted) row["deleted"].push_back(deletion.trail);
    if (!absent.missing.empty()) row["missing"] = absent.missing;
    if (!found->key.empty()) row["key"] = found->key;
    if (found->redacted > 0) row["redacted"] = found->redacted;
    if (found->seq) row["seq"] = *found->seq;
    if (found->line > 0) row["line"] = found->line;
    const std::string gaps =
        found->gaps == 0 ? ""
                         : absl::StrCat("; ", Counted(found->gaps, "gap"), ", with at least ",
                                        Counted(found->lost, "event"), " lost");
    Print((json ? ToLine(row)
                : absl::StrCat(Printable(ShownNameOf(trail)), ": ", StateName(found->state), ": ",
                               found->detail, gaps)) +
          "\n");
  }
  return status;
}

}  // namespace picket
