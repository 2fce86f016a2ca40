// What the commands that read a trail say when it is not all that was recorded.
#ifndef PICKET_CLI_TRAIL_WARNINGS_H_
#define PICKET_CLI_TRAIL_WARNINGS_H_

#include <string>

#include "audit/trail/absent_pieces.h"
#include "audit/trail/verify.h"
#include "base/text.h"
#include "cli/collected_trails.h"
#include "cli/command.h"

namespace picket {

// A stream may begin in the middle of a run, or hold only its violations.
inline bool IsExcerpt(const std::string& trail, const Verification& found) {
  return IsCollected(trail) && found.state == TrailState::kRemoved && found.records == 0;
}
inline constexpr const char* kExcerptDetail =
    "the stream lacks its first record, so nothing proves the rest";

// Warns on stderr. Returns what is wrong with the trail, safe to print, or nothing.
inline std::string WarnAboutTrail(const StateFolder& state, const std::string& trail,
                                  const Verification& found) {
  std::string flaw;
  if (IsExcerpt(trail, found)) {
    flaw = absl::StrCat("is an excerpt: ", kExcerptDetail);
  } else if (found.IsIntact() && found.redacted > 0) {
    flaw = absl::StrCat("has ", Counted(found.redacted, "redacted record"),
                        ", whose content is not proved");
  } else if (found.state == TrailState::kUnseen) {
    flaw = "lacks the start of its command, so the sensor did not watch that run";
  } else if (found.state == TrailState::kCut && !IsBeingWritten(state, trail)) {
    flaw = absl::StrCat("is cut short after line ", found.records, ": it has no end record");
  } else if (!found.IsIntact()) {
    flaw = absl::StrCat("has a broken chain, and cannot be trusted: ", found.detail,
                        "; see picket verify");
  }
  if (const AbsentPieces absent = FindAbsentPieces(state, trail, found); !absent.empty())
    absl::StrAppend(&flaw, flaw.empty() ? "" : "; it ",
                    "is not the whole run: ", absent.Describe());
  if (flaw.empty()) return flaw;
  flaw = absl::StrCat(Printable(ShownNameOf(trail)), " ", flaw);
  Fail(Error("warning: ", flaw), 0);
  return flaw;
}

}  // namespace picket

#endif  // PICKET_CLI_TRAIL_WARNINGS_H_
