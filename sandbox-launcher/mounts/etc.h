// A sandbox's /etc: the host's files that tools need, and a few of its own.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_ETC_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_ETC_H_

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Where distributions keep the authorities that they trust.
inline constexpr std::array kSystemBundles = {
    "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"};
inline constexpr const char* kAddedAuthoritiesFile = "/etc/picket-ca.crt";
inline constexpr const char* kAllAuthoritiesFile = "/etc/picket-ca-bundle.crt";
inline constexpr const char* kJavaAuthoritiesFile = "/etc/picket-ca.jks";

// Paths of the host. Listed one by one, since /etc is where a host keeps its secrets.
std::vector<std::string> SharedEtcPaths();
// Whether the path is in one of those, or in a system folder.
bool IsSharedWithHost(const std::string& path);

// Names under /etc, with their content.
std::vector<std::pair<std::string, std::string>> OwnEtcFiles(const MountPlan& mount_plan);

// Of passwd or group: the sandbox's own lines, then those of an image that have other names.
std::string MergeAccounts(const std::string& own, absl::string_view image);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_ETC_H_
