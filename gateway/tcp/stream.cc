#include "gateway/tcp/stream.h"

namespace picket {

void Stream::Adopt(Tcp::socket connected) {
  socket = std::move(connected);
  socket.non_blocking(true);
  socket.set_option(Tcp::no_delay(true));
  // The workload's own keep-alive ends at the gateway.
  const int seconds = 60;
  socket.set_option(Tcp::socket::keep_alive(true));
  setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof(seconds));
}

Task<bool> Stream::Fill() {
  // Asio would wait for another event on the socket, and after its end none comes.
  if (ended_) co_return false;
  error_code error;
  if (tls) {
    std::string record(SSL3_RT_MAX_PLAIN_LENGTH, '\0');
    input.append(record, 0, co_await tls->async_read_some(asio::buffer(record), Catching(error)));
  } else {
    static std::array<char, 120 << 10> shared;
    while (true) {
      input.append(shared.data(), socket.read_some(asio::buffer(shared), error));
      if (error != asio::error::would_block) break;
      co_await socket.async_wait(Tcp::socket::wait_read, use_awaitable);
    }
  }
  // OpenSSL 3 answers an unannounced end with an alert, and closes.
  truncated = error == asio::ssl::error::stream_truncated ||
              (output_cut_ && error.category() == asio::error::get_ssl_category() &&
               ERR_GET_REASON(error.value()) == SSL_R_TLSV1_ALERT_DECODE_ERROR);
  if (error && error != asio::error::eof && !truncated) throw system_error(error);
  ended_ = error.failed();
  co_return !ended_;
}

std::string Stream::Take(size_t size) {
  if (size >= input.size()) return std::exchange(input, {});
  std::string taken = input.substr(0, size);
  input.erase(0, size);
  return taken;
}

Task<> Stream::Write(absl::string_view bytes) {
  if (bytes.empty()) co_return;
  const asio::const_buffer buffer(bytes.data(), bytes.size());
  if (tls) {
    co_await asio::async_write(*tls, buffer, use_awaitable);
  } else {
    co_await asio::async_write(socket, buffer, use_awaitable);
  }
}

Task<> Stream::EndOutput(bool orderly) {
  error_code ignored;
  output_cut_ = !orderly;
  if (tls && orderly) co_await tls->async_shutdown(Catching(ignored));
  std::ignore = socket.shutdown(Tcp::socket::shutdown_send, ignored);
}

void Stream::Reset() {
  error_code ignored;
  std::ignore = socket.set_option(Tcp::socket::linger(true, 0), ignored);
  std::ignore = socket.close(ignored);
}

}  // namespace picket
