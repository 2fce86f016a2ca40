// Makes one kernel request, and prints "ok" or the name of the error.
//   syscall NUMBER [ARGUMENT...]   an argument is a number or a string
//   syscall32 NUMBER               through the 32-bit entry
//   tcp|udp IP PORT                listens there, reaches itself, and also prints "arrived"
//   unix PATH                      connects, and sends "hello"
//   fork COUNT                     prints how many children it got
//   allocate MIB
//   open PATH COUNT
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace {

using Words = std::vector<std::string>;

long Number(const std::string& word) { return std::strtol(word.c_str(), nullptr, 0); }

long Syscall(const Words& words) {
  std::array<long, 7> values{};
  for (size_t i = 1; i < words.size(); ++i) {
    values.at(i - 1) = std::isdigit(words[i][0]) != 0 ? Number(words[i])
                                                      : reinterpret_cast<long>(words[i].c_str());
  }
  return syscall(values[0], values[1], values[2], values[3], values[4], values[5], values[6]);
}

long Syscall32(long number) {
  asm volatile("int $0x80" : "+a"(number) : : "memory");
  errno = static_cast<int>(-number);
  return number;
}

long ReachSelf(const Words& words, int type) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  addrinfo* found = nullptr;
  if (getaddrinfo(words.at(1).c_str(), words.at(2).c_str(), &hints, &found) != 0) std::abort();
  const int server = socket(found->ai_family, type, 0);
  const int client = socket(found->ai_family, type, 0);
  if (bind(server, found->ai_addr, found->ai_addrlen) != 0 ||
      (type == SOCK_STREAM && listen(server, 1) != 0))
    std::abort();
  const long result = type == SOCK_STREAM
                          ? connect(client, found->ai_addr, found->ai_addrlen)
                          : sendto(client, "x", 1, 0, found->ai_addr, found->ai_addrlen);
  const int error = errno;
  if (pollfd arrival{server, POLLIN, 0}; poll(&arrival, 1, result < 0 ? 50 : 10'000) == 1)
    std::puts("arrived");
  errno = error;
  return result;
}

long Greet(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int client = socket(AF_UNIX, SOCK_STREAM, 0);
  return connect(client, reinterpret_cast<sockaddr*>(&address), sizeof(address)) < 0
             ? -1
             : write(client, "hello", 5);
}

long Fork(long count) {
  long children = 0;
  for (long i = 0; i < count; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(pause());
    if (child > 0) ++children;
  }
  return std::printf("%ld\n", children);
}

long Run(const Words& words) {
  const std::string& verb = words.at(0);
  if (verb == "syscall") return Syscall(words);
  if (verb == "syscall32") return Syscall32(Number(words.at(1)));
  if (verb == "tcp" || verb == "udp")
    return ReachSelf(words, verb == "tcp" ? SOCK_STREAM : SOCK_DGRAM);
  if (verb == "unix") return Greet(words.at(1));
  if (verb == "fork") return Fork(Number(words.at(1)));
  if (verb == "allocate") {
    const std::string block(Number(words.at(1)) << 20, 'x');
    return write(STDOUT_FILENO, block.data(), 0);
  }
  for (long i = Number(words.at(2)); i > 0; --i) close(open(words.at(1).c_str(), O_RDONLY));
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  std::puts(Run({argv + 1, argv + argc}) < 0 ? strerrorname_np(errno) : "ok");
}
