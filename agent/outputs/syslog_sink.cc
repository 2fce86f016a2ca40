// The node's own syslog, or a remote one over TLS (RFC 5425).

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>

#include <memory>

#include "agent/outputs/sink.h"
#include "base/channel.h"
#include "base/fd.h"
#include "base/files.h"
#include "policy/address.h"

namespace picket {
namespace {

int SyslogPriorityOf(const OutgoingRecord& record) {
  return LOG_DAEMON | (record.severity.empty() ? LOG_INFO : LOG_WARNING);
}

Delivery SendToLocalSyslog(const std::string& path, std::span<const OutgoingRecord> records) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const std::string message =
      absl::StrCat("<", SyslogPriorityOf(records[0]), ">picket: ", records[0].text);
  const Fd end(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(end.get(), message.data(), message.size(), 0,
             reinterpret_cast<const sockaddr*>(&address), sizeof(address)) >= 0)
    return {};
  const size_t too_long = errno == EMSGSIZE ? 1 : 0;
  return {ErrnoError("cannot send to ", path), too_long};
}

absl::StatusOr<Fd> DialSyslog(const std::string& host, const std::string& port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0)
    return Error("cannot look up ", host, ": ", gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  absl::Status failure;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    Fd end(socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    SetSocketTimeout(end.get(), absl::Seconds(10));
    if (connect(end.get(), each->ai_addr, each->ai_addrlen) == 0) return end;
    failure = ErrnoError("cannot connect to ", host);
  }
  return failure;
}

absl::Status SyslogTlsError(absl::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  return reason != nullptr ? Error(what, ": ", reason) : ErrnoError(what);
}

// The files are read each time, so that renewed ones take effect.
absl::StatusOr<std::shared_ptr<SSL>> NewSyslogSession(const OutputConfig& config,
                                                      const std::string& host) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> owner(SSL_CTX_new(TLS_client_method()),
                                                                SSL_CTX_free);
  SSL_CTX* context = owner.get();
  if ((config.ca.empty() ? SSL_CTX_set_default_verify_paths(context)
                         : SSL_CTX_load_verify_file(context, config.ca.c_str())) != 1)
    return SyslogTlsError("cannot read the authorities");
  if (!config.cert.empty() &&
      (SSL_CTX_use_certificate_chain_file(context, config.cert.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context, config.key.c_str(), SSL_FILETYPE_PEM) != 1))
    return SyslogTlsError("cannot use cert and key");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  std::shared_ptr<SSL> session(SSL_new(context), SSL_free);
  if (SSL_set1_host(session.get(), host.c_str()) != 1)
    return SyslogTlsError("cannot expect that host");
  if (!Address::Parse(host)) SSL_set_tlsext_host_name(session.get(), host.c_str());
  return session;
}

// Syslog acknowledges nothing. So each batch has a connection of its own, and counts as taken only
// once the server has answered its close, which it reads after the records.
absl::Status SendOverTls(const OutputConfig& config, const std::string& frames) {
  ERR_clear_error();
  const auto [host, port] = SplitHostAndPort(config.server);
  ASSIGN_OR_RETURN(const Fd end, DialSyslog(host, port));
  ASSIGN_OR_RETURN(const std::shared_ptr<SSL> owner, NewSyslogSession(config, host));
  SSL* session = owner.get();
  if (SSL_set_fd(session, end.get()) != 1 || SSL_connect(session) != 1)
    return SyslogTlsError("no TLS with " + config.server);
  if (SSL_write(session, frames.data(), static_cast<int>(frames.size())) <= 0)
    return SyslogTlsError("cannot send to " + config.server);
  // A server that is stopping closes first, and may not have read them.
  char unasked = 0;
  fcntl(end.get(), F_SETFL, O_NONBLOCK);
  const bool is_open =
      SSL_get_error(session, SSL_read(session, &unasked, 1)) == SSL_ERROR_WANT_READ;
  fcntl(end.get(), F_SETFL, 0);
  if (!is_open || SSL_shutdown(session) < 0 || shutdown(end.get(), SHUT_WR) != 0 ||
      SSL_get_error(session, SSL_read(session, &unasked, 1)) != SSL_ERROR_ZERO_RETURN)
    return SyslogTlsError(config.server + " did not take the records");
  return absl::OkStatus();
}

Delivery SendToRemoteSyslog(const OutputConfig& config, const std::string& host,
                            std::span<const OutgoingRecord> records) {
  std::string frames;
  for (const OutgoingRecord& record : records) {
    const std::string message =
        absl::StrCat("<", SyslogPriorityOf(record), ">1 ",
                     absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", record.time, absl::UTCTimeZone()),
                     " ", host, " picket - ", record.type, " - ", record.text);
    absl::StrAppend(&frames, message.size(), " ", message);
  }
  return {SendOverTls(config, frames)};
}

}  // namespace

Sink SyslogSink(const OutputConfig& config, const std::string& host) {
  if (config.server.empty()) return {std::bind_front(SendToLocalSyslog, config.target)};
  // A batch may be under way when the agent exits.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return {std::bind_front(SendToRemoteSyslog, config, host), 4096, absl::Milliseconds(500)};
}

}  // namespace picket
