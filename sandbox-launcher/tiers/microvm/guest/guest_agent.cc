#include "sandbox-launcher/tiers/microvm/guest/guest_agent.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <bpf/bpf.h>
#include <fcntl.h>
#include <netinet/ip.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/files.h"
#include "control/cgroup_tree.h"
#include "control/snapshot.h"
#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/supervisor/disk_watch.h"
#include "sandbox-launcher/tiers/microvm/guest/guest_mounts.h"
#include "sandbox-launcher/tiers/microvm/streams.h"
#include "sandbox-launcher/tiers/microvm/tunnel.h"
#include "sandbox-launcher/tiers/process.h"
#include "sensor/sandbox_state_map.h"
#include "sensor/sensor.h"

namespace picket {

namespace {

constexpr size_t kMaxOrderBytes = 32 << 20;
constexpr size_t kEventBatchBytes = 64 << 10;

// Whether a socket of this namespace holds bytes that the gateway has not taken.
bool HasUnsentBytes() {
  for (const char* table : {"tcp", "tcp6"}) {
    const std::string text =
        ReadFile(absl::StrCat("/proc/thread-self/net/", table), 16 << 20).value_or("");
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (fields.size() > 4 && absl::EndsWith(fields[2], ":0035") &&
          !absl::StartsWith(fields[4], "00000000"))
        return true;
    }
  }
  return false;
}

class GuestAgent {
 public:
  // The channel blocks, so a host that is behind slows the guest down.
  GuestAgent(EventLoop& loop, Fd channel)
      : loop_(loop),
        link_(loop, std::move(channel), kMaxOrderBytes,
              [this](Frame type, absl::string_view body) { return Reported(OnFrame(type, body)); }),
        streams_(loop, link_) {}

  absl::Status Run() {
    link_.Send(Frame::kHello);
    loop_.Run();
    return failure_;
  }

 private:
  absl::Status Reported(const absl::Status& status) {
    if (status.ok()) return status;
    link_.Send(Frame::kFailed, status.message().substr(0, 4096));
    loop_.Stop();
    return failure_ = status;
  }

  void SendNumber(Frame type, uint64_t number) { link_.Send(type, RawBytes(number)); }

  absl::Status OnFrame(Frame type, absl::string_view body) {
    if (type == Frame::kOrder) return OnOrder(Json::from_cbor(body.begin(), body.end()));
    if (type == Frame::kPacket) WriteAll(tunnel_.get(), body).IgnoreError();
    if (type == Frame::kInit) {
      InitMessage message;
      body.copy(reinterpret_cast<char*>(&message), sizeof(message));
      const winsize size{static_cast<uint16_t>(message.value >> 16),
                         static_cast<uint16_t>(message.value)};
      if (message.type == InitMessage::kResize) {
        ioctl(terminal_.get(), TIOCSWINSZ, &size);
      } else {
        init_.Send(message);
      }
    }
    if (type != Frame::kData && type != Frame::kRoom) return absl::OkStatus();
    ASSIGN_OR_RETURN(const GuestReport report, GuestReport::Parse(type, body, {}));
    if (type == Frame::kData) return streams_.OnData(report.stream, report.bytes);
    streams_.OnRoom(report.stream, report.number);
    return absl::OkStatus();
  }

  absl::Status OnOrder(const Json& order) {
    const std::string op = TextOf(order, "op");
    if (op == "brief") return Build(order);
    if (op == "start") return Start(order);
    if (op == "end") return End(order["flush"]);
    if (op == "tables")
      return binding_->ReplaceTables(order["tables"].get_binary(), order["generation"]);
    if (op == "name")
      return binding_->SetName(order["index"], order["host"],
                               Address::Parse(TextOf(order, "ip")).value());
    if (op == "marks") binding_->AddMarks(order["marks"]);
    if (op != "resume" || !std::exchange(frozen_, false)) return absl::OkStatus();
    binding_->MarkResumed();
    return cgroup_->SetFrozen(false);
  }

  absl::Status Build(const Json& order) {
    RETURN_IF_ERROR(SetClockAndSeed(order));
    const absl::Duration before = MonotonicNow();
    ASSIGN_OR_RETURN(SensorObjects objects, SensorObjects::Attach(HookSet::kLsm));
    const absl::Duration load_time = MonotonicNow() - before;
    ASSIGN_OR_RETURN(sensor_, Sensor::Create(std::move(objects),
                                             [this](const EventView& event) { OnEvent(event); }));
    brief_ = UnpackGuestConfig(order);
    ASSIGN_OR_RETURN(users_, MountGuestFilesystems(brief_));
    ASSIGN_OR_RETURN(CgroupLayout layout, FindCgroupLayout());
    Cgroup& cgroup = cgroup_.emplace(std::move(layout), "sandbox");
    RETURN_IF_ERROR(cgroup.Create(brief_.limits));
    RETURN_IF_ERROR(MakeFolder("/stage", 0700));
    ASSIGN_OR_RETURN(init_, InitLink::Spawn(tier_, brief_.view, cgroup, "/stage"));
    ASSIGN_OR_RETURN(const pid_t init, init_.AwaitReady());
    RETURN_IF_ERROR(tier_.Locate(init, cgroup));
    RETURN_IF_ERROR(cgroup.Limit(brief_.limits));
    ASSIGN_OR_RETURN(tunnel_, OpenTunnel(tier_.network(), TunnelEnd::kGuest));
    if (brief_.limits.disk) {
      ASSIGN_OR_RETURN(const Fd root, tier_.OpenRoot());
      ASSIGN_OR_RETURN(disk_, DiskWatch::Start(brief_.view, cgroup, root, *brief_.limits.disk));
    }
    SendNumber(Frame::kReady, absl::ToInt64Nanoseconds(load_time));
    return absl::OkStatus();
  }

  absl::Status Start(const Json& order) {
    std::array<Fd, 3> stdio;
    for (uint8_t fd = 0; fd < 3; ++fd) {
      const int stream = order["streams"][fd];
      ASSIGN_OR_RETURN(stdio[fd],
                       stream == fd ? OpenStream(fd)
                                    : Open(stream < 0 ? "/dev/null" : PathOfFd(stdio[stream].get()),
                                           stream < 0 ? O_RDWR : O_WRONLY));
    }
    struct stat input{};
    fstat(stdio[0].get(), &input);
    RETURN_IF_ERROR(Arm(order, order["piped"] ? 0 : input.st_ino));
    RETURN_IF_ERROR(Watch());
    std::string bytes = order["spec"];
    InitSpec& spec = *reinterpret_cast<InitSpec*>(bytes.data());
    spec.relays_terminal = false;
    spec.joins_users = users_.valid();
    spec.uid = brief_.view.uid;
    return init_.StartWorkload(bytes,
                               {stdio[0].get(), stdio[1].get(), stdio[2].get(), users_.get()});
  }

  // Returns the workload's end.
  absl::StatusOr<Fd> OpenStream(uint8_t stream) {
    std::array<int, 2> ends{};
    RETURN_IF_ERROR(Check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
    // So that the workload can open /dev/stdin or /dev/stdout.
    fchmod(ends[0], stream == kStdinStream ? 0644 : 0622);
    if (stream == kStdinStream) {
      streams_.AddSink(stream, Fd(ends[1]));
      input_ = Fd(fcntl(ends[0], F_DUPFD_CLOEXEC, 0));
      return Fd(ends[0]);
    }
    streams_.AddSource(stream, Fd(ends[0]));
    return Fd(ends[1]);
  }

  absl::Status Arm(const Json& order, uint64_t relay_pipe) {
    uint64_t network = 0;
    RETURN_IF_ERROR(tier_.network().Visit([&network] {
      socklen_t size = sizeof(network);
      return Check(getsockopt(Fd(socket(AF_INET, SOCK_DGRAM, 0)).get(), SOL_SOCKET, SO_NETNS_COOKIE,
                              &network, &size),
                   "cannot identify the network");
    }));
    ASSIGN_OR_RETURN(
        binding_,
        sensor_->Bind({.cgroup = cgroup_->path(),
                       .tables = order["tables"].get_binary(),
                       .anchors = brief_.view.anchors,
                       .start_ns = static_cast<uint64_t>(absl::ToInt64Nanoseconds(MonotonicNow()) -
                                                         NumberOf(order, "mono")),
                       .relay_pipe = relay_pipe,
                       .host_ports = order["host_ports"],
                       .own_network = network}));
    binding_->AddMarks(order["marks"]);
    std::vector<Fd> fds;
    for (const int fd : sensor_->SupervisorFds()) fds.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    ASSIGN_OR_RETURN(kernel_, SandboxStateMap::Create(std::move(fds), binding_->slot()));
    return sensor_->HideSteering(cgroup_->path());
  }

  absl::Status Watch() {
    ASSIGN_OR_RETURN(pids_events_, cgroup_->WatchPids());
    const auto on_doorbell = [this] {
      Reported(OnKernelState()).IgnoreError();
      kernel_.AnswerDoorbell();
    };
    RETURN_IF_ERROR(loop_.Watch(kernel_.doorbell(), on_doorbell, EPOLLIN | EPOLLET));
    RETURN_IF_ERROR(loop_.Watch(pids_events_.get(), [this] { CheckPids(); }, EPOLLPRI | EPOLLET));
    RETURN_IF_ERROR(loop_.Watch(init_.fd(), [this] { Reported(OnInit()).IgnoreError(); }));
    RETURN_IF_ERROR(loop_.Watch(tunnel_.get(), [this] { OnTunnel(); }));
    if (disk_) {
      // The kill ends init, and OnInit then finds the limit passed.
      disk_watcher_ = std::jthread([this](const std::stop_token& stop) {
        if (!disk_->AwaitPassing(stop)) return;
        disk_passed_ = true;
        KillCgroup(cgroup_->path()).IgnoreError();
      });
    }
    DrainWhileBusy();
    Pulse();
    return absl::OkStatus();
  }

  void OnEvent(const EventView& event) {
    if (event->lost > told_lost_) SendLosses(event->lost);
    absl::StrAppend(&events_, event.Bytes());
    binding_->state().drained_bytes += event.bytes();
    if (events_.size() >= kEventBatchBytes) SendEvents();
  }

  void SendEvents() {
    if (!events_.empty()) link_.Send(Frame::kEvents, std::exchange(events_, {}));
  }

  void SendLosses(uint64_t lost) {
    SendEvents();
    SendNumber(Frame::kPulse, told_lost_ = lost);
  }

  size_t Drain() {
    const size_t count = sensor_->Drain();
    SendEvents();
    return count;
  }

  // While events keep coming they go in batches, since each write leaves the guest.
  void DrainWhileBusy() {
    const bool busy = Drain() > 0;
    loop_.Rewatch(sensor_->events_fd(), [this] { DrainWhileBusy(); }, busy ? 0 : uint32_t{EPOLLIN});
    if (busy) loop_.After(absl::Milliseconds(10), [this] { DrainWhileBusy(); });
  }

  void Pulse() {
    OnTunnel();
    Drain();
    SendMarks();
    SendLosses(binding_->state().lost);
    loop_.After(absl::Seconds(1), [this] { Pulse(); });
  }

  void SendMarks(uint64_t except = 0) {
    const uint64_t marks = kernel_.state().binding.marks & ~except;
    if ((marks & ~told_marks_) != 0) SendNumber(Frame::kMarks, told_marks_ |= marks);
  }

  // The host learns of a packet's ticket, and of any mark set before it was sent, ahead of it.
  void OnTunnel() {
    const absl::string_view packet = ReadPacket(tunnel_);
    iphdr ip{};
    if (packet.copy(reinterpret_cast<char*>(&ip), sizeof(ip)) < sizeof(ip)) return;
    const uint32_t number = ntohl(ip.daddr) & PK_TICKET_MASK;
    const pk_index_key key{binding_->state().cgroup, number % PK_MAX_TICKETS};
    if (pk_ticket ticket{};
        told_tickets_[key.index] != number &&
        bpf_map_lookup_elem(sensor_->objects().Map("tickets"), &key, &ticket) == 0 &&
        ticket.number == number) {
      told_tickets_[key.index] = number;
      Drain();
      SendMarks(ticket.own_marks);
      link_.Send(Frame::kTicket, RawBytes(ticket));
    }
    SendMarks();
    link_.Send(Frame::kPacket, packet);
  }

  absl::Status OnKernelState() {
    const volatile pk_sandbox& state = kernel_.state();
    if (state.state == PK_FREEZING && !std::exchange(frozen_, true)) {
      RETURN_IF_ERROR(cgroup_->SetFrozen(true));
      link_.Send(Frame::kSnapshot, ToLine(TakeSnapshot(cgroup_->Members())));
      ReleaseHeldProcess(cgroup_->path(), state);
      Drain();
      SendNumber(Frame::kFreeze, state.freeze_rule - 1);
    }
    if (state.state != PK_KILLING || std::exchange(ended_, true)) return absl::OkStatus();
    if (state.kill_rule == 0) return Error("its sensor ran out of room to judge an event");
    RETURN_IF_ERROR(cgroup_->Kill());
    Drain();
    SendNumber(Frame::kKill, state.kill_rule - 1);
    return absl::OkStatus();
  }

  void SendLimit(absl::string_view limit) {
    SendNumber(Frame::kLimit, std::ranges::find(kGuestLimits, limit) - kGuestLimits.begin());
  }

  void CheckPids() {
    if (cgroup_->RefusedAFork()) SendLimit("pids");
  }

  absl::Status EndByLimit(absl::string_view limit) {
    if (!std::exchange(ended_, true)) SendLimit(limit);
    return cgroup_->Kill();
  }

  // An exit may be only the first sign of another cause.
  absl::Status OnInit() {
    std::optional<InitLink::Report> report = init_.Receive();
    if (report && report->message.type == InitMessage::kTerminal) {
      terminal_ = std::move(report->fd);
      streams_.AddSource(kTerminalStream, Fd(fcntl(terminal_.get(), F_DUPFD_CLOEXEC, 0)));
      streams_.AddSink(kTerminalStream, Fd(fcntl(terminal_.get(), F_DUPFD_CLOEXEC, 0)));
      return absl::OkStatus();
    }
    loop_.Forget(init_.fd());
    RETURN_IF_ERROR(OnKernelState());
    if (cgroup_->RanOutOfMemory()) return EndByLimit("memory");
    if (disk_passed_ || (disk_ && disk_->IsPassed())) return EndByLimit("disk");
    if (ended_) return absl::OkStatus();
    if (!report) return Error("the sandbox's init was killed");
    Drain();
    link_.Send(Frame::kInit, RawBytes(report->message));
    return absl::OkStatus();
  }

  absl::Status End(bool flush) {
    RETURN_IF_ERROR(OnKernelState());
    ended_ = true;
    RETURN_IF_ERROR(cgroup_->Kill());
    CheckPids();
    Drain();
    SendLosses(binding_->state().lost);
    streams_.FlushSources();
    sync();
    SayBye(MonotonicNow() + absl::Seconds(flush ? 2 : 0));
    return absl::OkStatus();
  }

  void SayBye(absl::Duration deadline) {
    bool unsent = false;
    if (binding_->state().tickets > 0 && MonotonicNow() < deadline)
      tier_.network()
          .Visit([&unsent] {
            unsent = HasUnsentBytes();
            return absl::OkStatus();
          })
          .IgnoreError();
    if (unsent) return loop_.After(absl::Milliseconds(10), [this, deadline] { SayBye(deadline); });
    int unread = 0;
    ioctl(input_.get(), FIONREAD, &unread);
    SendNumber(Frame::kBye, unread);
  }

  EventLoop& loop_;
  FrameLink link_;
  Streams streams_;
  std::unique_ptr<Sensor> sensor_;
  std::unique_ptr<Sensor::Binding> binding_;
  SandboxStateMap kernel_;
  Brief brief_;
  ProcessTier tier_;
  std::optional<Cgroup> cgroup_;
  InitLink init_;
  std::unique_ptr<DiskWatch> disk_;
  std::atomic<bool> disk_passed_ = false;
  std::jthread disk_watcher_;
  Fd users_;
  Fd tunnel_;
  Fd terminal_;
  Fd input_;
  Fd pids_events_;
  std::string events_;
  std::array<uint32_t, PK_MAX_TICKETS> told_tickets_{};
  uint64_t told_marks_ = 0;
  uint64_t told_lost_ = 0;
  bool frozen_ = false;
  bool ended_ = false;
  absl::Status failure_;
};

}  // namespace

absl::Status ServeHost(Fd channel) {
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  return GuestAgent(*loop, std::move(channel)).Run();
}

}  // namespace picket
