// Finds and reads the host's files of settings. An earlier workload may have written some of the
// folders that they are in, such as a repository of dotfiles.
#ifndef PICKET_SANDBOX_LAUNCHER_SETTINGS_HOST_READER_H_
#define PICKET_SANDBOX_LAUNCHER_SETTINGS_HOST_READER_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "sandbox-launcher/caller.h"

namespace picket {

struct HostFile {
  std::string name;  // below the folder that was searched, with a slash before it
  absl::StatusOr<std::string> content;
  bool executable = false;
  bool in_folder = false;  // the pattern matched a folder above it
};

// Use it with the caller's rights. Its limits hold for all of its calls together.
class HostSettingsReader {
 public:
  HostSettingsReader(const Caller& caller, std::string workspace);

  // Returns each file that the glob matches below `folder`, and all in the folders that it matches.
  // `is_tools` says that `folder` is the tool's own, where only the user makes links.
  std::vector<HostFile> Read(const std::string& folder, const std::string& pattern, bool is_tools);

 private:
  absl::Status Add(const std::string& path, const std::string& name, int depth,
                   std::vector<HostFile>& files);
  absl::StatusOr<std::string> Resolve(const std::string& path, int& links_left) const;
  absl::Status CheckLink(const std::string& link, const std::string& target) const;

  std::string home_;
  std::string workspace_;
  std::string tools_folder_;
  size_t bytes_ = 0;
  size_t names_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SETTINGS_HOST_READER_H_
