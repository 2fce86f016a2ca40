#include "sandbox-launcher/network/credentials.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/walk.h"
#include "bpf/abi.h"
#include "sandbox-launcher/network/placeholder.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

constexpr size_t kMaxSecretBytes = 16 << 10;

// Fails if the workload could reach the file by another of its hard links.
absl::Status CheckOtherNamesHidden(const std::string& path, const MountPlan& mount_plan) {
  struct stat secret{};
  if (stat(path.c_str(), &secret) != 0 || !S_ISREG(secret.st_mode) || secret.st_nlink == 1)
    return absl::OkStatus();
  std::string found;
  const auto visit = [&](const std::string& name, const struct stat& info) {
    if (info.st_dev == secret.st_dev && info.st_ino == secret.st_ino) found = name;
    return found.empty();
  };
  const auto search = [&](const std::string& top, const std::string& source) {
    const Fd tree = Open(source, O_PATH).value_or(Fd());
    if (struct stat info{}; fstat(tree.get(), &info) != 0 || !visit(top, info))
      return absl::OkStatus();
    return WalkTree(tree.get(), [&](const std::string& name, const struct stat& info) {
      return visit(absl::StrCat(top, "/", name), info);
    });
  };
  absl::Status searched;
  for (const PlannedMount& mount : mount_plan.mounts) {
    // The host's own folder, since under review the tree is an overlay, with other device numbers.
    if (mount.tree.valid())
      searched.Update(search(mount.path, mount.type == PlannedMount::Type::kHost
                                             ? mount.path
                                             : PathOfFd(mount.tree.get())));
  }
  for (const char* folder : kSystemFolders) {
    if (mount_plan.Shows(folder) && RealPath(folder) == folder)
      searched.Update(search(folder, folder));
  }
  if (!found.empty())
    return Error("the workload could read ", path, " by its hard link ", found,
                 "; remove that link");
  if (searched.ok()) return searched;
  return Error(path, " has other hard links, which cannot be looked for: ", searched.message());
}

// Returns the secret's value, or an empty string where its source is missing.
absl::StatusOr<std::string> ReadSecret(const SecretRequest& secret, const Caller& caller,
                                       const MountPlan& mount_plan) {
  if (secret.file.empty()) return caller.Variable(secret.variable).value_or("");
  const std::string path = ExpandMountPath(secret.file, caller, mount_plan.anchors);
  if (mount_plan.Shows(path) || mount_plan.Shows(RealPath(path).value_or(path)))
    return Error("the workload could read ", path,
                 "; keep it outside the workspace and the mounts");
  absl::StatusOr<std::string> text = ReadAsCaller(caller, path, kMaxSecretBytes);
  if (text.ok()) RETURN_IF_ERROR(CheckOtherNamesHidden(path, mount_plan));
  return secret.optional && absl::IsNotFound(text.status()) ? "" : text;
}

absl::StatusOr<std::string> ValueOf(const SecretRequest& secret, const Caller& caller,
                                    const MountPlan& mount_plan) {
  ASSIGN_OR_RETURN(const std::string text, ReadSecret(secret, caller, mount_plan));
  const absl::string_view value =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (value.size() > kMaxSecretBytes ||
      std::any_of(value.begin(), value.end(), absl::ascii_iscntrl))
    return Error("it must be one line of UTF-8, at most ", kMaxSecretBytes >> 10, " KiB long");
  if (!value.empty() || secret.optional) return std::string(value);
  if (!secret.file.empty()) return Error(secret.file, " is empty");
  return Error(
      "the variable ", secret.variable,
      " is not set. Set it and start picket without sudo, which drops it; or say optional: true");
}

}  // namespace

absl::StatusOr<std::string> ReadAsCaller(const Caller& caller, const std::string& path,
                                         size_t limit) {
  const UserRights rights(caller);
  return ReadFile(path, limit);
}

absl::Status PlanSecrets(const Caller& caller, const MountPlan& mount_plan, const Policy& policy,
                         GatewayPlan& plan, std::vector<EnvRequest>& variables) {
  for (const SecretRequest& secret : policy.secrets) {
    absl::StatusOr<std::string> value = ValueOf(secret, caller, mount_plan);
    if (!value.ok())
      return secret.where.Error("the secret ", secret.name, ": ", value.status().message());
    std::erase_if(variables,
                  [&secret](const EnvRequest& variable) { return variable.name == secret.name; });
    if (value->empty()) continue;
    ASSIGN_OR_RETURN(std::string placeholder, PlaceholderFor(caller, secret.name));
    plan.secrets.push_back({secret.name, std::move(placeholder), *std::move(value), secret.hosts});
    variables.push_back({secret.name, plan.secrets.back().placeholder});
  }
  return absl::OkStatus();
}

absl::Status CheckSecretsAbsent(const GatewayPlan& plan, const std::vector<std::string>& texts,
                                absl::string_view what) {
  // A shorter value could turn up in the text by chance.
  constexpr size_t kShortest = 8;
  for (const Secret& secret : plan.secrets) {
    for (const std::string& text : texts) {
      if (secret.value.size() >= kShortest && absl::StrContains(text, secret.value))
        return Error(what, " holds the value of the secret ", secret.name,
                     "; have the workload read $", secret.name, " itself");
    }
  }
  return absl::OkStatus();
}

}  // namespace picket
