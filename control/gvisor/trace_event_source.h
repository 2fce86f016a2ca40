// Follows a workload's processes through gVisor's trace stream, judges what they did, and responds.
#ifndef PICKET_CONTROL_GVISOR_TRACE_EVENT_SOURCE_H_
#define PICKET_CONTROL_GVISOR_TRACE_EVENT_SOURCE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "control/event_source.h"
#include "control/gvisor/trace_events.h"

namespace picket {

// A mark that is set from the start, since a file whose reading would set it is mounted.
struct MountedMark {
  std::string name;
  std::string path;  // the first such file
};

class TraceEventSource : public EventSource {
 public:
  struct Parts {
    Fd stream;
    Fd root;  // the sandbox's
    std::set<int> named_syscalls;
    std::vector<uint16_t> host_ports;
    std::vector<MountedMark> marks;
    // A pod has no gateway, and no init of Picket's that could end one process.
    bool of_pod = false;
    bool skips_first_process = true;  // init, or a pod's pause container
    bool has_main_command = true;     // the sandbox ends with the first process that init starts
    uint64_t births = 0;              // process IDs that an earlier source may have given
  };

  explicit TraceEventSource(Parts parts) : parts_(std::move(parts)), births_(parts_.births) {}

  // After Begin: a process that an earlier source saw being born. `programs` end with its own.
  void Restore(uint64_t id, uint64_t parent_id, int32_t pid, const std::vector<Program>& programs);

  // `find` gives the pk_origin of the file at a path, or 0.
  void FindOriginsWith(std::function<uint8_t(const std::string& path)> find) {
    find_origin_ = std::move(find);
  }

  absl::Status Begin(EventResponder& responder) override;
  void CatchUp() override;
  std::optional<pk_ticket> AuthorizeConnection(uint32_t number,
                                               std::optional<pk_ticket> from_host) override;
  void SetName(uint32_t index, const std::string& host, const Address& address) override {
    names_[index] = {host, address};
  }
  absl::Status ChangePolicy(uint64_t generation) override;
  void PrepareShutdown(bool /*exited*/) override { ending_ = true; }
  void Finish() override;
  SnapshotRecord Snapshot() override;

 private:
  struct Identity {
    uint64_t id = 0;  // 0: not known
    uint64_t parent_id = 0;
    int32_t pid = 0;
    pk_lineage lineage{.unknown = PK_UNKNOWN_PROGRAM | PK_UNKNOWN_PARENT | PK_UNKNOWN_ANCESTOR};
  };
  struct Process {
    Identity who;
    bool starting = false;  // init's child, which runs Picket's code until its first exec
    std::set<int32_t> datagram_sockets;
    int32_t parent_pid = 1;
    std::string program;
    std::map<int32_t, std::optional<TraceMessage>> exec_calls;  // by thread; empty once recorded
    std::set<int32_t> awaited;  // threads whose next message should decode their last call
  };
  // A connect that the gateway is yet to ask about.
  struct Dial {
    Identity who;
    int32_t thread = 0;
    Event event;
    absl::Duration time;
  };

  // Returns whether there may be more.
  bool ReadSome();
  void Handle(const TraceMessage& message);
  void OnOpen(const TraceMessage& message, const Process& process);
  void OnClone(const TraceMessage& message);
  void OnStart(const TraceMessage& message, Process& process);
  void OnExit(const TraceMessage& message, Process& process);
  void OnExec(const TraceMessage& message, Process& process);
  void OnSyscall(const TraceMessage& message, Process& process);
  void OnConnect(const TraceMessage& message, const Process& process);
  void CountUndecoded(size_t calls);
  Identity TakeDialer(const pk_ticket& ticket);
  OwnedEvent Judge(Event event, const Identity& who);
  void AddTreeEvent(pk_kind kind, const Identity& who, uint32_t status);
  // With an `error`, the call failed.
  void Enforce(OwnedEvent event, uint32_t error);

  Parts parts_;
  std::function<uint8_t(const std::string& path)> find_origin_;
  EventResponder* responder_ = nullptr;
  const absl::Time start_ = absl::Now();
  std::vector<char> buffer_ = std::vector<char>(1 << 20);
  std::map<int32_t, Process> processes_;
  uint64_t births_ = 0;
  uint32_t dropped_ = 0;
  std::map<uint32_t, ResolvedName> names_;
  std::deque<Dial> dials_;
  std::map<uint32_t, std::pair<uint32_t, std::optional<pk_ticket>>>
      authorized_;  // by slot, with the number
  bool saw_init_open_ = false;
  bool ending_ = false;
};

}  // namespace picket

#endif  // PICKET_CONTROL_GVISOR_TRACE_EVENT_SOURCE_H_
