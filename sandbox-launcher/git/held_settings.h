// Carries the workload's harmless settings to a file of the host's, and holds back the others.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_HELD_SETTINGS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_HELD_SETTINGS_H_

#include <optional>
#include <string>

#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/git/place_files.h"

namespace picket {

// `before` and `after` are the file as the workload found it and left it, and `host` what the inert
// changes go into. The host's file at `path` becomes the result. Use it with the user's rights.
absl::StatusOr<std::optional<HeldChange>> HoldRiskySettings(const Caller& caller,
                                                            const std::string& path,
                                                            const PlaceFile& before,
                                                            const PlaceFile& after,
                                                            const PlaceFile& host);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_HELD_SETTINGS_H_
