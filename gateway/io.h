// The gateway runs coroutines on one thread. An error of I/O is an exception, which ends the
// coroutine and resets its connection.
// Boost 1.74 uses this without including it.
#ifndef PICKET_GATEWAY_IO_H_
#define PICKET_GATEWAY_IO_H_

#include <utility>

// The rest.
#include <boost/asio.hpp>
#include <boost/asio/ssl.hpp>

#include "policy/address.h"

namespace picket {

namespace asio = boost::asio;
using asio::use_awaitable;
using boost::system::error_code;
using boost::system::system_error;
using Tcp = asio::ip::tcp;
template <typename T = void>
using Task = asio::awaitable<T>;

inline auto Catching(error_code& error) { return asio::redirect_error(use_awaitable, error); }

// Starts a task that must not fail: its exception ends the gateway.
inline void Start(asio::io_context& io, Task<> task) {
  asio::co_spawn(io, std::move(task), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
}

// Lets coroutines wait for one another.
class AsyncEvent {
 public:
  explicit AsyncEvent(asio::io_context& io) : timer_(io, asio::steady_timer::time_point::max()) {}

  void Notify() { timer_.cancel(); }

  Task<> Wait() {
    error_code cancelled;
    co_await timer_.async_wait(Catching(cancelled));
  }

  // Returns whether Notify was called before the deadline. The event must have no other waiter.
  Task<bool> WaitUntil(asio::steady_timer::time_point deadline) {
    error_code cancelled;
    timer_.expires_at(deadline);
    co_await timer_.async_wait(Catching(cancelled));
    timer_.expires_at(asio::steady_timer::time_point::max());
    co_return cancelled.failed();
  }

 private:
  asio::steady_timer timer_;
};

inline asio::steady_timer::time_point In(std::chrono::milliseconds delay) {
  return std::chrono::steady_clock::now() + delay;
}

inline Tcp::endpoint EndpointOf(const Address& address, uint16_t port) {
  const asio::ip::address_v6 ip(address.bytes);
  if (address.is_v4()) return {asio::ip::make_address_v4(asio::ip::v4_mapped, ip), port};
  return {ip, port};
}

}  // namespace picket

#endif  // PICKET_GATEWAY_IO_H_
