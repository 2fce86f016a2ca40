#include "sandbox-launcher/origins/committed_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/host_repository.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/origins/git_index.h"
#include "sandbox-launcher/origins/guarded_paths.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

constexpr size_t kMostCommittedFiles = 2048;
constexpr size_t kLargestCommittedFile = 4 << 20;
constexpr size_t kMostWorkTrees = 256;

// The real path that a file of git's names.
std::string PathNamedIn(const std::string& file) {
  const std::string text = ReadGitFile(file).value_or("");
  const absl::string_view path = absl::StripAsciiWhitespace(absl::StripPrefix(text, "gitdir:"));
  return path.empty() ? "" : RealPath(AbsolutePath(path, ParentOf(file))).value_or("");
}

class CommitFinder {
 public:
  CommitFinder(const Caller& caller, const MountPlan& mount_plan, GuardedPaths& guarded,
               std::vector<std::string>& warnings)
      : caller_(caller), mount_plan_(mount_plan), guarded_(guarded), warnings_(warnings) {}

  // Also adds its submodules, and its other work trees that the sandbox has.
  void AddWorkTree(const std::string& top) {
    if (tops_.size() >= kMostWorkTrees || !tops_.insert(top).second) return;
    std::set<std::string> paths;
    std::vector<std::string> others;
    std::string git = top + "/.git";
    {
      const UserRights rights(caller_);
      struct stat info{};
      if (lstat(git.c_str(), &info) != 0) return;
      git = S_ISREG(info.st_mode) ? PathNamedIn(git) : RealPath(git).value_or("");
      if (git.empty()) return;
      ReadIndexes(top, git, paths, others);
    }
    if (const absl::Status asked = AskHead(top, git, paths); !asked.ok())
      warnings_.push_back(absl::StrCat("rules take no file in ", Printable(top),
                                       " for committed: ", Printable(asked.message())));
    for (const std::string& other : others) AddWorkTree(other);
  }

  CommittedFiles Finish() && {
    if (has_too_many_)
      warnings_.push_back(absl::StrCat("rules with `origin` name more than ", kMostCommittedFiles,
                                       " tracked files; the rest do not count as committed"));
    found_.folders.assign(folders_.begin(), folders_.end());
    std::ranges::sort(found_.files);
    std::ranges::sort(found_.blobs);
    return std::move(found_);
  }

 private:
  void ReadIndexes(const std::string& top, const std::string& git, std::set<std::string>& paths,
                   std::vector<std::string>& other_tops) {
    std::string common = PathNamedIn(git + "/commondir");
    if (common.empty()) common = git;
    const std::string settings = absl::StrReplaceAll(
        absl::AsciiStrToLower(ReadGitFile(common + "/config").value_or("")), {{" ", ""}});
    const size_t id_size = absl::StrContains(settings, "objectformat=sha256") ? 32 : 20;
    std::string folder;
    bool folder_has_key = guarded_.HasKeyName(top);
    const bool top_has_key = folder_has_key;
    const IndexVisitor visit = [&](absl::string_view path, bool is_submodule) {
      if (is_submodule) return other_tops.push_back(AbsolutePath(path, top));
      const size_t name = path.rfind('/') + 1;
      if (path.substr(0, name) != folder) {
        folder.assign(path.data(), name);
        folder_has_key = top_has_key || guarded_.HasKeyName(folder);
      }
      if (folder_has_key || guarded_.HasKeyName(path.substr(name))) Consider(top, path, paths);
    };
    const auto list = [&](const std::string& name) {
      const absl::StatusOr<Fd> index =
          OpenWithoutLinks(AT_FDCWD, AbsolutePath(name, git), O_RDONLY | O_NONBLOCK);
      return index.ok() && ListIndex(index->get(), id_size, visit);
    };
    for (const std::string& name : list("index") ? ListFolder(git) : std::vector<std::string>()) {
      if (absl::StartsWith(name, "sharedindex.")) list(name);
    }
    for (const std::string& name : ListFolder(common + "/worktrees")) {
      const std::string entry = PathNamedIn(absl::StrCat(common, "/worktrees/", name, "/gitdir"));
      if (!entry.empty() && mount_plan_.Shows(entry)) other_tops.push_back(ParentOf(entry));
    }
  }

  // All the files of a guarded folder count, since it can be moved only if each has an origin.
  void Consider(const std::string& top, absl::string_view relative, std::set<std::string>& paths) {
    const std::string path = AbsolutePath(relative, top);
    if (has_too_many_ || path != absl::StrCat(top, "/", relative) || !mount_plan_.Shows(path))
      return;
    bool counts = guarded_.IsGuardedFile(path);
    for (std::string above = ParentOf(path); above != top && guarded_.HasKeyName(above);
         above = ParentOf(above)) {
      if (!folders_.contains(above) && !guarded_.IsGuardedFolder(above)) continue;
      folders_.insert(above);
      counts = true;
    }
    has_too_many_ = counts && found_.files.size() + paths.size() >= kMostCommittedFiles;
    if (counts && !has_too_many_) paths.emplace(relative);
  }

  // An earlier workload may have written the repository, so git may fetch nothing, run nothing and
  // not wait for ever.
  absl::Status AskHead(const std::string& top, const std::string& git,
                       const std::set<std::string>& paths) {
    constexpr unsigned kMostSeconds = 10;
    if (paths.empty()) return absl::OkStatus();
    std::vector<std::string> command = {"git",
                                        "--git-dir=" + git,
                                        "--no-replace-objects",
                                        "--literal-pathspecs",
                                        "-c",
                                        "core.fsmonitor=false",
                                        "ls-tree",
                                        "-z",
                                        "--full-tree",
                                        "HEAD",
                                        "--"};
    command.insert(command.end(), paths.begin(), paths.end());
    const auto as_caller = [this] {
      alarm(kMostSeconds);
      RETURN_IF_ERROR(Check(chdir("/"), "cannot enter /"));
      return BecomeUser(caller_.uid, caller_.gid, caller_.groups);
    };
    const absl::StatusOr<std::string> listed =
        RunProgram(command, as_caller, {"GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1"});
    // A repository without a commit has committed nothing.
    if (absl::StrContains(listed.status().message(), "Not a valid object name HEAD"))
      return absl::OkStatus();
    RETURN_IF_ERROR(listed.status());
    for (const absl::string_view line : absl::StrSplit(*listed, '\0', absl::SkipEmpty())) {
      const size_t tab = line.find('\t');
      const std::vector<std::string> fields = absl::StrSplit(line.substr(0, tab), ' ');
      if (fields.size() != 3 || !absl::StartsWith(fields[0], "100")) continue;
      found_.files.push_back(AbsolutePath(line.substr(tab + 1), top));
      found_.blobs.push_back(fields[2]);
    }
    return absl::OkStatus();
  }

  const Caller& caller_;
  const MountPlan& mount_plan_;
  GuardedPaths& guarded_;
  std::vector<std::string>& warnings_;
  CommittedFiles found_;
  std::set<std::string> tops_;
  std::set<std::string> folders_;
  bool has_too_many_ = false;
};

}  // namespace

bool CommittedFiles::HasContentOf(const Fd& file) const {
  struct stat info{};
  if (blobs.empty() || fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode) ||
      std::cmp_greater(info.st_size, kLargestCommittedFile))
    return false;
  const absl::StatusOr<std::string> content = ReadAll(file.get(), "a file", kLargestCommittedFile);
  const auto is_committed = [this](const std::string& text) {
    return std::ranges::any_of(std::array<size_t, 2>{40, 64}, [&](size_t digits) {
      return std::ranges::binary_search(blobs, BlobIdOf(text, digits));
    });
  };
  return content.ok() &&
         (is_committed(*content) || is_committed(absl::StrReplaceAll(*content, {{"\r\n", "\n"}})));
}

CommittedFiles FindCommittedFiles(const Caller& caller, const MountPlan& mount_plan,
                                  GuardedPaths& guarded, std::vector<std::string>& warnings) {
  if (guarded.empty()) return {};
  CommitFinder finder(caller, mount_plan, guarded, warnings);
  if (const std::optional<Repository> own = FindRepository(caller, mount_plan.anchors.workspace))
    finder.AddWorkTree(own->top);
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (mount.type == PlannedMount::Type::kHost) finder.AddWorkTree(mount.path);
  }
  return std::move(finder).Finish();
}

}  // namespace picket
