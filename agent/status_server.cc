#include "agent/status_server.h"

#include <absl/strings/match.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "base/channel.h"
#include "base/files.h"
#include "policy/address.h"

namespace picket {

namespace {

using ListenAddresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

absl::StatusOr<ListenAddresses> ResolveListenAddress(const std::string& address) {
  auto [host, port] = absl::StrContains(address, ':')
                          ? SplitHostAndPort(address)
                          : std::pair<std::string, std::string>("localhost", address);
  if (host == "localhost") host = "127.0.0.1";
  // A kernel may have no IPv6.
  if (host.empty())
    host = Fd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).valid() ? "::" : "0.0.0.0";
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (!ParsePort(port).ok() || getaddrinfo(host.c_str(), port.c_str(), &hints, &found) != 0)
    return Error("cannot serve metrics on ", address, ": it is not PORT or IP:PORT");
  return ListenAddresses(found, freeaddrinfo);
}

}  // namespace

struct StatusServer::Client {
  Fd socket;
  std::string unparsed;
  boost::beast::http::request_parser<boost::beast::http::empty_body> parser;
};

absl::Status StatusServer::CheckAddress(const std::string& address) {
  return ResolveListenAddress(address).status();
}

absl::StatusOr<std::unique_ptr<StatusServer>> StatusServer::Start(const std::string& address,
                                                                  Handler handler) {
  ASSIGN_OR_RETURN(const ListenAddresses own, ResolveListenAddress(address));
  std::unique_ptr<StatusServer> server(new StatusServer(std::move(handler)));
  ASSIGN_OR_RETURN(server->listener_,
                   Own(socket(own->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                       "cannot make a socket"));
  const int listener = server->listener_.get();
  const int yes = 1;
  const int no = 0;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
  if (bind(listener, own->ai_addr, own->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0)
    return ErrnoError("cannot serve metrics on ", address);
  ASSIGN_OR_RETURN(server->loop_, EventLoop::Create());
  RETURN_IF_ERROR(server->loop_->Watch(listener, [self = server.get()] { self->Accept(); }));
  server->thread_ = std::thread(&EventLoop::Run, server->loop_.get());
  return server;
}

StatusServer::~StatusServer() {
  shutdown(listener_.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

void StatusServer::Accept() {
  constexpr size_t kMostClients = 64;
  const auto client = std::make_shared<Client>();
  client->socket = Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  // As it does once the listener is shut down.
  if (!client->socket.valid() && errno == EINVAL) loop_->Stop();
  if (!client->socket.valid()) return;
  SetSocketTimeout(client->socket.get(), absl::Seconds(5));
  // Silent clients must not keep a probe out.
  if (clients_.size() == kMostClients) Drop(clients_.begin()->first);
  const uint64_t number = accepted_++;
  clients_[number] = client;
  loop_->Rewatch(client->socket.get(), [this, number] { Read(number); }, EPOLLIN);
}

void StatusServer::Read(uint64_t number) {
  namespace http = boost::beast::http;
  Client& client = *clients_.at(number);
  std::array<char, 4096> buffer;
  const ssize_t size = recv(client.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) return Drop(number);
  client.unparsed.append(buffer.data(), size);
  boost::beast::error_code error;
  client.unparsed.erase(0, client.parser.put(boost::asio::buffer(client.unparsed), error));
  if (error == http::error::need_more) return;
  Page page{400};
  if (const std::string target(client.parser.get().target()); !error)
    page = handler_(target.substr(0, target.find('?')));
  WriteAll(client.socket.get(),
           absl::StrCat("HTTP/1.1 ", page.status, " ",
                        std::string(http::obsolete_reason(http::int_to_status(page.status))),
                        "\r\nContent-Type: ", page.type, "\r\nContent-Length: ", page.body.size(),
                        "\r\nConnection: close\r\n\r\n",
                        client.parser.get().method() == http::verb::head ? "" : page.body))
      .IgnoreError();
  Drop(number);
}

void StatusServer::Drop(uint64_t number) {
  loop_->Forget(clients_.at(number)->socket.get());
  clients_.erase(number);
}

}  // namespace picket
