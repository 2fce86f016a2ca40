#include "agent/ledger.h"

#include <sys/file.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/json.h"

namespace picket {

namespace {

std::string PathOf(const StateFolder& state, const std::string& sandbox) {
  return absl::StrCat(state.running(), "/", sandbox);
}

std::string BriefOf(const StateFolder& state, const std::string& sandbox) {
  return PathOf(state, absl::StrCat(".", sandbox, ".brief"));
}

}  // namespace

absl::Status WriteLedger(const StateFolder& state, const LedgerEntry& entry) {
  const Json fields = {{"trail", entry.trail},
                       {"cgroups", entry.cgroups},
                       {"supervisor", entry.supervisor},
                       {"frozen", entry.frozen},
                       {"attached", entry.attached}};
  return ReplaceFile(PathOf(state, entry.sandbox), ToLine(fields), 0644);
}

void RemoveFromLedger(const StateFolder& state, const std::string& sandbox) {
  unlink(PathOf(state, sandbox).c_str());
  unlink(BriefOf(state, sandbox).c_str());
  unlink(PeerSocketOf(state, sandbox).c_str());
}

std::string PeerSocketOf(const StateFolder& state, const std::string& sandbox) {
  return PathOf(state, absl::StrCat(".", sandbox, ".peer"));
}

std::vector<LedgerEntry> ReadLedger(const StateFolder& state) {
  std::vector<LedgerEntry> entries;
  for (const std::string& sandbox : ListFolder(state.running())) {
    if (absl::StartsWith(sandbox, ".")) continue;
    const Json fields = Json::parse(ReadFile(PathOf(state, sandbox)).value_or(""), nullptr, false);
    LedgerEntry entry{sandbox,
                      TextOf(fields, "trail"),
                      TextsOf(fields, "cgroups"),
                      static_cast<pid_t>(NumberOf(fields, "supervisor")),
                      FieldOf(fields, "frozen") == true,
                      FieldOf(fields, "attached") == true};
    if (!entry.cgroups.empty()) entries.push_back(std::move(entry));
  }
  return entries;
}

absl::StatusOr<Fd> WriteBrief(const StateFolder& state, const std::string& sandbox,
                              const Json& brief) {
  ASSIGN_OR_RETURN(Fd file, Open(BriefOf(state, sandbox), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  RETURN_IF_ERROR(
      Check(flock(file.get(), LOCK_EX | LOCK_NB), "cannot lock the brief of ", sandbox));
  RETURN_IF_ERROR(WriteAll(file.get(), ToLine(brief)));
  return file;
}

Json ReadBrief(const StateFolder& state, const std::string& sandbox) {
  return Json::parse(ReadFile(BriefOf(state, sandbox), 64 << 20).value_or(""), nullptr, false);
}

bool IsSupervised(const StateFolder& state, const std::string& sandbox) {
  const absl::StatusOr<Fd> file = Open(BriefOf(state, sandbox), O_RDONLY);
  return file.ok() && flock(file->get(), LOCK_SH | LOCK_NB) != 0;
}

}  // namespace picket
