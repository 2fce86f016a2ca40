#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "audit/analysis/call_tracker.h"
#include "audit/analysis/filter.h"
#include "audit/analysis/narrate.h"
#include "audit/analysis/process_tree.h"
#include "audit/trail/pieces.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/trail_warnings.h"

namespace picket {

namespace {

struct LogFlags {
  std::vector<std::string> trails;
  RecordFilter filter;
  bool all = false;
  bool follow = false;
  bool json = false;
  bool tree = false;
  bool unexplained = false;
  std::string tool_call;

  bool follows_calls() const { return unexplained || !tool_call.empty(); }
};

class TrailPrinter {
 public:
  // With a `heading`, it comes before the first line.
  TrailPrinter(const LogFlags& flags, std::string heading)
      : flags_(flags), heading_(std::move(heading)) {}

  void Add(const Record& record) {
    ended = record.Is<EndRecord>();
    const int node = flags_.tree ? tree_.Add(record) : -1;
    const CallTracker::Attribution attribution =
        flags_.tree || flags_.follows_calls() ? calls_.Add(record) : CallTracker::Attribution();
    if (node >= 0) Annotate(node, record, attribution);
    if (!flags_.filter.Matches(record) || (flags_.unexplained && !attribution.is_unexplained) ||
        (!flags_.tool_call.empty() &&
         (attribution.call < 0 || calls_.calls()[attribution.call].id != flags_.tool_call)))
      return;
    shown_.resize(tree_.nodes().size());
    if (node >= 0) shown_[node] = true;
    if (flags_.tree) return;
    const std::string late = flags_.unexplained && attribution.call >= 0
                                 ? "  # after the result of " + calls_.Describe(attribution.call)
                                 : "";
    PrintLine(flags_.json ? record.line() : NarrateRecord(record) + late);
    const auto* snapshot = record.As<SnapshotRecord>();
    if (flags_.json || snapshot == nullptr) return;
    for (const std::string& line : NarrateSnapshot(*snapshot))
      PrintLine(std::string(33, ' ') + line);
  }

  void Finish() {
    tree_.Draw(shown_, [this](const std::string& line) { PrintLine(line); });
  }

  bool lacks_calls() const { return flags_.follows_calls() && !calls_.has_calls(); }

  bool ended = false;

 private:
  void Annotate(int node, const Record& record, CallTracker::Attribution attribution) {
    const auto* exec = record.As<ExecRecord>();
    if (exec == nullptr || exec->tool_link == ToolLink::kAncestor) return;
    if (attribution.call >= 0) tree_.Annotate(node, "for " + calls_.Describe(attribution.call));
    if (attribution.is_unexplained) tree_.Annotate(node, "no tool call");
  }

  void PrintLine(const std::string& line) {
    Print(absl::StrCat(std::exchange(heading_, ""), line, "\n"));
  }

  const LogFlags& flags_;
  std::string heading_;
  ProcessTree tree_;
  CallTracker calls_;
  std::vector<bool> shown_;
};

// Returns the name of the piece that continues it, if one does.
absl::StatusOr<std::string> ShowTrail(const StateFolder& state, const std::string& trail,
                                      const LogFlags& flags, bool is_one_of_many) {
  bool live = flags.follow && IsBeingWritten(state, trail);
  ASSIGN_OR_RETURN(TrailReader reader,
                   live ? TrailReader::Open(trail) : TrailReader::OpenStored(trail));
  TrailPrinter printer(flags, is_one_of_many && !flags.json
                                  ? absl::StrCat("== ", Printable(NameOf(trail)), "\n")
                                  : "");
  TrailCheck check;
  // A piece gets its end just after the next has taken its place.
  bool may_be_ending = true;
  for (Record record; live && !printer.ended;) {
    ASSIGN_OR_RETURN(const bool found, reader.Next(record));
    if (found) {
      check.Add(record, reader.line_number());
      printer.Add(record);
      continue;
    }
    std::fflush(stdout);
    absl::SleepFor(absl::Milliseconds(50));
    live = IsBeingWritten(state, trail) || std::exchange(may_be_ending, false);
  }
  RETURN_IF_ERROR(check.ForEach(reader, [&printer](const Record& record) {
    printer.Add(record);
    return absl::OkStatus();
  }));
  printer.Finish();
  if (printer.lacks_calls())
    return Error(trail,
                 " does not have the run's tool calls; to record them, set trail: {model: calls}");
  WarnAboutTrail(state, trail, check.result());
  return check.result().next;
}

// Each entry may be a list with commas.
absl::Status CheckChoices(const char* flag, std::vector<std::string>& entries,
                          const std::vector<absl::string_view>& choices) {
  entries = absl::StrSplit(absl::StrJoin(entries, ","), ',', absl::SkipEmpty());
  for (const std::string& entry : entries) {
    if (std::ranges::count(choices, entry) == 0)
      return Error(flag, ": unknown value ", Quoted(entry), Suggest(entry, choices));
  }
  return absl::OkStatus();
}

absl::Status ParseLogFlags(const Invocation& invocation, LogFlags& flags) {
  RecordFilter& filter = flags.filter;
  std::string since;
  std::string until;
  RETURN_IF_ERROR(
      Options("log",
              "Read trails. A record must meet each kind of filter, by any one of its values.")
          .Flag("-a,--all", flags.all, "Every trail that you may read")
          .Flag("-f,--follow", flags.follow, "Keep reading until the run ends")
          .Flag("--json", flags.json, "The records as they are stored")
          .Flag("--tree", flags.tree, "The processes that have such records, and their ancestors")
          .Flag("--violations", filter.only_violations, "Only violations and gaps")
          .Flag("--unexplained", flags.unexplained, "Only effects that no tool call explains")
          .Value("--tool-call", flags.tool_call, "ID", "Only this tool call, and what came of it")
          .Repeated("--type", filter.types, "TYPE", "Such as exec, file or connect")
          .Repeated("--verdict", filter.verdicts, "VERDICT", "allow, alert, deny, freeze or kill")
          .Repeated("--rule", filter.rules, "GLOB", "A rule's ID")
          .Repeated("--process", filter.processes, "GLOB",
                    "A PID, a process's ID, or a program's name or path")
          .Repeated("--host", filter.hosts, "GLOB", "A name or an address")
          .Repeated("--path", filter.paths, "GLOB",
                    "A path, a folder above it, or its last component")
          .Value("--since", since, "TIME", "A time, or a duration ago")
          .Value("--until", until, "TIME", "The same")
          .Arguments("TRAIL", flags.trails, kTrailHelp, false)
          .Parse(invocation));
  if (flags.all != flags.trails.empty())
    return Error("name a TRAIL, such as last, or else pass --all; see picket log --help");
  if (flags.tree && flags.json) return Error("--tree is for people, and has no --json");
  RETURN_IF_ERROR(
      CheckChoices("--type", filter.types, {kRecordTypes.begin() + 1, kRecordTypes.end()}));
  RETURN_IF_ERROR(
      CheckChoices("--verdict", filter.verdicts, {"allow", "alert", "deny", "freeze", "kill"}));
  for (std::string& path : filter.paths) {
    if (absl::StrContains(path, '/') && path[0] != '*') path = AbsolutePath(path, CurrentFolder());
  }
  ASSIGN_OR_RETURN(filter.since, since.empty() ? filter.since : ParseMoment("--since", since));
  ASSIGN_OR_RETURN(filter.until, until.empty() ? filter.until : ParseMoment("--until", until));
  ASSIGN_OR_RETURN(flags.trails, flags.all ? invocation.caller.state.ReadableTrails()
                                           : FindTrails(invocation, flags.trails));
  return absl::OkStatus();
}

}  // namespace

int LogCommand(const Invocation& invocation) {
  LogFlags flags;
  if (const absl::Status parsed = ParseLogFlags(invocation, flags); !parsed.ok())
    return Fail(parsed, kExitMisuse);
  int status = 0;
  for (size_t i = 0; i < flags.trails.size(); ++i) {
    const std::string trail = flags.trails[i];
    const absl::StatusOr<std::string> next =
        ShowTrail(invocation.caller.state, trail, flags, flags.trails.size() > 1);
    if (!next.ok()) status = Fail(next.status(), kExitFinding);
    if (!flags.follow || next.value_or("").empty() || i + 1 < flags.trails.size()) continue;
    const std::vector<std::string> pieces = PiecesOf(trail);
    const auto later = std::ranges::find_if(pieces, [&trail](const std::string& piece) {
      return PieceNumberOf(piece) > PieceNumberOf(trail);
    });
    if (later != pieces.end()) flags.trails.push_back(*later);
  }
  return status;
}

}  // namespace picket
