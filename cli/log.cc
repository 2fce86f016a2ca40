#include <algorithm>
#include <cstdio>

#include "absl/time/clock.h"
#include "agent/ledger.h"
#include "audit/narrate.h"
#include "audit/trail_reader.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"

namespace picket {

namespace {

struct Flags {
  std::string trail;
  bool follow = false;
  bool json = false;
  bool violations = false;
};

void Show(const Record& record, const Flags& flags) {
  const absl::string_view verdict = record.Text("/verdict");
  if (flags.violations && (verdict.empty() || verdict == "allow") && record.Text("/type") != "gap")
    return;
  Print(flags.json ? record.line() : NarrateRecord(record));
  Print("\n");
}

bool IsBeingWritten(const StateFolder& state, const std::string& trail) {
  const std::vector<LedgerEntry> running = ReadLedger(state);
  return std::any_of(running.begin(), running.end(), [&trail](const LedgerEntry& entry) {
    return RealPath(entry.trail) == RealPath(trail);
  });
}

absl::Status ShowTrail(const StateFolder& state, const std::string& trail, const Flags& flags) {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(trail));
  Record record;
  bool ended = false;
  bool live = true;
  while (true) {
    ASSIGN_OR_RETURN(const bool found, reader.Next(record));
    if (found) {
      Show(record, flags);
      ended = record.Text("/type") == "end";
      continue;
    }
    if (ended || !flags.follow || !live) break;
    std::fflush(stdout);
    live = IsBeingWritten(state, trail);
    if (live) absl::SleepFor(absl::Milliseconds(50));
  }
  if (reader.ReadUnterminated(record)) {
    Show(record, flags);
    ended = record.Text("/type") == "end";
  } else if (reader.line_number() == 0) {
    return Error(trail, " holds no record");
  }
  if (!ended && !IsBeingWritten(state, trail)) {
    Fail(Error("warning: ", trail, " is cut short after line ", reader.line_number(),
               ": it has no end record"),
         0);
  }
  return absl::OkStatus();
}

}  // namespace

int LogCommand(const Invocation& invocation) {
  Flags flags;
  const absl::Status parsed =
      Options("log", "Read a trail.")
          .Flag("-f,--follow", flags.follow, "Keep reading until the run ends")
          .Flag("--json", flags.json, "The records as they are stored")
          .Flag("--violations", flags.violations, "Only violations and gaps")
          .Argument("TRAIL", flags.trail, "A file, a folder, a sandbox's ID, or last")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  const absl::StatusOr<std::vector<std::string>> trails =
      invocation.caller.state.FindTrails(flags.trail);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  int status = 0;
  for (const std::string& trail : *trails) {
    if (const absl::Status shown = ShowTrail(invocation.caller.state, trail, flags); !shown.ok())
      status = Fail(shown, kExitFinding);
  }
  return status;
}

}  // namespace picket
