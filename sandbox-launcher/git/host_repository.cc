#include "sandbox-launcher/git/host_repository.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/git/repository.h"

namespace picket {

namespace {

std::string TreeOrEmpty(const GitCommand& git, const std::string& commit) {
  return commit.empty() ? git.Line({"hash-object", "-t", "tree", "--stdin"}) : commit;
}

// Each change is ":MODE MODE ID ID STATUS", then its path.
ChangedBlobs ParseRawDiff(const std::vector<std::string>& fields) {
  ChangedBlobs blobs;
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const std::vector<std::string> words = absl::StrSplit(fields[i], ' ');
    if (words.size() == 5) blobs[fields[i + 1]] = words[4] == "D" ? "" : words[3];
  }
  return blobs;
}

std::string MainWorkTreeOf(const GitCommand& git, const std::string& workspace) {
  const std::string& folder = git.git_folder();
  if (NameOf(folder) == ".git") return ParentOf(folder);
  if (const auto own = FindRepository(git.caller(), workspace); own && own->own == folder)
    return own->top;
  const std::string named = git.Line({"config", "core.worktree"});
  return named.empty() ? "" : AbsolutePath(named, folder);
}

}  // namespace

ChangedBlobs CompareCommits(const GitCommand& git, const std::string& from, const std::string& to) {
  return ParseRawDiff(git.List(
      {"diff-tree", "-r", "-z", "--no-renames", TreeOrEmpty(git, from), TreeOrEmpty(git, to)},
      '\0'));
}

std::string BlobIdOf(absl::string_view content, size_t digits) {
  const std::string object =
      absl::StrCat("blob ", content.size(), absl::string_view("\0", 1), content);
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  EVP_Digest(object.data(), object.size(), hash.data(), &size,
             digits == 64 ? EVP_sha256() : EVP_sha1(), nullptr);
  return absl::BytesToHexString({reinterpret_cast<const char*>(hash.data()), size});
}

// Its header ends with the number of objects.
bool IsEmptyPack(const Fd& pack) {
  uint32_t count = 0;
  return pread(pack.get(), &count, sizeof(count), 8) != sizeof(count) || count == 0;
}

absl::StatusOr<HostRepository> HostRepository::Open(const Caller& caller,
                                                    const std::string& git_folder,
                                                    const std::string& workspace) {
  HostRepository repository(GitCommand(caller, git_folder));
  ASSIGN_OR_RETURN(repository.refs_, RefState::Read(repository.git_));
  repository.checkouts_.push_back({"HEAD", git_folder, MainWorkTreeOf(repository.git_, workspace)});
  for (const std::string& name : ListFolder(git_folder + "/worktrees")) {
    const std::string own = absl::StrCat(git_folder, "/worktrees/", name);
    const std::optional<HostPath> entry = PathNamedIn(caller, own + "/gitdir");
    repository.checkouts_.push_back(
        {absl::StrCat("worktrees/", name, "/HEAD"), own, entry ? ParentOf(entry->real) : ""});
  }
  return repository;
}

const Checkout* HostRepository::CheckoutOn(const std::string& ref) const {
  const auto found = std::ranges::find_if(checkouts_, [&](const Checkout& checkout) {
    return refs_.BranchOf(checkout.head) == ref &&
           (!checkout.top.empty() || checkout.head != "HEAD");
  });
  return found == checkouts_.end() ? nullptr : &*found;
}

bool HostRepository::IsBusy() const {
  return std::ranges::any_of(checkouts_, [](const Checkout& checkout) {
    return std::ranges::any_of(
        std::array{"/MERGE_HEAD", "/CHERRY_PICK_HEAD", "/REVERT_HEAD", "/BISECT_LOG",
                   "/rebase-merge", "/rebase-apply"},
        [&checkout](const char* name) { return access((checkout.own + name).c_str(), F_OK) == 0; });
  });
}

bool HostRepository::HasOtherStaged(const Checkout& checkout, const ChangedBlobs& blobs) const {
  const GitCommand git(git_.caller(), checkout.own, checkout.top);
  const ChangedBlobs staged =
      ParseRawDiff(git.List({"diff-index", "--cached", "-z", "--no-renames",
                             TreeOrEmpty(git, refs_.CommitOf(checkout.head))},
                            '\0'));
  return std::ranges::any_of(staged, [&blobs](const auto& file) {
    const auto other = blobs.find(file.first);
    return other != blobs.end() && other->second != file.second;
  });
}

absl::Status HostRepository::MoveIndex(const Checkout& checkout, const std::string& from,
                                       const std::string& to) const {
  const GitCommand git(git_.caller(), checkout.own, checkout.top);
  return git
      .Run({"read-tree", "--no-recurse-submodules", "-m", "-i", TreeOrEmpty(git, from),
            TreeOrEmpty(git, to)})
      .status();
}

absl::Status HostRepository::DropStashEntry(const std::string& entry) const {
  const std::vector<std::string> entries =
      git_.List({"rev-list", "--walk-reflogs", kStashRef, "--"});
  const auto found = std::ranges::find(entries, entry);
  if (entries.size() <= 1) return git_.Run({"update-ref", "-d", kStashRef, entry}).status();
  if (found == entries.end()) return Error("the stash no longer has it");
  return git_
      .Run({"reflog", "delete", "--updateref", "--rewrite",
            absl::StrCat(kStashRef, "@{", found - entries.begin(), "}")})
      .status();
}

absl::Status HostRepository::UpdateRef(const RefUpdate& update, const std::string& reason) const {
  if (update.name == kStashRef) {
    if (update.to.empty()) return DropStashEntry(update.from);
    return git_
        .Run({"update-ref", "--create-reflog", "-m",
              git_.Line({"log", "-1", "--format=%s", update.to, "--"}), kStashRef, update.to})
        .status();
  }
  if (update.to.empty()) return git_.Run({"update-ref", "-d", update.name, update.from}).status();
  if (!IsObjectId(update.to))
    return git_
        .Run({"symbolic-ref", "-m", reason, update.name,
              std::string(absl::StripPrefix(update.to, "ref: "))})
        .status();
  std::vector<std::string> command = {"update-ref", "--no-deref", "-m",
                                      reason,       update.name,  update.to};
  if (update.from.empty() || IsObjectId(update.from)) command.push_back(update.from);
  return git_.Run(command).status();
}

absl::Status HostRepository::Update(const RefUpdate& update, const std::string& reason,
                                    bool moves_index) {
  if (refs_.ValueOf(update) != update.from) return Error("it has moved on the host meanwhile");
  RefState next = refs_;
  next.Set(update);
  const auto moved = std::ranges::find_if(checkouts_, [&](const Checkout& checkout) {
    return moves_index && !checkout.top.empty() &&
           refs_.CommitOf(checkout.head) != next.CommitOf(checkout.head);
  });
  // The index goes first. An interruption then leaves the change staged, and not its reverse.
  if (moved != checkouts_.end())
    RETURN_IF_ERROR(MoveIndex(*moved, refs_.CommitOf(moved->head), next.CommitOf(moved->head)));
  absl::Status updated = UpdateRef(update, reason);
  if (updated.ok()) {
    refs_ = std::move(next);
  } else if (moved != checkouts_.end()) {
    MoveIndex(*moved, next.CommitOf(moved->head), refs_.CommitOf(moved->head)).IgnoreError();
  }
  return updated;
}

absl::Status HostRepository::AddObjects(const Fd& pack) const {
  if (IsEmptyPack(pack)) return absl::OkStatus();
  return git_.RunOn({"index-pack", "--strict", "--stdin"}, std::array{pack.get()}).status();
}

bool HostRepository::HasWhole(const std::string& object) const {
  return git_.Run({"rev-list", "--objects", "--quiet", object, "--not", "--all", "--"}).ok();
}

absl::StatusOr<std::optional<Fd>> HostRepository::PackWhatIsDropped(
    std::span<const RefUpdate> updates) const {
  std::string targets;
  for (const RefUpdate& update : updates) {
    if (IsObjectId(update.to)) absl::StrAppend(&targets, update.to, "\n");
  }
  const std::vector<std::string> found = git_.List({"cat-file", "--batch-check"}, '\n', targets);
  RefState left = refs_;
  std::string wanted;
  for (const RefUpdate& update : updates) {
    // One that lacks its object will fail.
    if (update.git_folder != git_.git_folder() ||
        std::ranges::count(found, update.to + " missing") > 0)
      continue;
    left.Set(update);
    if (IsObjectId(update.from)) absl::StrAppend(&wanted, update.from, "\n");
  }
  if (wanted.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const Fd revisions,
                   MemoryFile("picket-revisions", wanted + left.AsExclusions()));
  ASSIGN_OR_RETURN(Fd pack, git_.RunOn({"pack-objects", "-q", "--revs", "--stdout"},
                                       std::array{revisions.get()}));
  return IsEmptyPack(pack) ? std::nullopt : std::optional(std::move(pack));
}

}  // namespace picket
