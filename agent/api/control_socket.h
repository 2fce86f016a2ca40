// The agent's socket, which only root can use.
#ifndef PICKET_AGENT_API_CONTROL_SOCKET_H_
#define PICKET_AGENT_API_CONTROL_SOCKET_H_

#include <sys/socket.h>

#include "audit/trail/state_folder.h"
#include "base/fd.h"
#include "base/status.h"
#include "bpf/abi.h"

namespace picket {

// Of the messages and of the tables that they carry.
inline constexpr int kProtocolVersion = 200 + PK_ABI_VERSION;
// A supervisor of this version, or later, that is running through an upgrade is still served.
inline constexpr int kOldestProtocolVersion = 100 + PK_ABI_VERSION;

// Replaces whatever is at the path.
absl::StatusOr<Fd> ListenForRoot(const std::string& path, int type);
absl::StatusOr<Fd> ConnectTo(const std::string& path);

// The caller must hold the agent's lock.
absl::StatusOr<Fd> ListenForSupervisors(const StateFolder& state);
void RemoveControlSocket(const StateFolder& state);
absl::StatusOr<Fd> ConnectToControlSocket(const StateFolder& state);

}  // namespace picket

#endif  // PICKET_AGENT_API_CONTROL_SOCKET_H_
