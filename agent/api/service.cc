#include "agent/api/service.h"

#include <sys/socket.h>

#include <climits>
#include <span>
#include <vector>

namespace picket {

absl::StatusOr<SocketPeer> PeerOf(int socket) {
  ucred ids{};
  socklen_t size = sizeof(ids);
  RETURN_IF_ERROR(Check(getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &ids, &size),
                        "cannot identify the other end of a socket"));
  std::vector<gid_t> groups(NGROUPS_MAX);
  size = groups.size() * sizeof(gid_t);
  RETURN_IF_ERROR(Check(getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size),
                        "cannot find the groups of user ", ids.uid));
  const std::span held = std::span(groups).first(size / sizeof(gid_t));
  return SocketPeer{ids.pid, ids.uid, ids.gid, {held.begin(), held.end()}};
}

}  // namespace picket
