#include "audit/trail/deletions.h"

#include <sys/stat.h>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "audit/trail/pieces.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace picket {

namespace {

constexpr absl::string_view kDeletionPrefix = "picket-deletion-v1\n";
constexpr absl::string_view kSignatureField = ",\"signature\":\"";

std::string DeletionLog(const StateFolder& state) { return state.path() + "/deletions.log"; }

}  // namespace

bool Deletion::IsSignedBy(const PublicKey& key) const {
  return key.Verifies(
      absl::StrCat(kDeletionPrefix, line.substr(0, line.rfind(std::string(kSignatureField)))),
      TextOf(Json::parse(line, nullptr, false), "signature"));
}

std::string Deletion::Describe() const {
  return Printable(absl::StrCat("deleted by retention at ", time, ", since ", why, " (", bytes,
                                " bytes, ", had_violations ? "with" : "no",
                                " violations, last hash ", last_hash, ")"));
}

absl::Status RecordDeletion(const StateFolder& state, const NodeKey& key, const Deletion& deletion,
                            int64_t file_bytes) {
  std::string head = ToLine({{"time", deletion.time},
                             {"sandbox", SandboxOfTrail(deletion.trail)},
                             {"trail", deletion.trail},
                             {"bytes", deletion.bytes},
                             {"last_hash", deletion.last_hash},
                             {"had_violations", deletion.had_violations},
                             {"why", deletion.why}});
  head.pop_back();
  ASSIGN_OR_RETURN(const std::string signature, key.Sign(absl::StrCat(kDeletionPrefix, head)));
  const std::string path = DeletionLog(state);
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && info.st_size >= file_bytes)
    RETURN_IF_ERROR(Check(rename(path.c_str(), (path + ".1").c_str()), "cannot rename ", path));
  ASSIGN_OR_RETURN(const Fd file, Open(path, O_RDWR | O_APPEND | O_CREAT, 0644));
  ASSIGN_OR_RETURN(const Fd folder, Open(state.path(), O_RDONLY | O_DIRECTORY));
  // A full disk may have torn the entry before.
  char last = '\n';
  const bool torn =
      pread(file.get(), &last, 1, lseek(file.get(), 0, SEEK_END) - 1) == 1 && last != '\n';
  if (!WriteAll(file.get(),
                absl::StrCat(torn ? "\n" : "", head, kSignatureField, signature, "\"}\n"))
           .ok() ||
      fchmod(file.get(), 0644) != 0 || fdatasync(file.get()) != 0 || fsync(folder.get()) != 0)
    return ErrnoError("cannot write ", path);
  return absl::OkStatus();
}

std::vector<Deletion> ReadDeletions(const StateFolder& state, const std::string& sandbox) {
  std::vector<Deletion> deletions;
  for (const char* suffix : {".1", ""}) {
    const std::string log = ReadFile(DeletionLog(state) + suffix, 64 << 20).value_or("");
    for (const absl::string_view line : absl::StrSplit(log, '\n')) {
      if (!absl::StrContains(line, sandbox)) continue;
      const Json entry = Json::parse(line, nullptr, false);
      if (!entry.is_object() || TextOf(entry, "sandbox") != sandbox) continue;
      deletions.push_back({TextOf(entry, "time"), TextOf(entry, "trail"), NumberOf(entry, "bytes"),
                           TextOf(entry, "last_hash"), FieldOf(entry, "had_violations") == true,
                           TextOf(entry, "why"), std::string(line)});
    }
  }
  return deletions;
}

}  // namespace picket
