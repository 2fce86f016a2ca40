// The NRI plugin. A runtime starts containers as if a plugin that is away had agreed, so this is a
// process of its own, which outlives the agent and refuses selected containers meanwhile.
#ifndef PICKET_AGENT_CONTAINERS_NRI_PLUGIN_H_
#define PICKET_AGENT_CONTAINERS_NRI_PLUGIN_H_

#include <string>

#include "audit/trail/state_folder.h"

namespace picket {

inline constexpr const char* kNriPluginCommand = "--nri-plugin";
inline constexpr const char* kNriPluginName = "picket-nri";
// The plugin sends its process ID there after its first try to register, and closes it.
inline constexpr int kNriReportFd = 3;

// The plugin holds a lock on this file while it is registered.
inline std::string NriLockOf(const StateFolder& state) { return state.path() + "/nri.lock"; }

[[noreturn]] void RunNriPlugin(const StateFolder& state, const std::string& socket);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_NRI_PLUGIN_H_
