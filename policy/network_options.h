// The network's settings that no rule is compiled from: addresses of names, and published ports.
#ifndef PICKET_POLICY_NETWORK_OPTIONS_H_
#define PICKET_POLICY_NETWORK_OPTIONS_H_

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"

namespace picket {

struct Value;

struct PublishedPort {
  uint16_t host = 0;
  uint16_t sandbox = 0;

  Json Describe() const { return {{"host_port", host}, {"port", sandbox}}; }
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

#endif  // PICKET_POLICY_NETWORK_OPTIONS_H_
