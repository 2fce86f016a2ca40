#include "sandbox-launcher/network/java_stores.h"

#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <map>

#include "base/files.h"
#include "sandbox-launcher/mounts/etc.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

// Each store's real path below `root`, with a handle to it.
std::map<std::string, Fd> FindJavaStores(const std::string& root, std::vector<std::string> homes,
                                         std::vector<std::string> parents) {
  const Fd top = Open(root, O_PATH).value_or(Fd());
  parents.insert(parents.end(), {"/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/usr/local",
                                 "/opt", "/opt/java"});
  for (const std::string& parent : parents) {
    const Fd folder = FindInRoot(top, parent);
    for (const std::string& name : ListFolder(PathOfFd(folder.get())))
      homes.push_back(AbsolutePath(name, parent));
  }
  std::map<std::string, Fd> stores;
  const size_t prefix = root == "/" ? 0 : RealPath(root).value_or(root).size();
  for (const std::string& home : homes) {
    for (const char* store : {"/lib/security/cacerts", "/jre/lib/security/cacerts"}) {
      Fd file = FindInRoot(top, home + store);
      const std::optional<std::string> real =
          file.valid() ? RealPath(PathOfFd(file.get())) : std::nullopt;
      if (struct stat info{}; real && fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode))
        stores[real->substr(prefix)] = std::move(file);
    }
  }
  return stores;
}

bool AddStore(const Fd& store, CertificateSet& trusted) {
  constexpr size_t kLargestStore = 8 << 20;
  return trusted.AddJavaStore(ReadFile(PathOfFd(store.get()), kLargestStore).value_or("")) > 0;
}

}  // namespace

std::vector<std::string> ReadJavaStores(const Caller& caller, const MountPlan& mount_plan,
                                        CertificateSet& trusted) {
  const UserRights rights(caller);
  std::vector<std::string> homes = {caller.Variable("JAVA_HOME").value_or("/usr")};
  for (const std::string& folder : std::vector<std::string>(
           absl::StrSplit(caller.Variable("PATH").value_or(""), ':', absl::SkipEmpty()))) {
    if (const std::optional<std::string> java = RealPath(folder + "/java"))
      homes.push_back(ParentOf(ParentOf(*java)));
  }
  std::vector<std::string> paths;
  for (const auto& [path, store] :
       FindJavaStores("/", homes,
                      {caller.home + "/.sdkman/candidates/java", caller.home + "/.jdks",
                       caller.home + "/.local/share/mise/installs/java"})) {
    const PlannedMount* mount = mount_plan.MountOf(path);
    const bool is_shown =
        mount_plan.Shows(path) || (mount_plan.image.empty() && IsSharedWithHost(path));
    if (is_shown && (mount == nullptr || !mount->writable) &&
        !IsWithin(path, mount_plan.anchors.workspace) && AddStore(store, trusted))
      paths.push_back(path);
  }
  return paths;
}

std::vector<std::string> ReadImageJavaStores(const std::string& image, CertificateSet& trusted) {
  std::vector<std::string> paths;
  for (const auto& [path, store] : FindJavaStores(image, {}, {})) {
    if (AddStore(store, trusted)) paths.push_back(path);
  }
  return paths;
}

}  // namespace picket
