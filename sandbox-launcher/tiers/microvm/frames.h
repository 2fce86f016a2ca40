// What passes between a guest and its host, over one stream.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_FRAMES_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_FRAMES_H_

#include <linux/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "base/event_loop.h"
#include "base/fd.h"
#include "base/json.h"

namespace picket {

enum class Frame : uint32_t {
  // From the host.
  kOrder,  // CBOR, with an `op`
  // From the guest.
  kHello,
  kReady,   // the nanoseconds that the sensor took to load
  kFailed,  // text
  kEvents,  // in the ring's layout
  kPulse,   // how many events the sensor has lost
  kMarks,
  kTicket,
  kKill,      // a rule
  kSnapshot,  // JSON, ahead of the next
  kFreeze,    // a rule
  kLimit,     // an index in kGuestLimits, of one that ends the run
  kBye,
  kDenials,   // the number of a question, which a GuestDenials answers
  kLimitMet,  // as kLimit, but the run goes on
  kUnread,    // a stream, then how many of its bytes the workload left unread
  // Either way.
  kPacket,
  kInit,  // an InitMessage
  kData,  // a stream, then its bytes; without any, its end
  kRoom,  // a stream, then a count of bytes that were passed on; 0 if its reader has left
};

inline constexpr std::array kGuestLimits = {"memory", "disk", "pids"};
inline constexpr size_t kMaxGuestFrameBytes = 256 << 10;
// Where the host listens, for a guest that has vsock in place of a serial port.
inline constexpr uint32_t kVsockPort = 52;

template <typename T>
absl::string_view RawBytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Takes the first frame off `input`. Empty while that is incomplete.
absl::StatusOr<std::optional<std::pair<Frame, absl::string_view>>> TakeFrame(
    absl::string_view& input, size_t limit);

// With a descriptor that does not block, a peer that does not read holds nothing up.
class FrameLink {
 public:
  // Its failure ends the link.
  using Handler = std::function<absl::Status(Frame, absl::string_view)>;

  FrameLink(EventLoop& loop, Fd stream, size_t frame_limit, Handler handler);
  FrameLink(const FrameLink&) = delete;
  ~FrameLink() { End(absl::CancelledError()); }

  void Send(Frame type, absl::string_view body = "");
  void Order(const Json& order);

  size_t unsent() const { return output_.size(); }
  // Why it has ended.
  const absl::Status& status() const { return status_; }
  void End(const absl::Status& cause);

 private:
  void Watch();
  void Read();
  void Write();

  EventLoop& loop_;
  Fd stream_;
  size_t frame_limit_;
  Handler handler_;
  std::string input_;
  std::string output_;
  bool awaits_room_ = false;
  absl::Status status_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_FRAMES_H_
