#include "control/gvisor/trace_events.h"

#include <endian.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "control/jail.h"

namespace picket {
namespace {

std::string ResolveInRoot(const Fd& root, const std::string& path) {
  std::error_code error;
  const std::string top = std::filesystem::read_symlink(PathOfFd(root.get()), error);
  const std::string real =
      std::filesystem::read_symlink(PathOfFd(FindInRoot(root, path).get()), error);
  return error ? path : std::string(absl::StripPrefix(real, top == "/" ? "" : top));
}

// The interpreter, then its argument if there is one. Empty unless the file is a script.
std::vector<std::string> ReadFirstLine(const Fd& file) {
  std::array<char, 256> start{};
  const ssize_t size = read(Open(PathOfFd(file.get()), O_RDONLY).value_or(Fd()).get(), start.data(),
                            start.size() - 1);
  absl::string_view line = size > 0 ? start.data() : "";
  if (!absl::ConsumePrefix(&line, "#!")) return {};
  return absl::StrSplit(absl::StripAsciiWhitespace(line.substr(0, line.find('\n'))),
                        absl::MaxSplits(absl::ByAnyChar(" \t"), 1), absl::SkipEmpty());
}

std::optional<uint32_t> VirtualAddressIndex(const Address& address) {
  const auto words = std::bit_cast<std::array<uint64_t, 2>>(address.bytes);
  uint64_t index = PK_MAX_NAMES;
  if (address.is_v4()) index = static_cast<uint32_t>(be64toh(words[1])) ^ PK_VIRTUAL_IPV4;
  if (be64toh(words[0]) == PK_VIRTUAL_IPV6) index = be64toh(words[1]);
  return index < PK_MAX_NAMES ? std::optional<uint32_t>(index) : std::nullopt;
}

Event UnixEvent(const TraceMessage& connect) {
  const std::string name = connect.path.substr(sizeof(sa_family_t));
  return {.kind = PK_CONNECT,
          .path = name[0] == '\0' ? "@" + name.substr(1) : AbsolutePath(name.c_str(), connect.cwd),
          .protocol = PK_UNIX,
          .facts = static_cast<uint8_t>(FoundFile(connect.error) ? PK_EXISTS : 0)};
}

}  // namespace

bool FoundFile(uint32_t error) {
  return error != ENOENT && error != ENOTDIR && error != ENAMETOOLONG && error != EFAULT;
}

std::string RequestedPath(const TraceMessage& call) {
  // A descriptor's path is given from outside the jail.
  const std::string base =
      call.fd_path.empty() ? call.cwd : std::string(absl::StripPrefix(call.fd_path, kJail));
  return AbsolutePath(call.path, absl::StartsWith(base, "/") ? base : "/");
}

std::optional<Event> OpenEvent(const TraceMessage& open) {
  if ((open.flags & O_PATH) != 0 || open.path.empty()) return std::nullopt;
  Event event{.kind = PK_FILE, .path = RequestedPath(open)};
  if (FoundFile(open.error)) event.facts = PK_EXISTS;
  if ((open.flags & O_ACCMODE) != O_WRONLY) event.access = PK_READ;
  const bool is_device = (IsWithin(event.path, "/dev") && !IsWithin(event.path, "/dev/shm")) ||
                         IsWithin(event.path, "/proc/self/fd");
  if (!is_device && (open.flags & (O_ACCMODE | O_TRUNC)) != 0) event.access |= PK_WRITE;
  if (!is_device && (open.flags & O_CREAT) != 0) event.access |= PK_CREATE;
  return event.access != 0 ? std::optional(event) : std::nullopt;
}

Event ExecEvent(const std::optional<TraceMessage>& call, const TraceMessage* done, const Fd& root,
                absl::Time start) {
  Event event{.kind = PK_EXEC};
  if (!call && done == nullptr) {
    event.unknown = PK_UNKNOWN_PROGRAM | PK_UNKNOWN_ARGS | PK_UNKNOWN_WRITTEN;
    return event;
  }
  Program& program = event.program;
  program.invoked_as = call ? RequestedPath(*call) : done->path;
  program.path = done != nullptr ? done->path : ResolveInRoot(root, program.invoked_as);
  event.args = done != nullptr ? done->args : call->args;

  const Fd file = FindInRoot(root, program.path);
  struct stat info{};
  // One that the host cannot find was made in the sandbox's memory, or has been removed.
  const bool found = fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode);
  if (!found || absl::TimeFromTimespec(info.st_ctim) >= start) event.facts = PK_WRITTEN;
  // Only a program is opened. Opening $PICKET_DENIALS would have this process wait for itself.
  const bool can_run = found && (info.st_mode & 0111) != 0;
  std::vector<std::string> words = can_run ? ReadFirstLine(file) : std::vector<std::string>();
  if (words.empty()) return event;
  words.push_back(call ? call->path : program.path);
  program.interpreter = AbsolutePath(words[0], "/");
  program.path = ResolveInRoot(root, program.interpreter);
  if (!event.args.empty()) event.args.erase(event.args.begin());
  event.args.insert(event.args.begin(), words.begin(), words.end());
  return event;
}

std::optional<Event> ConnectEvent(const TraceMessage& connect, uint8_t protocol,
                                  const std::map<uint32_t, ResolvedName>& names,
                                  const std::vector<uint16_t>& host_ports) {
  sockaddr_in6 ipv6{};
  connect.path.copy(reinterpret_cast<char*>(&ipv6), sizeof(ipv6));
  if (ipv6.sin6_family == AF_UNIX && connect.path.size() > sizeof(sa_family_t))
    return UnixEvent(connect);
  Event event{
      .kind = PK_CONNECT, .port = ntohs(ipv6.sin6_port), .protocol = protocol, .facts = PK_EXISTS};
  const Address any_ipv4 = *Address::Parse("0.0.0.0");
  if (ipv6.sin6_family == AF_INET6) {
    std::memcpy(event.address.bytes.data(), &ipv6.sin6_addr, sizeof(in6_addr));
  } else if (ipv6.sin6_family == AF_INET) {
    event.address = any_ipv4;
    std::memcpy(&event.address.bytes[12], &ipv6.sin6_flowinfo, sizeof(in_addr));
  } else {
    return std::nullopt;
  }
  const Address localhost = *Address::Parse(event.address.is_v4() ? "127.0.0.1" : "::1");
  if (event.address == any_ipv4 || event.address == Address()) event.address = localhost;
  if (const auto name = names.find(VirtualAddressIndex(event.address).value_or(0));
      name != names.end()) {
    event.host = name->second.host;
    event.address = name->second.address;
    event.facts |= PK_OUTSIDE;
  } else if (!event.address.is_loopback()) {
    event.facts |= PK_OUTSIDE;
  } else if (event.address.is_v4() && event.port == PK_GATEWAY_PORT) {
    event.kind = PK_DNS;
  } else if (event.address == localhost) {
    event.host = "localhost";
    if (protocol == PK_TCP && std::count(host_ports.begin(), host_ports.end(), event.port) > 0)
      event.facts |= PK_OUTSIDE;
  }
  return event;
}

}  // namespace picket
