// The copies of settings in a folder that is kept from run to run. The tool saves its own choices
// in them, so a start brings in only what has changed on the host since the last.
#ifndef PICKET_SANDBOX_LAUNCHER_SETTINGS_KEPT_COPIES_H_
#define PICKET_SANDBOX_LAUNCHER_SETTINGS_KEPT_COPIES_H_

#include <span>
#include <string>
#include <vector>

#include "gateway/plan.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

struct SettingsCopy {
  CopiedFile file;
  std::string entry;  // the path of its entry in the policy
  bool is_document = false;
};

// Use these with the workload's rights: all that is in the mount is hostile.

// Also takes out what one of `entries` once brought in, and the host no longer has. Returns what
// the user should be told.
std::vector<std::string> UpdateKeptCopies(const PlannedMount& kept,
                                          std::span<const SettingsCopy> copies,
                                          std::span<const SettingsRequest> entries);

// A tool may have saved a placeholder that no longer works, as "NAME": "PLACEHOLDER" in a JSON file
// directly in `folder`, which is in the mount. This puts the secret's present one there.
absl::Status RenewSavedPlaceholders(const PlannedMount& kept, const std::string& folder,
                                    std::span<const Secret> secrets);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SETTINGS_KEPT_COPIES_H_
