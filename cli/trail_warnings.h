// What the commands that read a trail say when it is not all that was recorded.
#ifndef PICKET_CLI_TRAIL_WARNINGS_H_
#define PICKET_CLI_TRAIL_WARNINGS_H_

#include <string>

#include "audit/trail/absent_pieces.h"
#include "audit/trail/verify.h"
#include "base/text.h"
#include "cli/command.h"

namespace picket {

// Warns on stderr. Returns what is wrong with the trail, safe to print, or nothing.
inline std::string WarnAboutTrail(const StateFolder& state, const std::string& trail,
                                  const Verification& found) {
  std::string flaw;
  if (found.state == TrailState::kUnseen) {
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
  flaw = absl::StrCat(Printable(trail), " ", flaw);
  Fail(Error("warning: ", flaw), 0);
  return flaw;
}

}  // namespace picket

#endif  // PICKET_CLI_TRAIL_WARNINGS_H_
