#include "sandbox-launcher/git/ref_view.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <filesystem>
#include <string>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/git/refs.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/snapshots/content_store.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

namespace {

// The settings that say how the repository stores its objects and refs.
absl::StatusOr<std::string> FormatSettingsOf(const Caller& caller, const std::string& git_folder) {
  std::string text = "[core]\nrepositoryformatversion = 1\n[extensions]\n";
  const std::string own = ReadGitFile(git_folder + "/config").value_or("");
  if (!absl::StrContains(own, "[extensions")) return text;
  ASSIGN_OR_RETURN(GitSettings settings, ParseGitSettings(caller, own));
  for (const char* key : {"objectformat", "refstorage"}) {
    for (const std::string& value : settings[absl::StrCat("extensions.", key)])
      absl::StrAppend(&text, key, " = ", value.substr(0, value.find('\n')), "\n");
  }
  return text;
}

}  // namespace

bool HoldsObjects(const std::string& file) {
  return MatchesAny(
      file, {"objects/[0-9a-f][0-9a-f]/[0-9a-f]*", "objects/pack/*.pack", "objects/pack/*.idx"});
}

absl::StatusOr<RefView> RefView::Create(const Caller& caller, const Source& source) {
  const std::string drafts = absl::StrCat(ContentStore::PathOf(caller), "/", kStoredDrafts);
  // A run that copies nothing has no store.
  std::string folder =
      (access(drafts.c_str(), F_OK) == 0 ? drafts : "/dev/shm") + "/picket-git-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    return ErrnoError("cannot make a folder in ", ParentOf(folder));
  RefView view(caller, folder);
  for (const char* inner : {"/refs", "/objects", "/objects/info"})
    RETURN_IF_ERROR(MakeFolder(folder + inner, 0700));
  RETURN_IF_ERROR(ReplaceFile(folder + "/HEAD", "ref: refs/heads/.invalid\n", 0600));
  if (source.git_folder.empty()) return view;
  ASSIGN_OR_RETURN(const std::string settings, FormatSettingsOf(caller, source.git_folder));
  RETURN_IF_ERROR(ReplaceFile(folder + "/config", settings, 0600));
  RETURN_IF_ERROR(
      ReplaceFile(folder + "/objects/info/alternates", source.git_folder + "/objects\n", 0600));
  for (const auto& [name, file] : source.files) RETURN_IF_ERROR(view.Add(name, file));
  return view;
}

absl::Status RefView::Add(const std::string& name, const std::string& file) const {
  const std::string place = absl::StrCat(folder_, "/", name);
  std::error_code ignored;
  std::filesystem::create_directories(ParentOf(place), ignored);
  if (!name.ends_with("HEAD") || name.starts_with("refs/"))
    return Check(symlink(file.c_str(), place.c_str()), "cannot link to ", file);
  // Git gives a HEAD that is a link another meaning, and refuses a folder whose HEAD is malformed.
  const std::string text = ReadGitFile(file).value_or("");
  if (!text.starts_with("ref: refs/") && !IsObjectId(absl::StripAsciiWhitespace(text)))
    return absl::OkStatus();
  if (name != "HEAD") {
    RETURN_IF_ERROR(ReplaceFile(ParentOf(place) + "/commondir", "../..\n", 0600));
    RETURN_IF_ERROR(ReplaceFile(ParentOf(place) + "/gitdir", folder_ + "/.git\n", 0600));
  }
  return ReplaceFile(place, text, 0600);
}

RefView& RefView::operator=(RefView&& other) noexcept {
  std::swap(folder_, other.folder_);
  std::swap(git_, other.git_);
  return *this;
}

RefView::~RefView() {
  if (!folder_.empty()) RemoveTree(folder_).IgnoreError();
}

}  // namespace picket
