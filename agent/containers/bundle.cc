#include "agent/containers/bundle.h"

#include "absl/strings/strip.h"
#include "base/files.h"

namespace picket {

std::string BundleOf(const std::vector<std::string>& command) {
  for (size_t i = 0; i < command.size(); ++i) {
    if ((command[i] == "--bundle" || command[i] == "-b") && i + 1 < command.size())
      return command[i + 1];
    if (absl::string_view path = command[i]; absl::ConsumePrefix(&path, "--bundle="))
      return std::string(path);
  }
  return ".";
}

absl::StatusOr<Json> ReadBundle(const std::string& bundle) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(bundle + "/config.json", 64 << 20));
  Json config = Json::parse(text, nullptr, false);
  if (!config.is_object()) return Error(bundle, "/config.json is not a container's configuration");
  return config;
}

}  // namespace picket
