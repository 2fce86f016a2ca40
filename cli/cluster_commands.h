// The commands that the chart and a pipeline's pods run. No help lists them.
#ifndef PICKET_CLI_CLUSTER_COMMANDS_H_
#define PICKET_CLI_CLUSTER_COMMANDS_H_

#include <optional>
#include <string>
#include <vector>

namespace picket {

// Returns the exit status, or nothing if the first argument names none of them.
std::optional<int> RunClusterCommand(const std::vector<std::string>& arguments);

}  // namespace picket

#endif  // PICKET_CLI_CLUSTER_COMMANDS_H_
