// The places from which git on the host takes its settings and the programs that it runs, whether
// or not they exist yet. Every condition of an include is taken to hold.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_PLACES_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_PLACES_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policy/compile/file_trees.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/git/user_git_settings.h"

namespace picket {

// Goes on by name where a part is missing, as at the end of a dangling link.
ResolvedPath ResolveOnHost(const std::string& path);

struct GitPlace {
  enum class Kind {
    kLink,      // on the way to another place
    kSettings,  // a file of them that no work tree has
    kFolder,
    kFile,
  };

  Kind kind = Kind::kFile;
  std::string path;
  // It is absent and seldom made, so it is not worth a placeholder.
  bool is_unlikely = false;
};

class GitPlaceFinder {
 public:
  GitPlaceFinder(const Caller& caller, const UserGitSettings& user);

  // Those of the system's and the user's own settings, as far as no repository decides them.
  std::vector<GitPlace> OfUser();
  std::vector<GitPlace> Of(const Repository& repository);

  // The folders whose hooks git copies into a new repository.
  std::vector<std::string> TemplateHooks() const;

 private:
  void AddSettingsFile(const std::string& path, int depth);
  void AddNamedBy(const GitEntry& entry, int depth);
  void AddHooks(const std::string& folder);
  void AddProgram(const std::string& path);
  std::string Resolve(const std::string& path);
  std::optional<std::string> PathOfValue(const std::string& value) const;

  const Caller& caller_;
  GitEntries user_;
  std::set<std::string> user_files_;
  // Of the current call.
  Repository repository_;
  bool uses_work_tree_settings_ = false;
  std::vector<GitPlace> places_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_PLACES_H_
