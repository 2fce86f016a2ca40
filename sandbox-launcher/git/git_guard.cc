#include "sandbox-launcher/git/git_guard.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "base/walk.h"
#include "policy/evaluate/evaluator.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

namespace {

// A copy has another path, which such a rule would miss.
absl::StatusOr<bool> IsNamedByARule(const std::string& path, const Policy& policy,
                                    const Anchors& anchors) {
  std::vector<Rule> rules;
  for (Rule rule : policy.rules) {
    if (rule.kind != PK_FILE || rule.built_in) continue;
    std::erase_if(rule.match.conditions,
                  [](const Condition& condition) { return condition.field != Field::kPath; });
    rules.push_back({.id = rule.id, .kind = PK_FILE, .match = std::move(rule.match)});
  }
  if (rules.empty()) return false;
  ASSIGN_OR_RETURN(Tables tables, Compile(rules));
  ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Create(std::move(tables), anchors));
  const auto hits = [&](const std::string& each) {
    return evaluator->Judge({.kind = PK_FILE, .path = each, .access = PK_WRITE}).rules;
  };
  const std::vector<size_t> before = hits(path);
  return !std::ranges::includes(hits(kCopies + path), before);
}

// Keeps its owner and its mode.
absl::Status RewriteGitFile(const std::string& path, absl::string_view text) {
  ASSIGN_OR_RETURN(const Fd folder, OpenWithoutLinks(AT_FDCWD, ParentOf(path), O_PATH));
  const std::string name = NameOf(path);
  const std::string lock = name + ".lock";
  struct stat info{};
  RETURN_IF_ERROR(Check(fstatat(folder.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW),
                        "cannot examine ", path));
  ASSIGN_OR_RETURN(const Fd file,
                   Own(openat(folder.get(), lock.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              info.st_mode & 0666),
                       "cannot lock ", path));
  absl::Status written = WriteAll(file.get(), text);
  if (written.ok() && (fchown(file.get(), info.st_uid, info.st_gid) != 0 ||
                       renameat(folder.get(), lock.c_str(), folder.get(), name.c_str()) != 0))
    written = ErrnoError("cannot replace ", path);
  if (!written.ok()) unlinkat(folder.get(), lock.c_str(), 0);
  return written;
}

bool AreInert(const std::string& key, const std::vector<std::string>& values, bool local_remotes) {
  return std::ranges::all_of(
      values, [&](const std::string& value) { return IsInertSetting(key, value, local_remotes); });
}

}  // namespace

absl::Status GitGuard::Protect(const Repository& repository, const Policy& policy,
                               MountPlan& mount_plan) {
  const PlannedMount* mount = mount_plan.MountOf(repository.common);
  if (struct stat owner{};
      mount != nullptr && mount->writable && stat(repository.common.c_str(), &owner) == 0) {
    ASSIGN_OR_RETURN(const Fd folder, OpenWithoutLinks(AT_FDCWD, repository.common, O_PATH));
    MkdirAllAt(folder.get(), "hooks", owner.st_uid, owner.st_gid).IgnoreError();
  }
  ASSIGN_OR_RETURN(const GitPlaces places, FindGitPlaces(caller_, repository));
  guarded_.insert(places.git_folders.begin(), places.git_folders.end());
  // A link in its place would have the next run given another project's objects.
  for (const std::string& folder : places.git_folders) {
    if (std::error_code ignored; !repository.tool_hooks.empty() &&
                                 std::filesystem::is_directory(
                                     std::filesystem::symlink_status(folder + "/objects", ignored)))
      mount_plan.Pin(folder + "/objects");
  }
  for (const std::string& path : places.programs) mount_plan.Protect(path);
  for (const std::string& path : places.settings) {
    ASSIGN_OR_RETURN(const bool named, IsNamedByARule(path, policy, mount_plan.anchors));
    const size_t before = mount_plan.fences.size();
    mount_plan.Protect(path, named ? Fence::Type::kReadOnly : Fence::Type::kLink);
    if (named || mount_plan.fences.size() == before) continue;
    ASSIGN_OR_RETURN(originals_[path], ReadGitFile(path));
  }
  if (originals_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(copies_, MakeMemoryTree(mount_plan.uid, mount_plan.gid));
  for (const auto& [path, text] : originals_) {
    ASSIGN_OR_RETURN(const Fd folder,
                     MkdirAllAt(copies_.get(), ParentOf(path), mount_plan.uid, mount_plan.gid));
    const std::string copy = absl::StrCat(PathOfFd(folder.get()), "/", NameOf(path));
    RETURN_IF_ERROR(ReplaceFile(copy, text, 0644));
    RETURN_IF_ERROR(Check(chown(copy.c_str(), mount_plan.uid, mount_plan.gid),
                          "cannot hand over a copy of ", path));
  }
  mount_plan.Add(
      {PlannedMount::Type::kOwn, kCopies, true, Fd(fcntl(copies_.get(), F_DUPFD_CLOEXEC, 0))});
  return absl::OkStatus();
}

absl::Status GitGuard::MergeSettings() const {
  for (const auto& [path, original] : originals_) {
    const absl::StatusOr<Fd> copy =
        OpenWithoutLinks(copies_.get(), "." + path, O_RDONLY | O_NONBLOCK);
    const std::string text =
        copy.ok() ? ReadAll(copy->get(), path, 1 << 20).value_or(original) : original;
    if (text == original) continue;
    ASSIGN_OR_RETURN(GitSettings before, ParseGitSettings(caller_, original));
    absl::StatusOr<GitSettings> after = ParseGitSettings(caller_, text);
    if (!after.ok()) {
      reporter_.Tell(absl::StrCat("did not keep the workload's ", path, ", which git cannot read"));
      continue;
    }
    for (const auto& [key, values] : before) (*after)[key];
    GitSettings kept;
    std::vector<std::string> dropped;
    for (const auto& [key, values] : *after) {
      if (values == before[key]) continue;
      if (AreInert(key, values, false) && AreInert(key, before[key], true)) {
        kept[key] = values;
      } else {
        dropped.push_back(key);
      }
    }
    if (!dropped.empty())
      reporter_.Tell(absl::StrCat("did not keep these settings of ", path,
                                  ", which might run a program on the host: ",
                                  absl::StrJoin(dropped, ", ").substr(0, 500)));
    if (kept.empty()) continue;
    ASSIGN_OR_RETURN(const std::string current, ReadGitFile(path));
    ASSIGN_OR_RETURN(const std::string merged, ChangeGitSettings(caller_, current, kept));
    RETURN_IF_ERROR(RewriteGitFile(path, merged));
  }
  return absl::OkStatus();
}

bool GitGuard::IsNew(const std::string& path) const {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 && absl::TimeFromTimespec(info.st_ctim) > start_;
}

absl::Status GitGuard::SetAside(const std::string& path) const {
  ASSIGN_OR_RETURN(const Fd folder, OpenWithoutLinks(AT_FDCWD, ParentOf(path), O_PATH));
  std::string held = NameOf(path) + ".held";
  while (renameat2(folder.get(), NameOf(path).c_str(), folder.get(), held.c_str(),
                   RENAME_NOREPLACE) != 0) {
    if (errno != EEXIST) return ErrnoError("cannot set ", path, " aside");
    held = absl::StrCat(NameOf(path), ".", arc4random(), ".held");
  }
  reporter_.Tell(absl::StrCat("renamed ", path, " to ", held,
                              ", since git on the host could run what it says"));
  return absl::OkStatus();
}

absl::Status GitGuard::SweepSettings(const std::string& file) const {
  const absl::StatusOr<std::string> text = ReadGitFile(file);
  absl::StatusOr<GitSettings> settings =
      text.ok() ? ParseGitSettings(caller_, *text) : text.status();
  if (settings.ok() && std::erase_if(*settings, [](const auto& setting) {
                         return !AreInert(setting.first, setting.second, true);
                       }) == 0)
    return absl::OkStatus();
  struct stat owner{};
  lstat(file.c_str(), &owner);
  RETURN_IF_ERROR(SetAside(file));
  ASSIGN_OR_RETURN(const std::string harmless,
                   ChangeGitSettings(caller_, "", settings.value_or(GitSettings())));
  ASSIGN_OR_RETURN(const Fd rest, OpenWithoutLinks(AT_FDCWD, ParentOf(file), O_PATH));
  ASSIGN_OR_RETURN(const Fd fresh, Own(openat(rest.get(), NameOf(file).c_str(),
                                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644),
                                       "cannot write ", file));
  RETURN_IF_ERROR(
      Check(fchown(fresh.get(), owner.st_uid, owner.st_gid), "cannot hand over ", file));
  return WriteAll(fresh.get(), harmless);
}

absl::Status GitGuard::SweepGitFolder(const std::string& folder) const {
  absl::Status swept;
  const std::string common = folder + "/commondir";
  const bool is_linked =
      NameOf(ParentOf(folder)) == "worktrees" && ReadGitFile(common).value_or("") == "../..\n";
  if (IsNew(common) && !is_linked) swept.Update(SetAside(common));
  if (IsNew(folder + "/config.worktree")) swept.Update(SweepSettings(folder + "/config.worktree"));
  if (guarded_.contains(folder)) return swept;
  if (IsNew(folder + "/config")) swept.Update(SweepSettings(folder + "/config"));
  const std::string hooks = folder + "/hooks";
  std::error_code ignored;
  if (std::filesystem::is_symlink(hooks, ignored)) return IsNew(hooks) ? SetAside(hooks) : swept;
  for (const std::string& name : ListFolder(hooks)) {
    if (!absl::StrContains(name, '.') && IsNew(absl::StrCat(hooks, "/", name)))
      swept.Update(SetAside(absl::StrCat(hooks, "/", name)));
  }
  return swept;
}

// Git takes any folder with these for a repository, whatever its name.
absl::Status GitGuard::Sweep(const std::string& top) const {
  ASSIGN_OR_RETURN(const Fd tree, OpenWithoutLinks(AT_FDCWD, top, O_PATH));
  std::vector<std::string> folders;
  absl::Status swept =
      WalkFolders(tree.get(), [&](const std::string& path, const std::set<std::string>& names) {
        if (names.contains("HEAD") && (names.contains("objects") || names.contains("commondir")))
          folders.push_back(AbsolutePath(path, top));
      });
  for (const std::string& folder : folders) swept.Update(SweepGitFolder(folder));
  return swept;
}

}  // namespace picket
