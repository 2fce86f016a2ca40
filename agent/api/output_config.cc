#include "agent/api/output_config.h"

#include <absl/strings/match.h>
#include <sys/un.h>

#include <algorithm>
#include <utility>

namespace picket {

absl::StatusOr<std::vector<OutputConfig>> ParseOutputs(const Yaml& node) {
  RETURN_IF_ERROR(node.ExpectKeys("outputs", kOutputNames));
  std::vector<OutputConfig> configs;
  for (const auto& [key, given] : node.entries) {
    OutputConfig& config = configs.emplace_back();
    config.kind = static_cast<OutputConfig::Kind>(std::ranges::find(kOutputNames, key->text) -
                                                  kOutputNames.begin());
    if (config.kind == OutputConfig::kWebhook) {
      ASSIGN_OR_RETURN(config.target, given->Text("the webhook's URL"));
      if (!absl::StartsWith(config.target, "https://") &&
          !absl::StartsWith(config.target, "http://"))
        return given->where.Error("a webhook's URL starts with https:// or http://");
      config.only_violations = true;
      continue;
    }
    const Yaml* records = given.get();
    if (config.kind == OutputConfig::kSyslog) config.target = "/dev/log";
    if (config.kind == OutputConfig::kSyslog && given->is_map()) {
      RETURN_IF_ERROR(given->ExpectKeys("syslog", {"records", "socket"}));
      records = given->Find("records");
      if (const Yaml* socket = given->Find("socket")) {
        ASSIGN_OR_RETURN(config.target, socket->Text("socket"));
      }
    }
    ASSIGN_OR_RETURN(
        const size_t choice,
        records != nullptr ? records->Choice("choice of records", {"all", "violations"}) : 0);
    config.only_violations = choice == 1;
  }
  return configs;
}

}  // namespace picket
