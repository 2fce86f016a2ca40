// A sandbox's /etc: the host's files that tools need, and a few of its own.
#ifndef PICKET_SANDBOX_LAUNCHER_ETC_H_
#define PICKET_SANDBOX_LAUNCHER_ETC_H_

#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/view.h"

namespace picket {

// Paths of the host. Listed one by one, since /etc is where a host keeps its secrets.
std::vector<std::string> SharedEtcPaths();

// Names under /etc, with their content.
std::vector<std::pair<std::string, std::string>> OwnEtcFiles(const View& view);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ETC_H_
