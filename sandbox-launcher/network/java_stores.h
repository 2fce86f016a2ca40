// Finds the `cacerts` files by which Java runtimes decide whom to trust. Java reads no variable.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_JAVA_STORES_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_JAVA_STORES_H_

#include <string>
#include <vector>

#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/network/certificates.h"

namespace picket {

// Adds the authorities of the host's stores to `trusted`, and returns the real paths of those that
// the sandbox has. A store that a workload could write, or that cannot be read, is left alone.
std::vector<std::string> ReadJavaStores(const Caller& caller, const MountPlan& mount_plan,
                                        CertificateSet& trusted);
// The same for an image's stores.
std::vector<std::string> ReadImageJavaStores(const std::string& image, CertificateSet& trusted);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_JAVA_STORES_H_
