#include "agent/sensor.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "agent/sensor.skel.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "policy/compile.h"

namespace picket {

namespace {

int ForwardLibbpfLog(libbpf_print_level level, const char* format, va_list arguments) {
  if (level != LIBBPF_WARN) return 0;
  std::array<char, 4096> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  spdlog::warn("{}", std::string(absl::StripAsciiWhitespace(text.data())));
  return 0;
}

// Without links, so that they last exactly as long as the cgroup.
absl::Status AttachToCgroup(const Fd& cgroup, std::initializer_list<const bpf_program*> programs) {
  for (const bpf_program* program : programs) {
    RETURN_IF_ERROR(
        Check(bpf_prog_attach(bpf_program__fd(program), cgroup.get(),
                              bpf_program__expected_attach_type(program), BPF_F_ALLOW_MULTI),
              "cannot attach the network hooks to the sandbox's cgroup"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Fd> ReadOnlyHandle(const bpf_map* map) {
  bpf_map_info info{};
  uint32_t size = sizeof(info);
  bpf_obj_get_info_by_fd(bpf_map__fd(map), &info, &size);
  bpf_get_fd_by_id_opts options;
  std::memset(&options, 0, sizeof(options));
  options.sz = sizeof(options);
  options.open_flags = BPF_F_RDONLY;
  return Own(bpf_map_get_fd_by_id_opts(info.id, &options), "cannot share the map ",
             bpf_map__name(map));
}

void ForgetIndexes(const bpf_map* map, uint64_t cgroup, uint64_t count) {
  for (pk_index_key key{cgroup, 0}; key.index < count; ++key.index)
    bpf_map_delete_elem(bpf_map__fd(map), &key);
}

}  // namespace

std::vector<uint16_t> EventView::Rules() const {
  std::vector<uint16_t> rules(event_.matched_count);
  if (!rules.empty())
    std::memcpy(rules.data(), text() + event_.text_size, rules.size() * sizeof(uint16_t));
  std::sort(rules.begin(), rules.end());
  return rules;
}

absl::StatusOr<std::unique_ptr<Sensor>> Sensor::Load(Handler handler) {
  std::unique_ptr<Sensor> sensor(new Sensor());
  sensor->handler_ = std::move(handler);
  RETURN_IF_ERROR(sensor->Start());
  return sensor;
}

absl::Status Sensor::Start() {
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    return Error(
        "this kernel has no BTF (/sys/kernel/btf/vmlinux); use one built with "
        "CONFIG_DEBUG_INFO_BTF");
  }
  libbpf_set_print(ForwardLibbpfLog);
  skeleton_ = sensor_bpf__open();
  if (skeleton_ == nullptr) return ErrnoError("cannot open the sensor");
  const uint32_t scratches = 2 * libbpf_num_possible_cpus() + 8;
  skeleton_->rodata->scratch_slots = scratches;
  bpf_map__set_max_entries(skeleton_->maps.scratches, scratches);
  if (sensor_bpf__load(skeleton_) != 0 || sensor_bpf__attach(skeleton_) != 0) {
    return ErrnoError(
        "the kernel refused the sensor, which needs Linux 6.1 or later and root with CAP_BPF, "
        "CAP_PERFMON and CAP_NET_ADMIN");
  }
  arena_ = std::make_unique<TableArena>(bpf_map__fd(skeleton_->maps.arena));
  const auto on_event = [](void* context, void* data, size_t size) {
    auto* sensor = static_cast<Sensor*>(context);
    sensor->handler_(EventView(*static_cast<const pk_event*>(data)));
    sensor->drained_events_++;
    sensor->drained_bytes_ += size;
    // A flood could keep the ring from ever emptying; an error is libbpf's way to stop.
    return sensor->drained_bytes_ > PK_RING_BYTES ? -EINTR : 0;
  };
  ring_ = ring_buffer__new(events_fd(), on_event, this, nullptr);
  return ring_ == nullptr ? ErrnoError("cannot map the sensor's events") : absl::OkStatus();
}

Sensor::~Sensor() {
  ring_buffer__free(ring_);
  sensor_bpf__destroy(skeleton_);
}

pk_control& Sensor::control() const { return skeleton_->data_control->control; }

int Sensor::events_fd() const { return bpf_map__fd(skeleton_->maps.events); }

size_t Sensor::Drain() {
  drained_events_ = 0;
  drained_bytes_ = 0;
  ring_buffer__consume(ring_);
  return drained_events_;
}

uint64_t Sensor::SkippedRuns() const {
  uint64_t skipped = 0;
  const auto& programs = skeleton_->progs;
  for (const bpf_program* program :
       {programs.on_fork, programs.on_exec, programs.on_exit, programs.on_syscall_exit}) {
    bpf_prog_info info{};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
      skipped += info.recursion_misses;
  }
  return skipped;
}

std::vector<int> Sensor::SupervisorFds() const {
  const auto& links = skeleton_->links;
  return {bpf_map__fd(skeleton_->maps.sandboxes),
          bpf_map__fd(skeleton_->maps.doorbell),
          bpf_link__fd(links.on_fork),
          bpf_link__fd(links.on_exec),
          bpf_link__fd(links.on_exit),
          bpf_link__fd(links.on_syscall_exit)};
}

absl::StatusOr<std::vector<Fd>> Sensor::PrepareForGateway(const std::string& cgroup) const {
  ASSIGN_OR_RETURN(const Fd folder, Open(cgroup, O_RDONLY | O_DIRECTORY));
  const auto& programs = skeleton_->progs;
  RETURN_IF_ERROR(AttachToCgroup(folder, {programs.on_getpeername4, programs.on_getpeername6,
                                          programs.on_recvmsg4, programs.on_recvmsg6}));
  std::vector<Fd> maps(2);
  // The kernel maps only a writable handle. The gateway closes it before it reads a workload's
  // byte, and its read-only page cannot be made writable.
  ASSIGN_OR_RETURN(maps[0], Own(fcntl(bpf_map__fd(skeleton_->maps.sandboxes), F_DUPFD_CLOEXEC, 0),
                                "cannot share a map"));
  ASSIGN_OR_RETURN(maps[1], ReadOnlyHandle(skeleton_->maps.tickets));
  return maps;
}

absl::StatusOr<std::unique_ptr<Sensor::Binding>> Sensor::Bind(const BindRequest& request) {
  constexpr int kDeepestLevel = 31;
  if (request.level < 1 || request.level > kDeepestLevel)
    return Error("the cgroup ", request.cgroup, " is nested too deep");
  if (request.tables.size() < sizeof(pk_tables)) return Error("the match tables are missing");
  uint32_t slot = 0;
  while (slot < PK_MAX_SANDBOXES && used_slots_[slot]) ++slot;
  if (slot == PK_MAX_SANDBOXES)
    return Error("the limit of ", PK_MAX_SANDBOXES, " running sandboxes is reached");
  ASSIGN_OR_RETURN(const Fd cgroup, Open(request.cgroup, O_RDONLY | O_DIRECTORY));
  struct stat info{};
  RETURN_IF_ERROR(Check(fstat(cgroup.get(), &info), "cannot identify ", request.cgroup));

  ASSIGN_OR_RETURN(Mapping page, Mapping::Shared(bpf_map__fd(skeleton_->maps.sandboxes),
                                                 slot * sizeof(pk_sandbox), sizeof(pk_sandbox)));
  pk_sandbox& state = *page.As<pk_sandbox>() = {};
  state.cgroup = info.st_ino;
  state.start_ns = request.start_ns;
  state.relay_pipe = request.relay_pipe;
  std::copy_n(request.host_ports.begin(),
              std::min<size_t>(request.host_ports.size(), PK_MAX_HOST_PORTS), state.host_ports);
  RETURN_IF_ERROR(BindAnchors(request.anchors, state.binding));
  ASSIGN_OR_RETURN(state.binding.tables, arena_->Acquire(request.tables));
  pk_tables header{};
  std::memcpy(&header, request.tables.data(), sizeof(header));
  std::unique_ptr<Binding> binding(new Binding(*this, slot, std::move(page), header));

  const auto& programs = skeleton_->progs;
  RETURN_IF_ERROR(AttachToCgroup(cgroup, {programs.on_connect4, programs.on_connect6,
                                          programs.on_sendmsg4, programs.on_sendmsg6}));
  control().cgroup_levels |= 1ULL << request.level;
  RETURN_IF_ERROR(Check(bpf_map_update_elem(bpf_map__fd(skeleton_->maps.slot_by_cgroup),
                                            &state.cgroup, &slot, BPF_NOEXIST),
                        "cannot bind ", request.cgroup));
  return binding;
}

void Sensor::ForgetWrittenFiles(uint64_t cgroup) {
  constexpr uint32_t kBatch = 4096;
  const int map = bpf_map__fd(skeleton_->maps.written);
  std::vector<pk_written_key> keys(kBatch);
  std::vector<uint8_t> values(kBatch);
  uint32_t cursor = 0;
  for (bool first = true, more = true; more; first = false) {
    uint32_t count = kBatch;
    more = bpf_map_lookup_batch(map, first ? nullptr : &cursor, &cursor, keys.data(), values.data(),
                                &count, nullptr) == 0;
    const auto end =
        std::remove_if(keys.begin(), keys.begin() + count,
                       [cgroup](const pk_written_key& key) { return key.cgroup != cgroup; });
    count = end - keys.begin();
    bpf_map_delete_batch(map, keys.data(), &count, nullptr);
  }
}

Sensor::Binding::Binding(Sensor& sensor, uint32_t slot, Mapping page, const pk_tables& header)
    : sensor_(sensor), slot_(slot), page_(std::move(page)) {
  sensor_.used_slots_.set(slot_);
  for (size_t syscall = 0; syscall < PK_SYSCALLS; ++syscall) {
    named_[syscall] = (header.named_syscalls[syscall / 64] >> (syscall % 64) & 1) != 0;
    if (named_[syscall]) sensor_.control().watchers[syscall]++;
  }
}

Sensor::Binding::~Binding() {
  bpf_map_delete_elem(bpf_map__fd(sensor_.skeleton_->maps.slot_by_cgroup), &state().cgroup);
  if (state().state != PK_RUNNING) std::atomic_ref(sensor_.control().stopping)--;
  for (size_t syscall = 0; syscall < PK_SYSCALLS; ++syscall) {
    if (named_[syscall]) sensor_.control().watchers[syscall]--;
  }
  if (state().written_files > 0) sensor_.ForgetWrittenFiles(state().cgroup);
  ForgetIndexes(sensor_.skeleton_->maps.names, state().cgroup, names_);
  if (state().tickets > 0)
    ForgetIndexes(sensor_.skeleton_->maps.tickets, state().cgroup,
                  std::min<uint64_t>(state().tickets + 1, PK_MAX_TICKETS));
  for (const auto& [offset, time] : retired_) sensor_.arena_->Release(offset);
  sensor_.arena_->Release(state().binding.tables);
  sensor_.used_slots_.reset(slot_);
}

void Sensor::Binding::AddMarks(uint64_t marks) {
  if (marks == 0) return;
  std::atomic_ref(state().binding.marks) |= marks;
  std::atomic_ref(state().markings)++;
}

absl::Status Sensor::Binding::ReplaceTables(std::span<const uint8_t> tables, uint64_t generation) {
  constexpr absl::Duration kLongestHook = absl::Seconds(10);
  for (; !retired_.empty() && retired_.front().second + kLongestHook < MonotonicNow();
       retired_.pop_front())
    sensor_.arena_->Release(retired_.front().first);
  ASSIGN_OR_RETURN(const uint32_t offset, sensor_.arena_->Acquire(tables));
  retired_.emplace_back(std::atomic_ref(state().binding.tables).exchange(offset), MonotonicNow());
  std::atomic_ref(state().binding.generation) = generation;
  return absl::OkStatus();
}

absl::Status Sensor::Binding::SetName(uint64_t index, const std::string& host,
                                      const Address& address) {
  if (index >= PK_MAX_NAMES || !IsHostName(host)) return Error("a name is malformed");
  const pk_index_key key{state().cgroup, index};
  pk_name name{};
  std::memcpy(name.address, address.bytes.data(), sizeof(name.address));
  name.size = host.copy(reinterpret_cast<char*>(name.text), PK_MAX_LITERAL);
  names_ = std::max(names_, index + 1);
  return Check(
      bpf_map_update_elem(bpf_map__fd(sensor_.skeleton_->maps.names), &key, &name, BPF_ANY),
      "cannot note the name ", host);
}

bool Sensor::Binding::MarkFreezing(uint32_t rule) {
  if (uint32_t none = 0;
      !std::atomic_ref(state().freeze_rule).compare_exchange_strong(none, rule + 1))
    return false;
  state().held_pid = 0;
  if (uint32_t running = PK_RUNNING;
      !std::atomic_ref(state().state).compare_exchange_strong(running, PK_FREEZING))
    return false;
  std::atomic_ref(sensor_.control().stopping)++;
  return true;
}

void Sensor::Binding::MarkKilled(std::optional<uint32_t> rule) {
  if (uint32_t none = 0; rule)
    std::atomic_ref(state().kill_rule).compare_exchange_strong(none, *rule + 1);
  if (std::atomic_ref(state().state).exchange(PK_KILLING) == PK_RUNNING)
    std::atomic_ref(sensor_.control().stopping)++;
}

void Sensor::Binding::MarkResumed() {
  uint32_t expected = PK_FREEZING;
  if (!std::atomic_ref(state().state).compare_exchange_strong(expected, PK_RUNNING)) return;
  std::atomic_ref(sensor_.control().stopping)--;
  std::atomic_ref(state().freeze_rule) = 0;
}

}  // namespace picket
