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

#include "base/child.h"
#include "base/files.h"
#include "control/cgroup_tree.h"
#include "control/sandbox_controller.h"
#include "control/snapshot.h"
#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/origins/stamps.h"
#include "sandbox-launcher/supervisor/denial_file.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"
#include "sandbox-launcher/supervisor/disk_watch.h"
#include "sandbox-launcher/supervisor/oom_watch.h"
#include "sandbox-launcher/tiers/microvm/guest/guest_commands.h"
#include "sandbox-launcher/tiers/microvm/guest/guest_mounts.h"
#include "sandbox-launcher/tiers/microvm/guest_orders.h"
#include "sandbox-launcher/tiers/microvm/tunnel.h"
#include "sandbox-launcher/tiers/process.h"
#include "sensor/doorbell.h"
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
        link_(loop, std::move(channel), kMaxOrderBytes, [this](Frame type, absl::string_view body) {
          return Reported(OnFrame(type, body));
        }) {}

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
    if (type != Frame::kPacket) return commands_.OnFrame(type, body);
    WriteAll(tunnel_.get(), body).IgnoreError();
    return absl::OkStatus();
  }

  absl::Status OnOrder(const Json& message) {
    ASSIGN_OR_RETURN(const GuestOrder order, Decode<GuestOrder>(message));
    return std::visit(Overloaded{[this](const GuestConfig& config) { return Build(config); },
                                 [this](const GuestStart& start) { return Start(start); },
                                 [this](const GuestCommand& command) {
                                   return commands_.Start(command, mount_plan_.uid, users_.get());
                                 },
                                 [this](const GuestTables& next) {
                                   SetHostPorts(binding_->state(), next.host_ports);
                                   return binding_->ReplaceTables(next.tables, next.generation);
                                 },
                                 [this](const GuestName& name) {
                                   return binding_->SetName(name.index, name.host,
                                                            Address::Parse(name.ip).value());
                                 },
                                 [this](const GuestMarks& set) {
                                   AddMarks(binding_->state(), set.marks);
                                   return absl::OkStatus();
                                 },
                                 [this](const GuestDenials& more) {
                                   const absl::Status added = denials_.Append(more.lines);
                                   denials_.ReleaseReaders(more.answered);
                                   return added;
                                 },
                                 [this](const GuestCommitted& committed) {
                                   committed_ = committed;
                                   return absl::OkStatus();
                                 },
                                 [this](const GuestResume&) {
                                   return controller_->frozen_by() ? controller_->Resume()
                                                                   : absl::OkStatus();
                                 },
                                 [this](const GuestEnd& end) { return End(end.flush); }},
                      order);
  }

  absl::Status Build(const GuestConfig& config) {
    RETURN_IF_ERROR(SetClockAndSeed(config));
    const absl::Duration before = MonotonicNow();
    ASSIGN_OR_RETURN(SensorObjects objects, SensorObjects::Attach(HookSet::kLsm));
    const absl::Duration load_time = MonotonicNow() - before;
    ASSIGN_OR_RETURN(sensor_, Sensor::Create(std::move(objects),
                                             [this](const EventView& event) { OnEvent(event); }));
    mount_plan_ = MountPlanOf(config);
    const Limits limits{.memory = config.memory, .pids = config.pids, .disk = config.disk};
    ASSIGN_OR_RETURN(users_, MountGuestFilesystems(config, mount_plan_));
    RETURN_IF_ERROR(denials_.AddTo(mount_plan_));
    ASSIGN_OR_RETURN(CgroupLayout layout, FindCgroupLayout());
    Cgroup& cgroup = cgroup_.emplace(std::move(layout), "sandbox");
    RETURN_IF_ERROR(cgroup.Create(limits));
    RETURN_IF_ERROR(MakeFolder("/stage", 0700));
    ASSIGN_OR_RETURN(init_, InitLink::Spawn(tier_, mount_plan_, cgroup, "/stage"));
    ASSIGN_OR_RETURN(const pid_t init, init_.AwaitReady());
    RETURN_IF_ERROR(tier_.Locate(init, cgroup));
    oom_.emplace(cgroup, config.oom_kill);
    RETURN_IF_ERROR(cgroup.Limit(limits, config.oom_kill));
    ASSIGN_OR_RETURN(tunnel_, OpenTunnel(tier_.network(), TunnelEnd::kGuest));
    if (limits.disk) {
      ASSIGN_OR_RETURN(const Fd root, tier_.OpenRoot());
      ASSIGN_OR_RETURN(disk_, DiskWatch::Start(mount_plan_, cgroup, root, *limits.disk));
    }
    SendNumber(Frame::kReady, absl::ToInt64Nanoseconds(load_time));
    return absl::OkStatus();
  }

  absl::Status Start(const GuestStart& order) {
    RETURN_IF_ERROR(Arm(order));
    RETURN_IF_ERROR(Watch());
    return commands_.Start(order.main, mount_plan_.uid, users_.get());
  }

  absl::Status Arm(const GuestStart& order) {
    uint64_t network = 0;
    RETURN_IF_ERROR(tier_.network().Visit([&network] {
      socklen_t size = sizeof(network);
      return Check(getsockopt(Fd(socket(AF_INET, SOCK_DGRAM, 0)).get(), SOL_SOCKET, SO_NETNS_COOKIE,
                              &network, &size),
                   "cannot identify the network");
    }));
    ASSIGN_OR_RETURN(binding_,
                     sensor_->Bind({.cgroup = cgroup_->path(),
                                    .tables = order.tables,
                                    .anchors = mount_plan_.anchors,
                                    .start_ns = static_cast<uint64_t>(
                                        absl::ToInt64Nanoseconds(MonotonicNow()) - order.mono_ns),
                                    .host_ports = order.host_ports,
                                    .own_network = network}));
    AddMarks(binding_->state(), order.marks);
    ASSIGN_OR_RETURN(Fd root, tier_.OpenRoot());
    const SandboxFiles files(std::move(root), mount_plan_, committed_);
    Stamps(files, binding_->state(), sensor_->objects().Map("origins")).Begin();
    ASSIGN_OR_RETURN(doorbell_, Doorbell::Open(sensor_->objects().Map("doorbell")));
    controller_.emplace(ControllerParts()).Attach(binding_->state(), binding_.get());
    return sensor_->HideSteering(cgroup_->path());
  }

  absl::Status Watch() {
    ASSIGN_OR_RETURN(pids_events_, cgroup_->WatchPids());
    ASSIGN_OR_RETURN(memory_events_, cgroup_->WatchMemory());
    RETURN_IF_ERROR(
        loop_.Watch(memory_events_.get(), [this] { CheckMemory(false); }, EPOLLPRI | EPOLLET));
    const auto on_doorbell = [this] {
      controller_->FollowSensor();
      doorbell_.Acknowledge();
    };
    RETURN_IF_ERROR(loop_.Watch(doorbell_.fd(), on_doorbell, EPOLLIN | EPOLLET));
    RETURN_IF_ERROR(loop_.Watch(pids_events_.get(), [this] { CheckPids(); }, EPOLLPRI | EPOLLET));
    RETURN_IF_ERROR(loop_.Watch(init_.fd(), [this] { Reported(OnInit()).IgnoreError(); }));
    RETURN_IF_ERROR(loop_.Watch(tunnel_.get(), [this] { OnTunnel(); }));
    RETURN_IF_ERROR(denials_.HoldReaders(loop_, [this](uint64_t question) {
      Drain();
      SendNumber(Frame::kDenials, question);
    }));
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
    const uint64_t marks = binding_->state().binding.marks & ~except;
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

  // The host knows the rules' IDs, so here a rule goes by its position.
  SandboxController::Parts ControllerParts() {
    const auto on_frozen = [this](size_t rule, const SnapshotRecord& snapshot) {
      link_.Send(Frame::kSnapshot, ToLine(ToJson(snapshot)));
      Drain();
      SendNumber(Frame::kFreeze, rule);
    };
    return {.cgroup = cgroup_->path(),
            .rule_id = [](size_t rule) { return absl::StrCat(rule); },
            .take_snapshot = [this] { return TakeSnapshot(cgroup_->Members()); },
            .on_frozen = on_frozen,
            .on_end = [this] { Reported(ReportEnd(*controller_->result())).IgnoreError(); }};
  }

  absl::Status ReportEnd(const RunResult& result) {
    if (result.error) return Error(*result.error);
    if (result.limit) SendLimit(Frame::kLimit, *result.limit);
    RETURN_IF_ERROR(cgroup_->Kill());
    if (!result.rule) return absl::OkStatus();
    Drain();
    SendNumber(Frame::kKill, std::stoul(*result.rule));
    return absl::OkStatus();
  }

  void SendLimit(Frame type, absl::string_view limit) {
    SendNumber(type, std::ranges::find(kGuestLimits, limit) - kGuestLimits.begin());
  }

  void CheckMemory(bool vital) {
    const OomWatch::Finding found = oom_->Check(vital);
    if (found == OomWatch::kEndsSandbox) controller_->Kill(RunResult::ByLimit("memory"));
    if (found == OomWatch::kKilledProcess) SendLimit(Frame::kLimitMet, "memory");
  }

  void CheckPids() {
    if (cgroup_->RefusedAFork()) SendLimit(Frame::kLimitMet, "pids");
  }

  // An exit may be only the first sign of another cause.
  absl::Status OnInit() {
    std::optional<InitLink::Report> report = init_.Receive();
    if (report && report->message.type == InitMessage::kTerminal) {
      commands_.OnTerminal(report->message.command, std::move(report->fd));
      return absl::OkStatus();
    }
    if (report && report->message.type < InitMessage::kExited) {
      link_.Send(Frame::kInit, RawBytes(report->message));
      return absl::OkStatus();
    }
    const bool ends_sandbox = !report || report->message.command == kMainCommand;
    if (ends_sandbox) loop_.Forget(init_.fd());
    if (!ends_sandbox) commands_.OnExit(report->message.command);
    controller_->FollowSensor();
    CheckMemory(ends_sandbox && (!report || ShellStatus(report->message.value) == kStatusKilled));
    if (disk_passed_ || (disk_ && disk_->IsPassed())) controller_->Kill(RunResult::ByLimit("disk"));
    if (controller_->result()) return absl::OkStatus();
    if (!report) return Error("the sandbox's init was killed");
    Drain();
    link_.Send(Frame::kInit, RawBytes(report->message));
    return absl::OkStatus();
  }

  absl::Status End(bool flush) {
    controller_->FollowSensor();
    // The host has its own account of why the run ends.
    controller_->Kill(RunResult::ByOperator("the host"));
    RETURN_IF_ERROR(cgroup_->Kill());
    CheckPids();
    Drain();
    SendLosses(binding_->state().lost);
    commands_.FlushOutput();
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
    commands_.ReportUnread();
    link_.Send(Frame::kBye);
  }

  EventLoop& loop_;
  FrameLink link_;
  std::unique_ptr<Sensor> sensor_;
  std::unique_ptr<Sensor::Binding> binding_;
  Doorbell doorbell_;
  std::optional<SandboxController> controller_;
  MountPlan mount_plan_;
  DenialFile denials_;
  CommittedFiles committed_;
  ProcessTier tier_;
  std::optional<Cgroup> cgroup_;
  InitLink init_;
  GuestCommands commands_{loop_, link_, init_};
  std::unique_ptr<DiskWatch> disk_;
  std::atomic<bool> disk_passed_ = false;
  std::jthread disk_watcher_;
  Fd users_;
  Fd tunnel_;
  Fd memory_events_;
  Fd pids_events_;
  std::string events_;
  std::array<uint32_t, PK_MAX_TICKETS> told_tickets_{};
  std::optional<OomWatch> oom_;
  uint64_t told_marks_ = 0;
  uint64_t told_lost_ = 0;
  absl::Status failure_;
};

}  // namespace

absl::Status ServeHost(Fd channel) {
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  return GuestAgent(*loop, std::move(channel)).Run();
}

}  // namespace picket
