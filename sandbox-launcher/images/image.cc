#include "sandbox-launcher/images/image.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/strip.h"
#include "audit/trail/node_key.h"
#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/images/image_cache.h"
#include "sandbox-launcher/images/manifest.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/tiers/spawn.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

// An image in the cache.
struct Cached {
  Manifest manifest;
  Fd lock;
  bool is_new = false;
};

// As the caller, with the caller's logins and proxies.
absl::StatusOr<std::string> Skopeo(std::vector<std::string> arguments, const Caller& caller) {
  std::vector<std::string> environment = {"HOME=" + caller.home};
  for (const char* name :
       {"XDG_RUNTIME_DIR", "REGISTRY_AUTH_FILE", "DOCKER_CONFIG", "SSL_CERT_FILE", "HTTPS_PROXY",
        "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"}) {
    if (const auto value = caller.Variable(name))
      environment.push_back(absl::StrCat(name, "=", *value));
  }
  // Without it, skopeo looks in a folder that only root may read.
  if (!caller.Variable("XDG_RUNTIME_DIR")) environment.emplace_back("XDG_RUNTIME_DIR=/nonexistent");
  arguments.insert(arguments.begin(), "skopeo");
  return RunProgram(
      arguments,
      [&] {
        RETURN_IF_ERROR(Check(chdir("/"), "cannot enter /"));
        SwitchIdentity({});
        return DropPrivileges(caller.uid, caller.gid, caller.groups);
      },
      environment);
}

// Leaves out the layers where the cache has them.
absl::StatusOr<Cached> Pull(const std::string& reference, const Caller& caller,
                            const ImageCache& cache, Reporter& reporter) {
  if (!FindSystemProgram("skopeo"))
    return Error("no file is named ", reference,
                 ", and a registry's image needs skopeo (apt-get install skopeo)");
  const std::string source = absl::StrCat("docker://", absl::StripPrefix(reference, "docker://"));
  const absl::StatusOr<std::string> config =
      Skopeo({"inspect", "--raw", "--config", source}, caller);
  if (!config.ok())
    return Error("no file is named ", reference,
                 ", and no registry gave it: ", config.status().message());
  ASSIGN_OR_RETURN(const std::string listed, Skopeo({"inspect", "--raw", source}, caller));
  ASSIGN_OR_RETURN(Manifest manifest, ReadConfiguration(*config));
  manifest.digest = "sha256:" + Sha256(listed);
  if (absl::StatusOr<Fd> lock = cache.Use(manifest.id); lock.ok())
    return Cached{std::move(manifest), *std::move(lock)};

  reporter.Tell("pulling " + reference);
  ASSIGN_OR_RETURN(const StagingFolder staging, cache.Stage());
  const std::string folder = staging.path() + "/pull";
  {
    const RootRights root;
    RETURN_IF_ERROR(MakeFolder(folder, 0700));
    RETURN_IF_ERROR(
        Check(chown(folder.c_str(), caller.uid, caller.gid), "cannot hand over ", folder));
  }
  // Only this form keeps the configuration and the layers as they are, whatever their compression.
  RETURN_IF_ERROR(Skopeo({"copy", "--quiet", source, "dir:" + folder}, caller).status());
  ASSIGN_OR_RETURN(const ImageStore store, ImageStore::At(folder));
  ASSIGN_OR_RETURN(const Manifest pulled, ReadManifest(store, ""));
  if (pulled.id != manifest.id) return Error(reference, " changed while it was pulled; try again");
  ASSIGN_OR_RETURN(Fd lock, cache.Add(store, pulled));
  return Cached{std::move(manifest), std::move(lock), true};
}

absl::StatusOr<Cached> Load(const std::string& reference, const ImageCache& cache,
                            Reporter& reporter) {
  // A tag may have colons itself, and so may a path.
  size_t split = reference.size();
  while (split != std::string::npos && access(reference.substr(0, split).c_str(), F_OK) != 0)
    split = reference.rfind(':', split - 1);
  ASSIGN_OR_RETURN(const ImageStore store, ImageStore::At(reference.substr(0, split)));
  ASSIGN_OR_RETURN(
      Manifest manifest,
      ReadManifest(store, split < reference.size() ? reference.substr(split + 1) : ""));
  if (absl::StatusOr<Fd> lock = cache.Use(manifest.id); lock.ok())
    return Cached{std::move(manifest), *std::move(lock)};
  reporter.Tell("unpacking " + reference);
  ASSIGN_OR_RETURN(Fd lock, cache.Add(store, manifest));
  return Cached{std::move(manifest), std::move(lock), true};
}

bool IsRootFolder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) &&
         !std::filesystem::exists(path + "/oci-layout", ignored) &&
         !std::filesystem::exists(path + "/manifest.json", ignored);
}

}  // namespace

Json Image::Describe() const {
  Json described = {{"reference", reference}};
  if (!id.empty()) described.update({{"digest", digest}, {"id", id}});
  return described;
}

absl::StatusOr<Image> ObtainImage(const std::string& reference, const Caller& caller,
                                  const Retention& retention, Reporter& reporter) {
  const bool is_path = reference[0] == '/';
  if (is_path && IsRootFolder(reference)) {
    const std::string root = RealPath(reference).value_or(reference);
    if (IsWithin(RealPath(caller.state.path()).value_or(""), root))
      return Error(root, " holds Picket's state folder, which no workload may see");
    if (root != reference)
      return Error(reference,
                   " goes through a link, which a workload could have made; name the real path");
    ASSIGN_OR_RETURN(Fd tree, CloneHostTree(root, false));
    return Image{reference, std::move(tree)};
  }
  const ImageCache cache(StateFolder(RealPath(caller.state.path()).value_or("")).images(),
                         caller.served ? std::optional(caller.uid) : std::nullopt);
  ASSIGN_OR_RETURN(Cached cached, is_path ? Load(reference, cache, reporter)
                                          : Pull(reference, caller, cache, reporter));
  cache.Prune(retention, cached.is_new);
  Manifest& manifest = cached.manifest;
  const std::string folder = cache.FolderOf(manifest.id);
  const RootRights root;
  ASSIGN_OR_RETURN(Fd tree, CloneHostTree(folder + "/root", false));
  return Image{reference,
               std::move(tree),
               manifest.digest,
               manifest.id,
               std::move(manifest.environment),
               folder,
               std::move(cached.lock)};
}

}  // namespace picket
