#include "sandbox-launcher/settings/host_reader.h"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "audit/analysis/scrub.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {
namespace {

// Together they fit the message that configures a guest.
constexpr size_t kMaxSettingsBytes = 24 << 20;
constexpr size_t kMaxSettingsNames = 5000;
constexpr int kMaxSettingsDepth = 16;

bool IsOfSystem(const std::string& path) {
  return std::ranges::any_of(kSystemFolders,
                             [&path](const char* folder) { return IsWithin(path, folder); });
}

std::vector<std::string> GlobBelow(const std::string& folder, const std::string& pattern) {
  const std::string literal = absl::StrReplaceAll(
      folder, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"{", "\\{"}});
  glob_t found{};
  const absl::Cleanup release = [&found] { globfree(&found); };
  if (glob((literal + pattern).c_str(), GLOB_BRACE, nullptr, &found) != 0) return {};
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

}  // namespace

HostSettingsReader::HostSettingsReader(const Caller& caller, std::string workspace)
    : home_(RealPath(caller.home).value_or(caller.home)), workspace_(std::move(workspace)) {}

std::vector<HostFile> HostSettingsReader::Read(const std::string& folder,
                                               const std::string& pattern, bool is_tools) {
  std::vector<HostFile> all;
  for (const std::string& path : GlobBelow(folder, pattern)) {
    // Below the home, the tool's folder is the first that the pattern names.
    tools_folder_ = folder == home_ ? path.substr(0, path.find('/', home_.size() + 1)) : folder;
    if (!is_tools) tools_folder_.clear();
    const std::string name = path.substr(folder.size());
    const std::pair used(bytes_, names_);
    std::vector<HostFile> files;
    // Part of a folder could do harm where the whole would not, so it is all or nothing.
    if (const absl::Status added = Add(path, name, 0, files); !added.ok()) {
      files = {{name, added}};
      std::tie(bytes_, names_) = used;
    }
    std::ranges::move(files, std::back_inserter(all));
  }
  return all;
}

// Fails only at a limit. Any other failure is noted with its file.
absl::Status HostSettingsReader::Add(const std::string& path, const std::string& name, int depth,
                                     std::vector<HostFile>& files) {
  absl::Status too_much =
      absl::ResourceExhaustedError(absl::StrCat("the settings would pass ", kMaxSettingsBytes >> 20,
                                                " MiB or ", kMaxSettingsNames, " files"));
  const auto leave_out = [&](const absl::Status& why) {
    files.push_back({name, why, false, depth > 0});
    return absl::OkStatus();
  };
  if (++names_ > kMaxSettingsNames) return too_much;
  int links_left = 40;
  const absl::StatusOr<std::string> real = Resolve(path, links_left);
  if (!real.ok()) return leave_out(real.status());
  struct stat info{};
  if (lstat(real->c_str(), &info) != 0) return leave_out(ErrnoError("cannot find ", *real));
  if (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode)) return leave_out(Error("it is no file"));
  const absl::StatusOr<Fd> file = OpenWithoutLinks(AT_FDCWD, *real, O_RDONLY | O_NONBLOCK);
  if (!file.ok()) return leave_out(file.status());
  if (S_ISDIR(info.st_mode)) {
    if (depth >= kMaxSettingsDepth) return leave_out(Error("its folders nest too deep"));
    for (const std::string& inner : ListFolder(*real)) {
      if (inner == ".git") continue;
      RETURN_IF_ERROR(
          Add(absl::StrCat(*real, "/", inner), absl::StrCat(name, "/", inner), depth + 1, files));
    }
    return absl::OkStatus();
  }
  if (IsCredentialFileName(NameOf(name)) || IsCredentialFileName(NameOf(*real)))
    return leave_out(Error("such a file holds credentials"));
  if (bytes_ + info.st_size > kMaxSettingsBytes) return too_much;
  absl::StatusOr<std::string> content = ReadAll(file->get(), *real, kMaxSettingsBytes - bytes_);
  if (content.ok()) bytes_ += content->size();
  files.push_back({name, std::move(content), (info.st_mode & S_IXUSR) != 0, depth > 0});
  return absl::OkStatus();
}

// As realpath does, but it checks each link on the way.
absl::StatusOr<std::string> HostSettingsReader::Resolve(const std::string& path,
                                                        int& links_left) const {
  std::string real = "/";
  for (const absl::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    const std::string next = AbsolutePath(part, real);
    std::error_code is_no_link;
    const std::string text = std::filesystem::read_symlink(next, is_no_link);
    if (is_no_link) {
      real = next;
      continue;
    }
    if (--links_left < 0) return Error("its links form a loop");
    ASSIGN_OR_RETURN(real,
                     Resolve(text[0] == '/' ? text : absl::StrCat(real, "/", text), links_left));
    RETURN_IF_ERROR(CheckLink(next, real));
  }
  return real;
}

// A link that a workload could have made must not lead to anything that it could not have read.
absl::Status HostSettingsReader::CheckLink(const std::string& link,
                                           const std::string& target) const {
  const std::string folder = ParentOf(link);
  std::string repository;
  for (std::string above = folder; repository.empty() && !IsWithin(home_, above);
       above = ParentOf(above)) {
    if (access((above + "/.git").c_str(), F_OK) == 0) repository = above;
  }
  const bool is_users = IsWithin(home_, folder) || IsWithin(link, "/etc") || IsOfSystem(link) ||
                        (!tools_folder_.empty() && IsWithin(link, tools_folder_)) ||
                        (repository.empty() && absl::StartsWith(link, home_ + "/."));
  if (is_users && !IsWithin(link, workspace_)) return absl::OkStatus();
  const std::string& bounds = repository.empty() ? folder : repository;
  if (IsWithin(target, bounds) || IsOfSystem(target)) return absl::OkStatus();
  return Error("the link ", link, " leads out of ", bounds, ", and a workload could have made it");
}

}  // namespace picket
