// In a guest: starts the host's commands through init, and joins their descriptors to streams.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_COMMANDS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_COMMANDS_H_

#include <map>

#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/tiers/microvm/guest_orders.h"
#include "sandbox-launcher/tiers/microvm/streams.h"

namespace picket {

class GuestCommands {
 public:
  GuestCommands(EventLoop& loop, FrameLink& link, InitLink& init)
      : link_(link), init_(init), streams_(loop, link) {}

  // `users` is the user namespace that the workload is to be root in, or -1.
  absl::Status Start(const GuestCommand& order, uid_t uid, int users);

  // A frame of the host's for init or for a stream.
  absl::Status OnFrame(Frame type, absl::string_view body);

  void OnTerminal(int32_t command, Fd master);
  // Call it before the host hears of the exit. It is not for the main command.
  void OnExit(int32_t command);

  // Once the workload is gone: these send what it left of its output, and how much of the main
  // command's input it did not read.
  void FlushOutput() { streams_.FlushSources(); }
  void ReportUnread();

 private:
  // Returns the workload's end.
  absl::StatusOr<Fd> OpenStream(const GuestCommand& order, int position);

  FrameLink& link_;
  InitLink& init_;
  Streams streams_;
  std::map<int32_t, Fd> terminals_;
  std::map<StreamId, Fd> inputs_;  // of the main command
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_COMMANDS_H_
