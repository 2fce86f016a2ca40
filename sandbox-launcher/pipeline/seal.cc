#include "sandbox-launcher/pipeline/seal.h"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "base/text.h"
#include "base/walk.h"
#include "policy/evaluate/evaluator.h"
#include "policy/parse/quantity.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/tiers/escape_rules.h"

namespace picket {

namespace {

using OutputEntries = std::map<std::string, struct stat>;

absl::StatusOr<OutputEntries> ListOutput(const Fd& top, size_t most) {
  OutputEntries entries;
  RETURN_IF_ERROR(WalkTree(top.get(), [&](const std::string& path, const struct stat& info) {
    if (entries.size() <= most) entries[path] = info;
    return entries.size() <= most;
  }));
  return entries;
}

// Also writes it to `copy`, if that is valid.
absl::StatusOr<std::string> HashFile(const Fd& top, const std::string& path, const Fd& copy) {
  ASSIGN_OR_RETURN(const Fd file, OpenWithoutLinks(top.get(), path, O_RDONLY | O_NONBLOCK));
  return Sha256OfFile(file, path, copy);
}

std::string ManifestLine(const std::string& hash, const std::string& path) {
  return absl::StrCat(hash, "  ", path, std::string(1, '\0'));
}

absl::Status CheckOutput(const OutputEntries& entries, const OutputLimits& limits) {
  if (entries.size() > static_cast<size_t>(limits.files))
    return Error("it has more than ", Counted(limits.files, "file"), " (output.files)");
  std::vector<std::string> patterns;
  patterns.reserve(limits.names.size());
  for (const Value& name : limits.names) patterns.push_back(OutputPattern(name.text));
  std::unique_ptr<Evaluator> names;
  if (!patterns.empty()) {
    // As an exception, which a path too long to judge does not meet.
    ASSIGN_OR_RETURN(Tables tables,
                     Compile({{.kind = PK_FILE, .except = {ClauseOf(Field::kPath, patterns)}}}));
    ASSIGN_OR_RETURN(names, Evaluator::Create(std::move(tables), {"/output", "/home"}));
  }
  int64_t room = limits.size;
  for (const auto& [path, info] : entries) {
    if (S_ISDIR(info.st_mode)) continue;
    if (!S_ISREG(info.st_mode))
      return Error(Quoted(path), " is ", S_ISLNK(info.st_mode) ? "a link, " : "",
                   "not a plain file or a folder");
    if (names && !names->Judge({.kind = PK_FILE, .path = "/output/" + path, .access = PK_WRITE})
                      .rules.empty())
      return Error(Quoted(path), " is not among output.names");
    room -= info.st_size;
    if (room < 0) return Error("it is larger than ", FormatSize(limits.size), " (output.size)");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Json> Seal(const std::string& raw, const std::string& sealed,
                          const OutputLimits& limits, const Caller& owner) {
  ASSIGN_OR_RETURN(const Fd from, Open(raw, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(const Fd to, Open(sealed, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(const OutputEntries entries, ListOutput(from, limits.files));
  RETURN_IF_ERROR(CheckOutput(entries, limits));
  std::string manifest;
  int64_t files = 0;
  int64_t bytes = 0;
  for (const auto& [path, info] : entries) {
    std::string hash = "folder";
    if (S_ISDIR(info.st_mode)) {
      RETURN_IF_ERROR(Check(mkdirat(to.get(), path.c_str(), 0755), "cannot copy ", Quoted(path)));
    } else {
      ASSIGN_OR_RETURN(const Fd copy, Own(openat(to.get(), path.c_str(),
                                                 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444),
                                          "cannot copy ", Quoted(path)));
      ASSIGN_OR_RETURN(hash, HashFile(from, path, copy));
      files++;
      bytes += info.st_size;
    }
    RETURN_IF_ERROR(Check(fchownat(to.get(), path.c_str(), owner.uid, owner.gid, 0),
                          "cannot hand over ", Quoted(path)));
    manifest += ManifestLine(hash, path);
  }
  for (const auto& [path, info] : entries) {
    if (S_ISDIR(info.st_mode))
      RETURN_IF_ERROR(
          Check(fchmodat(to.get(), path.c_str(), 0555, 0), "cannot seal ", Quoted(path)));
  }
  return Json{{"digest", "sha256:" + Sha256(manifest)}, {"files", files}, {"bytes", bytes}};
}

absl::StatusOr<std::string> DigestOfOutput(const std::string& sealed) {
  ASSIGN_OR_RETURN(const Fd top, Open(sealed, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(const OutputEntries entries, ListOutput(top, SIZE_MAX - 1));
  std::string manifest;
  for (const auto& [path, info] : entries) {
    ASSIGN_OR_RETURN(const std::string hash,
                     S_ISDIR(info.st_mode) ? "folder" : HashFile(top, path, Fd()));
    manifest += ManifestLine(hash, path);
  }
  return "sha256:" + Sha256(manifest);
}

}  // namespace picket
