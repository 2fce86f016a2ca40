#include "agent/api/sandbox_registry.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/json.h"

namespace picket {

namespace {

std::string PathOf(const StateFolder& state, const std::string& sandbox) {
  return absl::StrCat(state.running(), "/", sandbox);
}

std::string SpecFileOf(const StateFolder& state, const std::string& sandbox) {
  return PathOf(state, absl::StrCat(".", sandbox, ".brief"));
}

}  // namespace

std::string RegistryFileOf(const StateFolder& state, const std::string& sandbox) {
  return PathOf(state, sandbox);
}

absl::Status ReplaceEvenIfFull(const std::string& path, std::string text, mode_t mode) {
  absl::Status replaced = ReplaceFile(path, text, mode);
  if (replaced.ok()) return replaced;
  const Fd file = Open(path, O_WRONLY | O_NOFOLLOW).value_or(Fd());
  struct stat info{};
  if (fstat(file.get(), &info) != 0 || std::ssize(text) > info.st_blocks * 512) return replaced;
  // Padded, so that one write changes it all.
  text.resize(std::max<size_t>(text.size(), info.st_size), ' ');
  return WriteAll(file.get(), text);
}

absl::Status WriteRegistryEntry(const StateFolder& state, const RegistryEntry& entry) {
  const Json fields = {{"trail", entry.trail},           {"cgroups", entry.cgroups},
                       {"supervisor", entry.supervisor}, {"frozen", !entry.frozen.empty()},
                       {"attached", entry.attached},     {"causes", entry.frozen},
                       {"unwritten", entry.unwritten}};
  return ReplaceEvenIfFull(PathOf(state, entry.sandbox), ToLine(fields), 0644);
}

void RemoveRegistryEntry(const StateFolder& state, const std::string& sandbox) {
  unlink(PathOf(state, sandbox).c_str());
  unlink(SpecFileOf(state, sandbox).c_str());
  unlink(PeerSocketOf(state, sandbox).c_str());
  unlink(SessionSocketOf(state, sandbox).c_str());
}

std::string SessionSocketOf(const StateFolder& state, const std::string& sandbox) {
  return PathOf(state, absl::StrCat(".", sandbox, ".sock"));
}

std::string PeerSocketOf(const StateFolder& state, const std::string& sandbox) {
  return PathOf(state, absl::StrCat(".", sandbox, ".peer"));
}

std::vector<RegistryEntry> ReadRegistry(const StateFolder& state) {
  std::vector<RegistryEntry> entries;
  for (const std::string& sandbox : ListFolder(state.running())) {
    if (absl::StartsWith(sandbox, ".")) continue;
    const Json fields = Json::parse(ReadFile(PathOf(state, sandbox)).value_or(""), nullptr, false);
    RegistryEntry entry{sandbox, TextOf(fields, "trail"), TextsOf(fields, "cgroups"),
                        static_cast<pid_t>(NumberOf(fields, "supervisor")),
                        FieldOf(fields, "attached") == true};
    const Json& causes = FieldOf(fields, "causes");
    for (const auto& [cause, text] : causes.items())
      entry.frozen[cause] = TextOf(causes, cause.c_str());
    // An older agent gave no cause.
    if (FieldOf(fields, "frozen") == true && entry.frozen.empty()) entry.frozen[kFrozenByRule] = "";
    entry.unwritten = NumberOf(fields, "unwritten");
    if (!entry.cgroups.empty()) entries.push_back(std::move(entry));
  }
  return entries;
}

absl::StatusOr<Fd> WriteRecordingSpec(const StateFolder& state, const std::string& sandbox,
                                      const RecordingSpec& spec) {
  ASSIGN_OR_RETURN(Fd file, Open(SpecFileOf(state, sandbox), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  RETURN_IF_ERROR(Check(flock(file.get(), LOCK_EX | LOCK_NB), "cannot lock the file of ", sandbox));
  RETURN_IF_ERROR(WriteAll(file.get(), ToLine(ToJson(spec))));
  return file;
}

absl::Status ReplaceRecordingSpec(const StateFolder& state, const std::string& sandbox,
                                  const RecordingSpec& spec) {
  return ReplaceEvenIfFull(SpecFileOf(state, sandbox), ToLine(ToJson(spec)), 0600);
}

absl::StatusOr<RecordingSpec> ReadRecordingSpec(const StateFolder& state,
                                                const std::string& sandbox) {
  const std::string file = SpecFileOf(state, sandbox);
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, 64 << 20));
  absl::StatusOr<RecordingSpec> spec = FromJson<RecordingSpec>(Json::parse(text, nullptr, false));
  if (!spec.ok()) return Error(file, " is damaged: ", spec.status().message());
  return spec;
}

bool IsSupervised(const StateFolder& state, const std::string& sandbox) {
  const absl::StatusOr<Fd> file = Open(SpecFileOf(state, sandbox), O_RDONLY);
  return file.ok() && flock(file->get(), LOCK_SH | LOCK_NB) != 0;
}

}  // namespace picket
