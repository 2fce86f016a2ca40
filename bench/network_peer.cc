// Both ends of the network benchmarks: network-peer serve|connect|download|upload|hold HOST.
// A client leaves its milliseconds, for each connection, in the file `measured`.

#include <netdb.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.h"

namespace picket {
namespace {

constexpr size_t kBulkBytes = size_t{1} << 30;
constexpr size_t kBlockBytes = 1 << 18;
constexpr int kConnections = 1000;

enum Order : char { kAnswer = 1, kHold, kDownload, kUpload };

void Require(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

void Send(const Fd& socket, size_t bytes, char letter) {
  const std::string block(std::min(bytes, kBlockBytes), letter);
  for (size_t sent = 0; sent < bytes; sent += block.size())
    Require(send(socket.get(), block.data(), block.size(), 0) > 0, "send");
}

char Receive(const Fd& socket, size_t bytes) {
  std::string block(std::min(bytes, kBlockBytes), '\0');
  for (ssize_t size = 0; bytes > 0; bytes -= size) {
    size = read(socket.get(), block.data(), std::min(bytes, block.size()));
    Require(size > 0, "read");
  }
  return block[0];
}

void Serve(const addrinfo& own) {
  const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  Require(bind(listener.get(), own.ai_addr, own.ai_addrlen) == 0 &&
              listen(listener.get(), SOMAXCONN) == 0,
          "listen");
  for (std::vector<Fd> held;;) {
    Fd client(accept(listener.get(), nullptr, nullptr));
    const char order = Receive(client, 1);
    if (order == kUpload) Receive(client, kBulkBytes);
    Send(client, order == kDownload ? kBulkBytes : 1, order);
    if (order == kHold) held.push_back(std::move(client));
  }
}

Fd Ask(const addrinfo& server, Order order) {
  Fd client(socket(AF_INET, SOCK_STREAM, 0));
  Require(connect(client.get(), server.ai_addr, server.ai_addrlen) == 0, "connect");
  Send(client, 1, order);
  if (order == kUpload) Send(client, kBulkBytes, order);
  Receive(client, order == kDownload ? kBulkBytes : 1);
  return client;
}

void Run(const std::string& job, const char* host) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* server = nullptr;
  Require(getaddrinfo(host, "7000", &hints, &server) == 0, "getaddrinfo");
  if (job == "serve") return Serve(*server);

  const Order order = std::map<std::string, Order>{
      {"connect", kAnswer},
      {"hold", kHold},
      {"download", kDownload},
      {"upload", kUpload}}.at(job);
  const int count = order <= kHold ? kConnections : 1;
  std::vector<Fd> held;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) {
    Fd connection = Ask(*server, order);
    if (order == kHold) held.push_back(std::move(connection));
  }
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  std::ofstream("measured") << taken.count() / count;
  if (order == kHold) pause();
}

}  // namespace

}  // namespace picket

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  picket::Run(argv[1], argv[2]);
}
