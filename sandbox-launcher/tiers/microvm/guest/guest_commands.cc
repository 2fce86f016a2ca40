#include "sandbox-launcher/tiers/microvm/guest/guest_commands.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"

namespace picket {

absl::Status GuestCommands::Start(const GuestCommand& order, uid_t uid, int users) {
  std::vector<Fd> fds;
  std::vector<int> passed = {users};
  for (const int position : order.streams) {
    ASSIGN_OR_RETURN(Fd fd, position == std::ssize(fds)
                                ? OpenStream(order, position)
                                : Open(position < 0 ? "/dev/null" : PathOfFd(fds[position].get()),
                                       position < 0 ? O_RDWR : O_WRONLY));
    passed.push_back(fds.emplace_back(std::move(fd)).get());
  }
  std::string bytes = order.spec;
  InitSpec& spec = *reinterpret_cast<InitSpec*>(bytes.data());
  spec.relays_terminal = false;
  spec.joins_users = users >= 0;
  spec.uid = uid;
  if (spec.terminal_fds != 0) streams_.ExpectSink(StreamOf(order.number, kTerminalPosition));
  return init_.Start(order.number, bytes, passed);
}

absl::StatusOr<Fd> GuestCommands::OpenStream(const GuestCommand& order, int position) {
  const StreamId stream = StreamOf(order.number, position);
  std::array<int, 2> ends{};
  RETURN_IF_ERROR(Check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
  // The modes let the workload open /dev/stdin or /dev/stdout.
  if (std::ranges::count(order.inputs, position) == 0) {
    fchmod(ends[0], 0622);
    streams_.AddSource(stream, Fd(ends[0]));
    return Fd(ends[1]);
  }
  // To the sensor, a sticky pipe is one that only Picket put there.
  fchmod(ends[0], position == STDIN_FILENO && !order.piped ? S_ISVTX | 0644 : 0644);
  streams_.AddSink(stream, Fd(ends[1]));
  if (order.number == kMainCommand) inputs_[stream] = Duplicate(ends[0]);
  return Fd(ends[0]);
}

absl::Status GuestCommands::OnFrame(Frame type, absl::string_view body) {
  if (type == Frame::kInit) {
    InitMessage message;
    body.copy(reinterpret_cast<char*>(&message), sizeof(message));
    const winsize size = UnpackWindowSize(message.value);
    if (message.type != InitMessage::kResize) {
      init_.Send(message);
    } else if (terminals_.contains(message.command)) {
      ioctl(terminals_[message.command].get(), TIOCSWINSZ, &size);
    }
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const GuestReport report, GuestReport::Parse(type, body, {}));
  if (type == Frame::kData) return streams_.OnData(report.stream, report.bytes);
  streams_.OnRoom(report.stream, report.number);
  return absl::OkStatus();
}

void GuestCommands::OnTerminal(int32_t command, Fd master) {
  streams_.AddSource(StreamOf(command, kTerminalPosition), Duplicate(master.get()));
  streams_.AddSink(StreamOf(command, kTerminalPosition), Duplicate(master.get()));
  terminals_[command] = std::move(master);
}

void GuestCommands::OnExit(int32_t command) {
  terminals_.erase(command);
  for (const size_t output : {size_t{STDOUT_FILENO}, size_t{STDERR_FILENO}, kTerminalPosition})
    streams_.FlushSource(StreamOf(command, output));
  for (const size_t input : {size_t{STDIN_FILENO}, kTerminalPosition})
    streams_.DropSink(StreamOf(command, input));
}

void GuestCommands::ReportUnread() {
  for (const auto& [stream, pipe] : inputs_) {
    int unread = 0;
    ioctl(pipe.get(), FIONREAD, &unread);
    link_.Send(Frame::kUnread, absl::StrCat(RawBytes(stream), RawBytes<uint64_t>(unread)));
  }
}

}  // namespace picket
