// Serves the agent's metrics and health over HTTP, on a thread of its own. The server that comes
// with the Prometheus library has no IPv6 in Debian's build.
#ifndef PICKET_AGENT_STATUS_SERVER_H_
#define PICKET_AGENT_STATUS_SERVER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "base/event_loop.h"

namespace picket {

class StatusServer {
 public:
  struct Page {
    int status = 404;
    std::string type = "text/plain";
    std::string body;
  };
  using Handler = std::function<Page(absl::string_view path)>;

  // The address is PORT for loopback, IP:PORT, or :PORT for every address of both families.
  static absl::Status CheckAddress(const std::string& address);
  static absl::StatusOr<std::unique_ptr<StatusServer>> Start(const std::string& address,
                                                             Handler handler);
  ~StatusServer();

 private:
  struct Client;

  explicit StatusServer(Handler handler) : handler_(std::move(handler)) {}

  void Accept();
  void Read(uint64_t number);
  void Drop(uint64_t number);

  const Handler handler_;
  Fd listener_;
  std::unique_ptr<EventLoop> loop_;
  std::map<uint64_t, std::shared_ptr<Client>> clients_;  // in the order of their coming
  uint64_t accepted_ = 0;
  std::thread thread_;
};

}  // namespace picket

#endif  // PICKET_AGENT_STATUS_SERVER_H_
