#include "agent/cgroup_tree.h"

#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"

namespace picket {

absl::Status KillCgroup(const std::string& path) {
  return WriteExisting(path + "/cgroup.kill", "1");
}

bool IsPopulated(const std::string& path) {
  return ReadCounter(path + "/cgroup.events", "populated") == 1;
}

absl::Status RemoveCgroups(const std::vector<std::string>& paths) {
  absl::Status status;
  for (const std::string& path : paths) {
    const auto removed = [&path] {
      return rmdir(path.c_str()) == 0 || errno == ENOENT || errno == ENOTDIR;
    };
    if (removed()) continue;
    for (const std::string& name : ListFolder(path))
      RemoveCgroups({absl::StrCat(path, "/", name)}).IgnoreError();
    if (!removed()) status.Update(ErrnoError("cannot remove the cgroup ", path));
  }
  return status;
}

std::optional<int64_t> ReadCounter(const std::string& file, absl::string_view key) {
  const std::string text = ReadFile(file).value_or("");
  const std::string prefix = key.empty() ? "" : absl::StrCat(key, " ");
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (int64_t number = 0; absl::ConsumePrefix(&line, prefix) && absl::SimpleAtoi(line, &number))
      return number;
  }
  return std::nullopt;
}

}  // namespace picket
