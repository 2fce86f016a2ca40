#include "control/snapshot.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arpa/inet.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/json_fields.h"
#include "bpf/abi.h"
#include "control/cgroup_tree.h"
#include "policy/address.h"

namespace picket {

namespace {

using Columns = std::vector<std::string>;

std::string TargetOf(const std::string& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored);
}

// /proc gives each word of an address in this machine's order.
std::string EndpointOf(const std::string& hex) {
  const size_t words = hex.find(':') / 8;
  std::array<uint32_t, 4> address = {0, 0, htonl(0xffff), 0};
  for (size_t i = 0; i < words && words <= 4; ++i)
    address[4 - words + i] = std::stoul(hex.substr(8 * i, 8), nullptr, 16);
  const auto port = std::stoi(hex.substr(hex.find(':') + 1), nullptr, 16);
  if ((ntohl(address[3]) & ~PK_TICKET_MASK) == PK_TICKET_BASE)
    return absl::StrCat("connection ", ntohl(address[3]) & PK_TICKET_MASK);
  return JoinHostAndPort(Address{std::bit_cast<std::array<uint8_t, 16>>(address)}.ToString(), port);
}

// By the name that a descriptor's link has.
std::map<std::string, std::string> SocketsOf(const std::string& process) {
  std::map<std::string, std::string> sockets;
  for (const char* table : {"tcp", "tcp6", "udp", "udp6"}) {
    const std::string text = ReadFile(absl::StrCat(process, "/net/", table), 16 << 20).value_or("");
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      const Columns columns = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (columns.size() > 9 && columns[0] != "sl")
        sockets["socket:[" + columns[9] + "]"] = absl::StrCat(
            table, " ", EndpointOf(columns[1]),
            absl::EndsWith(columns[2], ":0000") ? "" : " to " + EndpointOf(columns[2]));
    }
  }
  return sockets;
}

}  // namespace

SnapshotRecord TakeSnapshot(const std::vector<pid_t>& members, bool has_init) {
  constexpr size_t kMostOpen = 128;
  constexpr size_t kMostArgumentBytes = 2048;
  SnapshotRecord snapshot;
  std::map<std::string, std::map<std::string, std::string>> by_network;
  size_t bytes = 0;
  for (const pid_t member : members) {
    const std::string process = absl::StrCat("/proc/", member);
    const std::string program = TargetOf(process + "/exe");
    const auto parent = static_cast<pid_t>(StatusNumber(process, "PPid:"));
    // Init's parent is outside.
    if (has_init && std::ranges::count(members, parent) == 0) continue;
    std::string arguments(kMostArgumentBytes, '\0');
    arguments.resize(
        std::max<ssize_t>(0, read(Open(process + "/cmdline", O_RDONLY).value_or(Fd()).get(),
                                  arguments.data(), arguments.size())));
    SnapshotProcess entry{
        .pid = StatusNumber(process, "NSpid:"),
        .parent_pid = StatusNumber(absl::StrCat("/proc/", parent), "NSpid:"),
        .program = program,
        .args = Columns(absl::StrSplit(absl::StripSuffix(arguments, {"\0", 1}), '\0')),
        .cwd = TargetOf(process + "/cwd"),
        .open = Columns()};
    const auto [network, fresh] = by_network.try_emplace(TargetOf(process + "/ns/net"));
    if (fresh) network->second = SocketsOf(process);
    const Columns descriptors = ListFolder(process + "/fd");
    for (size_t i = 0; i < descriptors.size() && i < kMostOpen; ++i) {
      const std::string target = TargetOf(absl::StrCat(process, "/fd/", descriptors[i]));
      entry.open->push_back(
          absl::StrCat(descriptors[i], " ",
                       network->second.contains(target) ? network->second[target] : target));
    }
    bytes += ToLine(ToJson(entry)).size() + 1;
    if (descriptors.size() > kMostOpen || bytes > kMaxSnapshotBytes) snapshot.truncated = true;
    if (bytes > kMaxSnapshotBytes) break;
    snapshot.processes.push_back(std::move(entry));
  }
  return snapshot;
}

SnapshotRecord ReadGuestSnapshot(absl::string_view bytes) {
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth < 5;
  };
  SnapshotRecord snapshot =
      FromJson<SnapshotRecord>(Json::parse(bytes.begin(), bytes.end(), shallow, false))
          .value_or(SnapshotRecord{.truncated = true});
  snapshot.connections.reset();
  return snapshot;
}

}  // namespace picket
