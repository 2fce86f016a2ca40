// The host's end of a guest's channel. It stands in for the sandbox's init, passes packets to the
// gateway, and judges each connection again, since the guest's kernel may be the workload's by now.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_EVENT_SOURCE_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_EVENT_SOURCE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "control/event_source.h"
#include "sandbox-launcher/tiers/microvm/guest_orders.h"
#include "sandbox-launcher/tiers/microvm/streams.h"

namespace picket {

class GuestEventSource : public EventSource {
 public:
  struct Parts {
    Fd channel;
    Fd init;  // init's end of the supervisor's socket
    Fd tunnel;
    std::vector<uint16_t> host_ports;
    absl::Duration shutdown_timeout;  // how long the guest may take to end in good order
  };

  static absl::StatusOr<std::unique_ptr<GuestEventSource>> Create(Parts parts);

  // Waits until the guest has built the sandbox, and then reports as init would.
  absl::Status Configure(GuestConfig config, absl::Duration timeout);
  void SendCommitted(const CommittedFiles& committed) { Order(GuestCommitted{committed}); }
  absl::Duration sensor_load_time() const { return sensor_load_time_; }

  absl::Status Begin(EventResponder& responder) override;
  void CatchUp() override;
  std::optional<pk_ticket> AuthorizeConnection(uint32_t number,
                                               std::optional<pk_ticket> from_host) override;
  void SetName(uint32_t index, const std::string& host, const Address& address) override;
  absl::Status ChangePolicy(uint64_t generation) override;
  void ShowDenials(const std::string& lines, uint64_t answered) override {
    Order(GuestDenials{lines, answered});
  }
  void Resume() override { Order(GuestResume{}); }
  void PrepareShutdown(bool exited) override;
  void Finish() override;
  SnapshotRecord Snapshot() override { return std::exchange(snapshot_, {}); }

 private:
  GuestEventSource(Parts parts, std::unique_ptr<EventLoop> loop);

  void Order(const GuestOrder& order) { link_.Order(Encode(order)); }
  // Serves the guest until `done`. Returns whether that came in time.
  bool Await(const bool& done, absl::Duration timeout);
  absl::Status OnFrame(Frame type, absl::string_view body);
  absl::Status OnReport(Frame type, GuestReport& report);
  void OnTicket(pk_ticket ticket);
  void Respond(pk_action action, size_t rule);
  void OnSupervisor();
  absl::Status StartCommand(int32_t number, std::vector<Fd> fds);
  void OnTunnel();
  void ShareMarks();
  void CheckPulse();

  Parts parts_;
  // Inside the supervisor's, which does not run while the guest starts and ends.
  std::unique_ptr<EventLoop> loop_;
  FrameLink link_;
  Streams streams_;
  EventResponder* responder_ = nullptr;
  ReportBounds bounds_;
  std::map<std::string, Address> names_;
  std::map<uint32_t, std::string> names_by_index_;
  std::map<uint32_t, pk_ticket> tickets_;  // by slot
  absl::Duration sensor_load_time_;
  SnapshotRecord snapshot_;
  uint64_t lost_ = 0;
  std::map<StreamId, int> inputs_;  // the caller's descriptor behind each input of the main command
  std::map<StreamId, uint64_t> unread_;
  uint64_t shared_marks_ = 0;
  int silent_seconds_ = 0;
  bool said_hello_ = false;
  bool ready_ = false;
  bool said_bye_ = false;
  bool ending_ = false;
  bool passes_packets_ = true;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_EVENT_SOURCE_H_
