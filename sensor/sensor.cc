#include "sensor/sensor.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>

#include "base/event_loop.h"
#include "base/files.h"
#include "policy/compile/compile.h"
#include "sensor/cgroup_hooks.h"
#include "sensor/proof.h"
#include "sensor/sandbox_state_map.h"
#include "sensor/shared_maps.h"

namespace picket {

namespace {

// Calls `visit` with each batch of a hash map's keys and values.
template <typename Key, typename Value, typename Visit>
void ForEachBatch(int map, const Visit& visit) {
  constexpr uint32_t kBatch = (64 << 10) / (sizeof(Key) + sizeof(Value));
  std::vector<Key> keys(kBatch);
  std::vector<Value> values(kBatch);
  uint32_t cursor = 0;
  for (bool first = true, more = true; more; first = false) {
    uint32_t count = kBatch;
    more = bpf_map_lookup_batch(map, first ? nullptr : &cursor, &cursor, keys.data(), values.data(),
                                &count, nullptr) == 0;
    visit(std::span(keys).first(count), std::span(values).first(count));
  }
}

// Deletes a sandbox's entries from a map whose keys name their cgroup.
template <typename Key, typename Value>
void ForgetEntries(int map, uint64_t cgroup) {
  ForEachBatch<Key, Value>(map, [&](std::span<Key> keys, auto /*values*/) {
    uint32_t count = std::remove_if(keys.begin(), keys.end(),
                                    [cgroup](const Key& key) { return key.cgroup != cgroup; }) -
                     keys.begin();
    bpf_map_delete_batch(map, keys.data(), &count, nullptr);
  });
}

// The depths at which the sensor must look for this cgroup, as bits. It counts from the true root,
// which is hidden in a cgroup namespace: there the group may be at any greater depth.
absl::StatusOr<uint64_t> PossibleLevels(std::string cgroup) {
  constexpr ino_t kRootCgroup = 1;
  constexpr int kDeepestLevel = 31;
  int level = 0;
  struct statx top{};
  for (; level <= kDeepestLevel; cgroup = ParentOf(cgroup), ++level) {
    RETURN_IF_ERROR(
        Check(statx(AT_FDCWD, cgroup.c_str(), 0, STATX_INO, &top), "cannot identify ", cgroup));
    if ((top.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) break;
  }
  if (level < 1 || level > kDeepestLevel)
    return Error("a sandbox's cgroup must be 1 to ", kDeepestLevel, " levels deep");
  return top.stx_ino == kRootCgroup ? 1ULL << level : ~0U << level;
}

void ForgetIndexes(int map, uint64_t cgroup, uint64_t count) {
  for (pk_index_key key{cgroup, 0}; key.index < count; ++key.index) bpf_map_delete_elem(map, &key);
}

// After an upgrade, the earlier sensor stays until its sandboxes have ended.
absl::Status CheckRevision(const SensorObjects& objects, std::span<const uint8_t> tables) {
  pk_tables header{};
  std::memcpy(&header, tables.data(), std::min(sizeof(header), tables.size()));
  if (header.roots[PK_ROOT_METHOD][PK_NEEDED_REVISION] <= objects.revision())
    return absl::OkStatus();
  return Error(
      "sandboxes are running under the sensor of an earlier version of Picket, which cannot judge "
      "this policy's rules; let them finish first");
}

}  // namespace

std::vector<uint16_t> EventView::Rules() const {
  std::vector<uint16_t> rules(event_.matched_count);
  if (!rules.empty())
    std::memcpy(rules.data(), text() + event_.text_size, rules.size() * sizeof(uint16_t));
  std::sort(rules.begin(), rules.end());
  return rules;
}

absl::StatusOr<std::unique_ptr<Sensor>> Sensor::Create(SensorObjects objects, Handler handler) {
  std::unique_ptr<Sensor> created(new Sensor());
  ASSIGN_OR_RETURN(created->control_,
                   Mapping::Shared(objects.Map(".data.control"), 0, sizeof(pk_control)));
  created->arena_ = std::make_unique<TableArena>(objects.Map("arena"));
  created->objects_ = std::move(objects);
  created->handler_ = std::move(handler);
  RETURN_IF_ERROR(created->MapRing());
  return created;
}

absl::Status Sensor::MapRing() {
  if (ring_ != nullptr) return absl::OkStatus();
  const auto on_event = [](void* context, void* data, size_t size) {
    auto* sensor = static_cast<Sensor*>(context);
    const auto& event = *static_cast<const pk_event*>(data);
    if (event.cgroup != sensor->proving_) {
      sensor->handler_(EventView(event));
    } else if (event.enforced == PK_DENY) {
      sensor->proven_kinds_.insert(event.kind);
    }
    sensor->drained_events_++;
    sensor->drained_bytes_ += size;
    // A flood could keep the ring from ever emptying; an error is libbpf's way to stop.
    return sensor->drained_bytes_ > PK_RING_BYTES ? -EINTR : 0;
  };
  ring_ = ring_buffer__new(events_fd(), on_event, this, nullptr);
  return ring_ != nullptr ? absl::OkStatus() : ErrnoError("cannot map the sensor's events");
}

void Sensor::UnmapRingIfUnused() {
  if (bindings_.empty()) ring_buffer__free(std::exchange(ring_, nullptr));
}

Sensor::~Sensor() { ring_buffer__free(ring_); }

int Sensor::events_fd() const { return objects_.Map("events"); }

size_t Sensor::Drain() {
  drained_events_ = 0;
  drained_bytes_ = 0;
  if (MapRing().ok()) ring_buffer__consume(ring_);
  return drained_events_;
}

uint64_t Sensor::SkippedRuns() const {
  uint64_t skipped = skipped_earlier_;
  for (const int program : objects_.Programs()) {
    bpf_prog_info info{};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(program, &info, &size) == 0) skipped += info.recursion_misses;
  }
  return skipped;
}

std::vector<int> Sensor::SupervisorFds() const {
  std::vector<int> fds = objects_.All();
  fds.insert(fds.begin(), {objects_.Map("sandboxes"), objects_.Map("doorbell")});
  return fds;
}

absl::Status Sensor::HideSteering(const std::string& cgroup) const {
  return AttachCgroupHooks(objects_, cgroup, CgroupHooks::kHiding);
}

std::vector<std::tuple<std::string, uint64_t, uint64_t>> Sensor::Fill() const {
  uint64_t processes = 0;
  ForEachBatch<uint32_t, pk_process>(objects_.Map("processes"),
                                     [&](auto keys, auto /*values*/) { processes += keys.size(); });
  uint64_t written = 0;
  uint64_t origins = 0;
  uint64_t tickets = 0;
  uint64_t names = 0;
  uint64_t queued = 0;
  for (const Binding* binding : bindings_) {
    const pk_sandbox& state = binding->state();
    written += std::min<uint64_t>(state.written_files, PK_MAX_WRITTEN);
    origins += state.origins;
    tickets += std::min<uint64_t>(state.tickets, PK_MAX_TICKETS);
    names += binding->names_;
    queued += state.queued_bytes - std::min(state.queued_bytes, state.drained_bytes);
  }
  std::vector<std::tuple<std::string, uint64_t, uint64_t>> fill = {
      {"tables", arena_->used(), PK_ARENA_BYTES}};
  for (const auto& [map, entries] : {std::pair("sandboxes", uint64_t{bindings_.size()}),
                                     {"processes", processes},
                                     {"written", written},
                                     {"origins", origins},
                                     {"tickets", tickets},
                                     {"names", names},
                                     {"events", queued}}) {
    if (objects_.Map(map) >= 0)
      fill.emplace_back(map, entries, InfoOfMap(objects_.Map(map)).max_entries);
  }
  return fill;
}

absl::StatusOr<std::vector<Fd>> Sensor::GatewayFds() const {
  std::vector<Fd> maps(2);
  // The kernel maps only a writable handle. The gateway closes it before it reads a workload's
  // byte, and its read-only page cannot be made writable.
  ASSIGN_OR_RETURN(maps[0],
                   Own(fcntl(objects_.Map("sandboxes"), F_DUPFD_CLOEXEC, 0), "cannot share a map"));
  bpf_get_fd_by_id_opts options;
  std::memset(&options, 0, sizeof(options));
  options.sz = sizeof(options);
  options.open_flags = BPF_F_RDONLY;
  ASSIGN_OR_RETURN(maps[1],
                   Own(bpf_map_get_fd_by_id_opts(IdOfBpfObject(objects_.Map("tickets")), &options),
                       "cannot share a map"));
  return maps;
}

absl::StatusOr<Mapping> Sensor::PageOf(uint32_t slot) const {
  return Mapping::Shared(objects_.Map("sandboxes"), slot * sizeof(pk_sandbox), sizeof(pk_sandbox));
}

void Sensor::PublishWatchers() {
  std::copy(watchers_.begin(), watchers_.end(), control().watchers);
}

absl::StatusOr<std::map<uint64_t, std::unique_ptr<Sensor::Binding>>> Sensor::Inherit() {
  // A failure half-way must unbind nothing.
  std::map<uint64_t, std::unique_ptr<Binding>> bindings;
  keeps_bindings_ = true;
  const int slots = objects_.Map("slot_by_cgroup");
  for (uint64_t cgroup = 0; bpf_map_get_next_key(slots, &cgroup, &cgroup) == 0;) {
    uint32_t slot = 0;
    RETURN_IF_ERROR(Check(bpf_map_lookup_elem(slots, &cgroup, &slot), "cannot read a binding"));
    ASSIGN_OR_RETURN(Mapping page, PageOf(slot));
    const pk_sandbox& state = *page.As<pk_sandbox>();
    RETURN_IF_ERROR(arena_->Reclaim(state.binding.tables));
    ASSIGN_OR_RETURN(
        const Mapping header,
        Mapping::Shared(objects_.Map("arena"), state.binding.tables, sizeof(pk_tables)));
    std::unique_ptr<Binding>& binding = bindings[state.run];
    binding.reset(new Binding(*this, slot, std::move(page), *header.As<pk_tables>()));
    pk_name name{};
    // Indexes are given in order, from 1.
    for (pk_index_key key{cgroup, 1}; bpf_map_lookup_elem(objects_.Map("names"), &key, &name) == 0;)
      binding->names_ = ++key.index;
  }
  keeps_bindings_ = false;
  PublishWatchers();
  return bindings;
}

absl::Status Sensor::Replace(SensorObjects next, const std::vector<std::string>& cgroups,
                             const StateFolder& state) {
  ASSIGN_OR_RETURN(Mapping control,
                   Mapping::Shared(next.Map(".data.control"), 0, sizeof(pk_control)));
  absl::Status moved = CopyUnsharedMaps(objects_, next);
  for (const std::string& cgroup : cgroups) {
    if (moved.ok()) moved = ReplaceCgroupHooks(next, cgroup);
  }
  if (moved.ok()) moved = next.Pin(state, true);
  // The note decides which sensor the next agent takes.
  if (moved.ok()) moved = next.WriteNote(state);
  if (moved.ok()) {
    skipped_earlier_ = SkippedRuns();
    UnbindAll(objects_);
    next.Succeed(std::move(objects_));
    objects_ = std::move(next);
    control_ = std::move(control);
  } else {
    for (const std::string& cgroup : cgroups) ReplaceCgroupHooks(objects_, cgroup).IgnoreError();
  }
  objects_.Pin(state).IgnoreError();
  return moved;
}

absl::StatusOr<std::unique_ptr<Sensor::Binding>> Sensor::Bind(const BindRequest& request) {
  RETURN_IF_ERROR(MapRing());
  ASSIGN_OR_RETURN(const uint64_t levels, PossibleLevels(request.cgroup));
  if (request.tables.size() < sizeof(pk_tables)) return Error("the match tables are missing");
  uint32_t slot = 0;
  while (slot < PK_MAX_SANDBOXES && used_slots_[slot]) ++slot;
  if (slot == PK_MAX_SANDBOXES)
    return Error("the limit of ", PK_MAX_SANDBOXES, " running sandboxes is reached");

  struct stat info{};
  RETURN_IF_ERROR(Check(stat(request.cgroup.c_str(), &info), "cannot identify ", request.cgroup));

  if (SlotOf(info.st_ino)) return Error("the cgroup ", request.cgroup, " is bound already");

  const bool proves = !request.attached || request.awaits_start;
  RETURN_IF_ERROR(ProofTables().status());
  const std::span<const uint8_t> tables = proves ? ProofTables()->bytes : request.tables;
  ASSIGN_OR_RETURN(Mapping page, PageOf(slot));
  pk_sandbox& state = *page.As<pk_sandbox>() = {};
  state.cgroup = info.st_ino;
  state.run = request.run;
  state.start_ns = request.start_ns;
  state.relay_pipe = request.relay_pipe;
  state.runtime = request.runtime ? 1 : 0;
  state.attached = proves ? 0 : 1;
  SetHostPorts(state, request.host_ports);
  RETURN_IF_ERROR(BindAnchors(request.anchors, state.binding));
  RETURN_IF_ERROR(CheckRevision(objects_, tables));
  ASSIGN_OR_RETURN(state.binding.tables, arena_->Acquire(tables));
  pk_tables header{};
  std::memcpy(&header, tables.data(), sizeof(header));
  std::unique_ptr<Binding> binding(new Binding(*this, slot, std::move(page), header));

  PublishWatchers();
  // A runtime that Picket did not start has a network of its own making.
  if (!request.attached || !request.runtime)
    RETURN_IF_ERROR(AttachCgroupHooks(objects_, request.cgroup, CgroupHooks::kJudging));
  if (request.attached && !request.runtime) {
    RETURN_IF_ERROR(AttachCgroupHooks(objects_, request.cgroup, CgroupHooks::kAttached));
    control().has_attached = 1;
  }
  control().cgroup_levels |= levels;
  RETURN_IF_ERROR(
      Check(bpf_map_update_elem(objects_.Map("slot_by_cgroup"), &state.cgroup, &slot, BPF_NOEXIST),
            "cannot bind ", request.cgroup));
  if (proves) {
    if (const absl::Status proof = Prove(request.cgroup, state); !proof.ok())
      return Error("the sensor does not enforce in ", request.cgroup, ": ", proof.message());
    RETURN_IF_ERROR(binding->ReplaceTables(request.tables, 0));
  }
  // Either of these would have had the sensor pass over the test process.
  state.attached = request.attached ? 1 : 0;
  state.own_network = request.own_network;
  return binding;
}

absl::Status Sensor::Prove(const std::string& cgroup, pk_sandbox& state) {
  proving_ = state.cgroup;
  proven_kinds_.clear();
  const absl::Status denied = ProvokeDenials(cgroup, [this] { Drain(); });
  Drain();
  proving_ = 0;
  state.drained_bytes = state.queued_bytes;
  RETURN_IF_ERROR(denied);
  // A neighbour's flood can fill the ring, and the sensor then counts what it could not report.
  const bool reported = proven_kinds_.size() + std::exchange(state.lost, 0) >= 2;
  return reported && state.state == PK_RUNNING
             ? absl::OkStatus()
             : Error("it did not report the denials of a test process");
}

std::optional<uint32_t> Sensor::SlotOf(uint64_t cgroup) const {
  uint32_t slot = 0;
  if (bpf_map_lookup_elem(objects_.Map("slot_by_cgroup"), &cgroup, &slot) != 0) return std::nullopt;
  return slot;
}

Sensor::Binding::Binding(Sensor& sensor, uint32_t slot, Mapping page, const pk_tables& header)
    : sensor_(sensor), slot_(slot), page_(std::move(page)) {
  sensor_.used_slots_.set(slot_);
  sensor_.bindings_.insert(this);
  WatchSyscalls(header);
}

void Sensor::Binding::WatchSyscalls(const pk_tables& header) {
  for (size_t syscall = 0; syscall < PK_SYSCALLS; ++syscall) {
    sensor_.watchers_[syscall] -= named_[syscall] ? 1 : 0;
    named_[syscall] = (header.named_syscalls[syscall / 64] >> (syscall % 64) & 1) != 0;
    sensor_.watchers_[syscall] += named_[syscall] ? 1 : 0;
  }
}

std::optional<pk_process> Sensor::Binding::FindProcess(pid_t host_pid) const {
  pk_process process{};
  const bool found =
      bpf_map_lookup_elem(sensor_.objects_.Map("processes"), &host_pid, &process) == 0;
  return found && process.cgroup == state().cgroup ? std::optional(process) : std::nullopt;
}

absl::Status Sensor::Binding::SetProcess(pid_t host_pid, pk_process process) {
  // It may have another lineage now.
  process.reader = 0;
  return Check(bpf_map_update_elem(sensor_.objects_.Map("processes"), &host_pid, &process, BPF_ANY),
               "cannot tell the sensor of process ", host_pid);
}

void Sensor::Binding::Withdraw(const std::string& cgroup) {
  bpf_map_delete_elem(sensor_.objects_.Map("slot_by_cgroup"), &state().cgroup);
  DetachCgroupHooks(sensor_.objects_, cgroup);
  const int map = sensor_.objects_.Map("processes");
  ForEachBatch<uint32_t, pk_process>(map, [&](auto keys, auto /*values*/) {
    // The values of an earlier sensor are shorter, so each is looked up alone.
    for (const uint32_t& pid : keys) {
      if (FindProcess(static_cast<pid_t>(pid))) bpf_map_delete_elem(map, &pid);
    }
  });
}

Sensor::Binding::~Binding() {
  sensor_.bindings_.erase(this);
  if (sensor_.keeps_bindings_) return;
  if (sensor_.SlotOf(state().cgroup) == slot_)
    bpf_map_delete_elem(sensor_.objects_.Map("slot_by_cgroup"), &state().cgroup);
  if (state().state != PK_RUNNING) std::atomic_ref(sensor_.control().stopping)--;
  WatchSyscalls({});
  sensor_.PublishWatchers();
  if (state().written_files > 0)
    ForgetEntries<pk_written_key, uint8_t>(sensor_.objects_.Map("written"), state().cgroup);
  if (state().origins > 0)
    ForgetEntries<pk_origin_key, pk_stamp>(sensor_.objects_.Map("origins"), state().cgroup);
  ForgetIndexes(sensor_.objects_.Map("names"), state().cgroup, names_);
  if (state().tickets > 0)
    ForgetIndexes(sensor_.objects_.Map("tickets"), state().cgroup,
                  std::min<uint64_t>(state().tickets + 1, PK_MAX_TICKETS));
  for (const auto& [offset, time] : retired_) sensor_.arena_->Release(offset);
  sensor_.arena_->Release(state().binding.tables);
  sensor_.used_slots_.reset(slot_);
}

absl::Status Sensor::Binding::ReplaceTables(std::span<const uint8_t> tables, uint64_t generation) {
  constexpr absl::Duration kLongestHook = absl::Seconds(10);
  for (; !retired_.empty() && retired_.front().second + kLongestHook < MonotonicNow();
       retired_.pop_front())
    sensor_.arena_->Release(retired_.front().first);
  RETURN_IF_ERROR(CheckRevision(sensor_.objects_, tables));
  ASSIGN_OR_RETURN(const uint32_t offset, sensor_.arena_->Acquire(tables));
  pk_tables header{};
  std::memcpy(&header, tables.data(), sizeof(header));
  WatchSyscalls(header);
  sensor_.PublishWatchers();
  retired_.emplace_back(std::atomic_ref(state().binding.tables).exchange(offset), MonotonicNow());
  std::atomic_ref(state().binding.generation) = generation;
  return absl::OkStatus();
}

void Sensor::Binding::CacheReads(bool caches) {
  uint64_t epoch = 0;
  while (caches && epoch == 0) arc4random_buf(&epoch, sizeof(epoch));
  std::atomic_ref(state().read_epoch) = epoch;
}

absl::Status Sensor::Binding::SetName(uint64_t index, const std::string& host,
                                      const Address& address) {
  if (index >= PK_MAX_NAMES || !IsHostName(host)) return Error("a name is malformed");
  const pk_index_key key{state().cgroup, index};
  pk_name name{};
  std::memcpy(name.address, address.bytes.data(), sizeof(name.address));
  name.size = host.copy(reinterpret_cast<char*>(name.text), PK_MAX_LITERAL);
  names_ = std::max(names_, index + 1);
  return Check(bpf_map_update_elem(sensor_.objects_.Map("names"), &key, &name, BPF_ANY),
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
