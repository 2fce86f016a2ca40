#include "gateway/tcp/pump.h"

#include <fcntl.h>

namespace picket {

namespace {

constexpr int kPipeBytes = 1 << 20;

// A pipe from a pool. It is borrowed only while bytes are in flight, so that an idle connection
// costs no pipe.
class Pipe {
 public:
  static std::unique_ptr<Pipe> Borrow() {
    constexpr size_t kMostPipes = 8;
    if (!Idle().empty()) {
      std::unique_ptr<Pipe> pipe = std::move(Idle().back());
      Idle().pop_back();
      return pipe;
    }
    std::array<int, 2> ends{};
    if (count_ == kMostPipes || pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return nullptr;
    fcntl(ends[0], F_SETPIPE_SZ, kPipeBytes);
    return std::make_unique<Pipe>(ends);
  }

  // Puts a pipe back in the pool. The pipe must be empty.
  static void Return(std::unique_ptr<Pipe> pipe) { Idle().push_back(std::move(pipe)); }

  explicit Pipe(const std::array<int, 2>& ends) : out(ends[0]), in(ends[1]) { count_++; }
  ~Pipe() { count_--; }

  const Fd out;
  const Fd in;

 private:
  static std::vector<std::unique_ptr<Pipe>>& Idle() {
    static std::vector<std::unique_ptr<Pipe>> idle;
    return idle;
  }

  static inline size_t count_ = 0;
};

// Returns -1 where it would block.
ssize_t Splice(int from, int to, uint64_t count) {
  const ssize_t moved =
      splice(from, nullptr, to, nullptr, std::min<uint64_t>(count, kPipeBytes), SPLICE_F_NONBLOCK);
  if (moved < 0 && errno != EAGAIN) throw system_error(errno, boost::system::system_category());
  return moved;
}

// A spliced upload stays in the workload's own pages, which it could fill with private data after
// the check.
bool MaySplice(const Session& session, Direction direction) {
  return !session.inner.tls && (direction == Direction::kDownload ||
                                (!session.scans && !session.context.judge.rules().heeds_marks));
}

// Returns how much it moved; 0 where the bytes, or their end, must be read the ordinary way.
Task<size_t> SpliceSome(Session& session, Direction direction, uint64_t count) {
  const bool upload = direction == Direction::kUpload;
  Tcp::socket& from = (upload ? session.inner : session.outer).socket;
  Tcp::socket& to = (upload ? session.outer : session.inner).socket;
  co_await from.async_wait(Tcp::socket::wait_read, use_awaitable);
  std::unique_ptr<Pipe> pipe = Pipe::Borrow();
  if (!pipe) co_return 0;
  const size_t size = std::max<ssize_t>(Splice(from.native_handle(), pipe->in.get(), count), 0);
  if (!upload) session.policy.NoteReceived(size);
  if (upload && size > 0) session.CheckUpload(size);
  try {
    for (size_t left = size; left > 0;) {
      const ssize_t moved = Splice(pipe->out.get(), to.native_handle(), left);
      if (moved < 0) co_await to.async_wait(Tcp::socket::wait_write, use_awaitable);
      left -= std::max<ssize_t>(moved, 0);
    }
  } catch (const system_error&) {
    if (upload) throw HostStoppedReading();
    throw;
  }
  Pipe::Return(std::move(pipe));
  co_return size;
}

}  // namespace

Task<bool> Pump(Session& session, Direction direction, uint64_t count) {
  Stream& from = direction == Direction::kUpload ? session.inner : session.outer;
  while (count > 0) {
    if (from.input.empty() && MaySplice(session, direction)) {
      const size_t moved = co_await SpliceSome(session, direction, count);
      count -= moved;
      if (moved > 0) continue;
    }
    if (from.input.empty() && !co_await from.Fill()) co_return false;
    const std::string bytes = from.Take(count);
    count -= bytes.size();
    if (direction == Direction::kUpload) {
      session.Scan(bytes);
      co_await session.Send(bytes);
    } else {
      co_await session.Deliver(bytes);
    }
  }
  co_return true;
}

Task<> PumpToEnd(Session& session, Direction direction) {
  co_await Pump(session, direction, std::numeric_limits<uint64_t>::max());
  co_await (direction == Direction::kUpload ? session.EndUpload() : session.EndDownload());
}

}  // namespace picket
