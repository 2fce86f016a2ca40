// Makes one kernel request, and prints "ok" or the name of the error.
//   syscall NUMBER [ARGUMENT...]   an argument is a number or a string
//   syscall32 NUMBER               through the 32-bit entry
//   tcp|udp IP PORT                listens there, reaches itself, and also prints "arrived"
//   unix PATH                      connects, and sends "hello"
//   datagram PATH                  sends "hello"; a PATH that starts with @ is abstract
//   openat2 PATH                   prints the file
//   steal PATH                     one thread opens it while another prints from the descriptor
//   swap PATH OTHER                deletes PATH again and again, while a thread makes it OTHER
//   memfd|deleted PROGRAM [ARG...] runs a copy of it in memory, or deletes it and runs it
//   attach                         traces a child
//   fork COUNT                     prints how many children it got
//   ring [PATH]                    has io_uring do nothing, or read the file, and prints it
//   allocate MIB
//   open PATH COUNT
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <netdb.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <utility>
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
#ifdef __x86_64__
  asm volatile("int $0x80" : "+a"(number) : : "memory");
#else
  std::abort();  // a 64-bit program has no such entry
#endif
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

long Greet(const std::string& path, int type) {
  sockaddr_un address{AF_UNIX, {}};
  const socklen_t size =
      sizeof(address.sun_family) + path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const auto* name = reinterpret_cast<sockaddr*>(&address);
  if (path[0] == '@') {
    address.sun_path[0] = '\0';
    if (bind(socket(AF_UNIX, type, 0), name, size) != 0) std::abort();
  }
  const int client = socket(AF_UNIX, type, 0);
  if (type == SOCK_DGRAM) return sendto(client, "hello", 5, 0, name, size);
  return connect(client, name, size) < 0 ? -1 : write(client, "hello", 5);
}

long Print(long fd) {
  std::array<char, 100> text{};
  const ssize_t size = pread(static_cast<int>(fd), text.data(), text.size(), 0);
  return size < 0 ? size : write(STDOUT_FILENO, text.data(), size);
}

long Steal(const std::string& path) {
  static std::atomic<bool> ready;
  const int next = dup(STDIN_FILENO);
  close(next);
  std::thread([next] {
    while (Print(next) <= 0) ready = true;
  }).detach();
  while (!ready) std::this_thread::yield();
  return open(path.c_str(), O_RDONLY);
}

// The two names differ only in their first byte.
long Swap(const std::string& path, const std::string& other) {
  char* name = strdup(path.c_str());
  std::thread([name, letters = std::array{path[0], other[0]}] {
    for (size_t turn = 0;; ++turn) *static_cast<volatile char*>(name) = letters[turn % 2];
  }).detach();
  for (int i = 0; i < 500; ++i) {
    close(creat(path.c_str(), 0600));
    unlink(name);
  }
  return 0;
}

long RunUnnamed(Words words) {
  int program = open(words.at(1).c_str(), O_RDONLY);
  if (words[0] == "memfd") {
    const int copy = memfd_create("copy", 0);
    sendfile(copy, std::exchange(program, copy), nullptr, 1 << 30);
  } else {
    unlink(words[1].c_str());
  }
  std::vector<char*> arguments(words.size());
  for (size_t i = 1; i < words.size(); ++i) arguments[i - 1] = words[i].data();
  return fexecve(program, arguments.data(), environ);
}

long Attach() {
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  return ptrace(PTRACE_SEIZE, child, 0, 0);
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

long UseRing(const Words& words) {
  io_uring_params settings{};
  const int ring = static_cast<int>(syscall(SYS_io_uring_setup, 1, &settings));
  if (ring < 0) return ring;
  const auto map = [ring](off_t part) {
    return static_cast<char*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part));
  };
  char* queues = map(IORING_OFF_SQ_RING);
  auto* entry = reinterpret_cast<io_uring_sqe*>(map(IORING_OFF_SQES));
  if (words.size() > 1) {
    entry->opcode = IORING_OP_OPENAT;
    entry->fd = AT_FDCWD;
    entry->addr = reinterpret_cast<uintptr_t>(words[1].c_str());
  }
  *reinterpret_cast<volatile uint32_t*>(queues + settings.sq_off.tail) = 1;
  const long entered = syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, nullptr, 0);
  const int result = reinterpret_cast<io_uring_cqe*>(queues + settings.cq_off.cqes)->res;
  return entered < 0 || words.size() == 1 ? entered : Print(result);
}

long Run(const Words& words) {
  const std::string& verb = words.at(0);
  if (verb == "syscall") return Syscall(words);
  if (verb == "syscall32") return Syscall32(Number(words.at(1)));
  if (verb == "tcp" || verb == "udp")
    return ReachSelf(words, verb == "tcp" ? SOCK_STREAM : SOCK_DGRAM);
  if (verb == "unix" || verb == "datagram")
    return Greet(words.at(1), verb == "unix" ? SOCK_STREAM : SOCK_DGRAM);
  if (verb == "openat2") {
    open_how how{};
    const long fd = syscall(SYS_openat2, AT_FDCWD, words.at(1).c_str(), &how, sizeof(how));
    return fd < 0 ? fd : Print(fd);
  }
  if (verb == "steal") return Steal(words.at(1));
  if (verb == "swap") return Swap(words.at(1), words.at(2));
  if (verb == "memfd" || verb == "deleted") return RunUnnamed(words);
  if (verb == "ring") return UseRing(words);
  if (verb == "attach") return Attach();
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
