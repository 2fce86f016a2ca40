// The connection to a runtime's NRI socket: two ttRPC channels, multiplexed. The plugin calls the
// runtime on one, and serves it on the other.
#ifndef PICKET_AGENT_CONTAINERS_NRI_CONNECTION_H_
#define PICKET_AGENT_CONTAINERS_NRI_CONNECTION_H_

#include <string>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

class NriConnection {
 public:
  struct Request {
    uint32_t stream = 0;
    std::string method;
    std::string payload;
  };

  // Also asks to be registered. A runtime that refuses closes the connection.
  static absl::StatusOr<NriConnection> Open(const std::string& socket);

  // Waits for the next.
  absl::StatusOr<Request> Receive();
  absl::Status Reply(const Request& request, const absl::StatusOr<std::string>& payload) const;
  void Close() { socket_.Close(); }

 private:
  explicit NriConnection(Fd socket) : socket_(std::move(socket)) {}

  absl::Status Send(uint32_t channel, uint32_t stream, uint8_t type,
                    const std::string& message) const;
  absl::StatusOr<std::string> Read(size_t size) const;

  Fd socket_;
  std::string requests_;  // what has come of the next ones
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_NRI_CONNECTION_H_
