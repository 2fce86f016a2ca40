#include "audit/analysis/failures.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <map>
#include <set>

#include "audit/analysis/narrate.h"
#include "audit/analysis/process_table.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/address.h"

namespace picket {
namespace {

class FailureFinder {
 public:
  explicit FailureFinder(HostView& host) : host_(host) {}

  void Add(const Record& record) {
    if (const auto* start = record.As<StartRecord>()) {
      host_.Begin(*start);
      home_ = start->home;
    }
    if (const auto* close = record.As<CloseRecord>()) OnClose(record, *close);
    if (!record.Is<ForkRecord, ExecRecord, ExitRecord, FileRecord, MissingRecord, ConnectRecord>())
      return;
    const ProcessTable::Process& process = processes_.Track(record);
    if (record.judgement().is_violation()) {
      // The denial explains this process's failure.
      denied_.insert(process.id);
    } else if (const auto* file = record.As<FileRecord>()) {
      OnFile(record, *file, process);
    } else if (const auto* missing = record.As<MissingRecord>()) {
      for (const absl::string_view path : missing->paths) {
        OnMissing(
            record, std::string(path),
            Printable(absl::StrCat("read ", path, " by ", NameOf(record.process().invoked_as))),
            process);
      }
    } else if (const auto* connect = record.As<ConnectRecord>()) {
      OnConnect(record, *connect, process);
    } else if (const auto* exit = record.As<ExitRecord>()) {
      OnExit(record, exit->status != 0 && !denied_.contains(process.id), process);
    }
  }

  std::vector<Denial> failures;

 private:
  static Denial Missing(const Record& record, const std::string& path, std::string action) {
    return {.seq = record.seq(),
            .action = std::move(action),
            .reasons = {absl::StrCat(
                "the host has ", Printable(path),
                ", and the sandbox had not; to show it: ", CommandLine({"--mount", path}))},
            .change = {{"sandbox", {{"mounts", Json::array({path})}}}}};
  }

  void OnFile(const Record& record, const FileRecord& file, const ProcessTable::Process& process) {
    const std::string path(file.path);
    if (record.judgement().errno_ == "EROFS") {
      const std::string folder = host_.WritableMountFor(path);
      if (folder.empty()) return;
      return Suspect(process, {.seq = record.seq(),
                               .action = NarrateAction(record),
                               .reasons = {"the sandbox had it read-only; to let it write: " +
                                           CommandLine({"--mount", folder + ":rw"})}});
    }
    if (record.judgement().errno_ == "ENOENT")
      OnMissing(record, path, NarrateAction(record), process);
  }

  void OnMissing(const Record& record, const std::string& path, const std::string& action,
                 const ProcessTable::Process& process) {
    if (!host_.Hides(path)) return;
    // Programs try many files of settings, and do without them.
    const bool is_routine = absl::StrContains(path, "/.") ||
                            MatchesAny(path, {"/etc/*", "/run/*", "/var/*"}) ||
                            IsWithin(home_, path);
    if (is_routine) return Suspect(process, Missing(record, path, action), true);
    told_paths_.insert(path);
    Tell(process, Missing(record, path, action));
  }

  void OnConnect(const Record& record, const ConnectRecord& connect,
                 const ProcessTable::Process& process) {
    Denial failure{.seq = record.seq(), .action = NarrateAction(record)};
    const std::string path(connect.path);
    if (!connect.exists.value_or(true) && host_.Hides(path) && !absl::StrContains(path, "nscd")) {
      failure.reasons = {"that socket is the host's, and the sandbox has none of those"};
    } else if (!connect.outside && connect.protocol == "tcp" &&
               Address::Parse(connect.ip).value_or(Address()).is_loopback()) {
      failure.reasons = {absl::StrCat(
          "localhost is the sandbox's own; to reach a server on the host's: --host-port ",
          connect.port.value_or(0))};
    } else {
      return;
    }
    Suspect(process, std::move(failure));
  }

  void OnClose(const Record& record, const CloseRecord& close) {
    const std::string error(close.error);
    Denial failure{
        .seq = record.seq(),
        .action = Printable(absl::StrCat(
            close.inbound ? "connection from the host to port " : "connection to ",
            close.inbound ? absl::StrCat(close.port.value_or(0))
                          : JoinHostAndPort(close.host_or_ip(), close.port.value_or(0))))};
    if (MatchesAny(error, {"TLS failed: *", "the proxy *", "no sandbox of that name*"})) {
      failure.reasons = {Printable(error)};
    } else if (close.inbound && absl::StrContains(error, "Connection refused")) {
      failure.reasons = {"nothing in the sandbox was listening on that port of its loopback"};
    } else {
      return;
    }
    Keep(std::move(failure));
  }

  void OnExit(const Record& record, bool failed, const ProcessTable::Process& process) {
    Suspects suspects = std::move(suspects_[process.id]);
    suspects_.erase(process.id);
    denied_.erase(process.id);
    if (!failed) return;
    // A trail has no record of a stat or a chdir, but the command names the path.
    bool named = false;
    if (const auto& command = process.image->command) {
      for (const absl::string_view word :
           absl::StrSplit(command->line(), absl::ByAnyChar(" \t\n;&|<>()\"'="))) {
        const std::string path = absl::StartsWith(word, "~/") ? absl::StrCat(home_, word.substr(1))
                                                              : AbsolutePath(word, command->cwd());
        if (!absl::StrContains(word, '/') || !host_.Hides(path)) continue;
        named = true;
        if (told_paths_.insert(path).second)
          Tell(process, Missing(record, path, "a command that names " + Printable(path)));
      }
    }
    if (suspects.last) Tell(process, *std::move(suspects.last));
    if (!named && !suspects.last && suspects.routine) Tell(process, *std::move(suspects.routine));
  }

  // Keeps a cause until the process shows whether it mattered. A later one takes its place.
  void Suspect(const ProcessTable::Process& process, Denial failure, bool is_routine = false) {
    Suspects& suspects = suspects_[process.id];
    (is_routine ? suspects.routine : suspects.last) = std::move(failure);
  }

  void Tell(const ProcessTable::Process& process, Denial failure) {
    failure.chain = CommandChain(*process.image);
    Keep(std::move(failure));
  }

  void Keep(Denial failure) {
    constexpr size_t kMostFailures = 20;
    const auto known = std::ranges::find(failures, failure.action, &Denial::action);
    failure.verdict = "failed";
    failure.count = 1;
    if (known != failures.end()) {
      known->count++;
    } else if (failures.size() < kMostFailures) {
      failures.push_back(std::move(failure));
    }
  }

  struct Suspects {
    std::optional<Denial> last;
    std::optional<Denial> routine;
  };

  HostView& host_;
  std::string home_;
  ProcessTable processes_;
  std::map<uint64_t, Suspects> suspects_;  // by process
  std::set<uint64_t> denied_;
  std::set<std::string> told_paths_;
};

}  // namespace

absl::StatusOr<std::vector<Denial>> ExplainFailures(const std::string& trail, HostView& host) {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(trail));
  FailureFinder finder(host);
  // ExplainDenials reports a trail that is not whole.
  for (Record record; reader.Next(record).value_or(false);) finder.Add(record);
  return std::move(finder.failures);
}

}  // namespace picket
