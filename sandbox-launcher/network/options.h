// The network's settings that belong to one host, and so are flags and no part of a policy.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_OPTIONS_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_OPTIONS_H_

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"
#include "policy/model.h"

namespace picket {

struct PublishedPort {
  uint16_t host = 0;
  uint16_t sandbox = 0;
};

struct NetworkOptions {
  std::map<std::string, std::vector<std::string>> added_hosts;
  std::string resolver;
  std::vector<PublishedPort> published;
  std::map<std::string, std::string> peer_ids;  // where a peer's name is not its sandbox's ID

  // Parses --add-host NAME:IP.
  absl::Status AddHost(const Value& value);
  // Parses the resolver's address, as IP or IP:PORT.
  absl::Status SetResolver(const Value& value);
  // Parses --publish PORT or HOST_PORT:PORT.
  absl::Status Publish(const Value& value);

  // Returns these settings as the trail's first record holds them.
  Json Describe() const;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_OPTIONS_H_
