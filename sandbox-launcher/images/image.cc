#include "sandbox-launcher/images/image.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/strip.h"
#include "audit/trail/node_key.h"
#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/images/layer.h"
#include "sandbox-launcher/images/manifest.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {
namespace {

constexpr const char* kDigestPrefix = "sha256:";

class Cache {
 public:
  explicit Cache(std::string folder) : folder_(std::move(folder)) {}
  ~Cache() {
    if (lock_.valid()) EmptyStaging();
  }

  std::string FolderOf(const std::string& id) const {
    return absl::StrCat(folder_, "/", absl::StripPrefix(id, kDigestPrefix));
  }
  bool Has(const std::string& id) const { return access(FolderOf(id).c_str(), F_OK) == 0; }

  // Waits for any other run that is adding an image, and returns a folder to work in.
  absl::StatusOr<std::string> Stage(const std::string& name) {
    if (!lock_.valid()) {
      // Closed to others, since an image may hold set-user-ID programs.
      RETURN_IF_ERROR(MakeFolder(folder_, 0700));
      ASSIGN_OR_RETURN(lock_, Open(folder_, O_RDONLY));
      RETURN_IF_ERROR(Check(flock(lock_.get(), LOCK_EX), "cannot lock ", folder_));
      EmptyStaging();
      RETURN_IF_ERROR(MakeFolder(folder_ + "/staging", 0700));
    }
    std::string folder = absl::StrCat(folder_, "/staging/", name);
    RETURN_IF_ERROR(MakeFolder(folder, 0700));
    return folder;
  }

  // The image appears by one rename, so an interrupted run leaves no half of it.
  absl::Status Add(const ImageStore& store, const Manifest& manifest) {
    ASSIGN_OR_RETURN(const std::string staged, Stage("image"));
    if (Has(manifest.id)) return absl::OkStatus();
    RETURN_IF_ERROR(MakeFolder(staged + "/root", 0755));
    for (const Layer& layer : manifest.layers) {
      ASSIGN_OR_RETURN(const ByteSource bytes, store.Open(layer.name));
      if (const absl::Status applied = ApplyLayer(bytes, layer.content_digest, staged + "/root");
          !applied.ok())
        return Error("the layer ", layer.name, ": ", applied.message());
    }
    RETURN_IF_ERROR(Check(syncfs(lock_.get()), "cannot store the image"));
    return Check(rename(staged.c_str(), FolderOf(manifest.id).c_str()), "cannot store the image");
  }

 private:
  void EmptyStaging() const {
    std::error_code ignored;
    std::filesystem::remove_all(folder_ + "/staging", ignored);
  }

  std::string folder_;
  Fd lock_;
};

// As the caller, with the caller's logins and proxies.
absl::StatusOr<std::string> Skopeo(std::vector<std::string> arguments, const Caller& caller,
                                   const std::string& folder) {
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
        RETURN_IF_ERROR(Check(chdir(folder.c_str()), "cannot enter ", folder));
        return DropPrivileges(caller.uid, caller.gid, caller.groups);
      },
      environment);
}

// Leaves out the layers where the cache has them.
absl::StatusOr<Manifest> Pull(const std::string& reference, const Caller& caller, Cache& cache,
                              Reporter& reporter) {
  if (!FindSystemProgram("skopeo"))
    return Error("no file is named ", reference,
                 ", and a registry's image needs skopeo (apt-get install skopeo)");
  const std::string source = absl::StrCat("docker://", absl::StripPrefix(reference, "docker://"));
  const absl::StatusOr<std::string> config =
      Skopeo({"inspect", "--raw", "--config", source}, caller, "/");
  if (!config.ok())
    return Error("no file is named ", reference,
                 ", and no registry gave it: ", config.status().message());
  ASSIGN_OR_RETURN(const std::string listed, Skopeo({"inspect", "--raw", source}, caller, "/"));
  ASSIGN_OR_RETURN(Manifest manifest, ReadConfiguration(*config));
  manifest.digest = kDigestPrefix + Sha256(listed);
  if (cache.Has(manifest.id)) return manifest;

  reporter.Tell("pulling " + reference);
  ASSIGN_OR_RETURN(const std::string folder, cache.Stage("pull"));
  RETURN_IF_ERROR(
      Check(chown(folder.c_str(), caller.uid, caller.gid), "cannot hand over ", folder));
  // The caller cannot reach the folder by its path.
  RETURN_IF_ERROR(
      Skopeo({"copy", "--quiet", source, "docker-archive:/proc/self/cwd/image.tar"}, caller, folder)
          .status());
  ASSIGN_OR_RETURN(const ImageStore store, ImageStore::At(folder + "/image.tar"));
  ASSIGN_OR_RETURN(const Manifest pulled, ReadManifest(store, ""));
  if (pulled.id != manifest.id) return Error(reference, " changed while it was pulled; try again");
  RETURN_IF_ERROR(cache.Add(store, pulled));
  return manifest;
}

absl::StatusOr<Manifest> Load(const std::string& reference, Cache& cache, Reporter& reporter) {
  // A tag may have colons itself, and so may a path.
  size_t split = reference.size();
  while (split != std::string::npos && access(reference.substr(0, split).c_str(), F_OK) != 0)
    split = reference.rfind(':', split - 1);
  ASSIGN_OR_RETURN(const ImageStore store, ImageStore::At(reference.substr(0, split)));
  ASSIGN_OR_RETURN(
      Manifest manifest,
      ReadManifest(store, split < reference.size() ? reference.substr(split + 1) : ""));
  if (cache.Has(manifest.id)) return manifest;
  reporter.Tell("unpacking " + reference);
  RETURN_IF_ERROR(cache.Add(store, manifest));
  return manifest;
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
                                  Reporter& reporter) {
  const bool is_path = reference[0] == '/';
  if (is_path && IsRootFolder(reference)) {
    const std::string root = RealPath(reference).value_or(reference);
    if (IsWithin(RealPath(caller.state.path()).value_or(""), root))
      return Error(root, " holds Picket's state folder, which no workload may see");
    if (root != reference)
      return Error(reference,
                   " goes through a link, which a workload could have made; name the real path");
    return Image{reference, root};
  }
  Cache cache(caller.state.images());
  ASSIGN_OR_RETURN(Manifest manifest, is_path ? Load(reference, cache, reporter)
                                              : Pull(reference, caller, cache, reporter));
  return Image{reference, cache.FolderOf(manifest.id) + "/root", manifest.digest, manifest.id,
               std::move(manifest.environment)};
}

}  // namespace picket
