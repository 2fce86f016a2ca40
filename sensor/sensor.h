// Owns the BPF programs and maps.
#ifndef PICKET_SENSOR_SENSOR_H_
#define PICKET_SENSOR_SENSOR_H_

#include <bitset>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/fd.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "policy/address.h"
#include "policy/model.h"
#include "sensor/sensor_objects.h"
#include "sensor/table_arena.h"

struct ring_buffer;

namespace picket {

// An event in the ring, valid during the callback.
class EventView {
 public:
  explicit EventView(const pk_event& event) : event_(event) {}

  const pk_event* operator->() const { return &event_; }
  absl::string_view Text(const pk_span& span) const { return {text() + span.start, span.size}; }
  // Ascending.
  std::vector<uint16_t> Rules() const;
  absl::string_view Bytes() const { return {reinterpret_cast<const char*>(&event_), bytes()}; }
  size_t bytes() const {
    return sizeof(pk_event) + event_.text_size + event_.matched_count * sizeof(uint16_t);
  }

 private:
  const char* text() const { return reinterpret_cast<const char*>(&event_ + 1); }

  const pk_event& event_;
};

struct BindRequest {
  std::string cgroup;
  std::span<const uint8_t> tables;
  Anchors anchors;
  uint64_t run = 0;
  uint64_t start_ns = 0;
  uint64_t relay_pipe = 0;
  std::vector<uint16_t> host_ports;
  bool runtime = false;
  uint64_t own_network = 0;
  bool attached = false;
  bool awaits_start = false;  // of an attached container: its runtime is waiting for the hook
};

class Sensor {
 public:
  // While one exists, the sensor judges that cgroup. End its processes before destroying it.
  class Binding {
   public:
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;
    ~Binding();

    pk_sandbox& state() const { return *page_.As<pk_sandbox>(); }
    uint32_t slot() const { return slot_; }

    // Makes every hook refuse. `rule` is the cause, if a rule is.
    void MarkKilled(std::optional<uint32_t> rule = std::nullopt);
    // Makes every hook refuse until MarkResumed. False if a freeze or a kill is under way already.
    bool MarkFreezing(uint32_t rule);
    // Ends a freeze, unless a kill has overtaken it.
    void MarkResumed();
    // The marks, the rates and each process's lineage stay as they are. The caller must rewrite any
    // whose bits mean something else in the new tables.
    absl::Status ReplaceTables(std::span<const uint8_t> tables, uint64_t generation);
    // With `caches`, each read that matches no rule is reported once more, and then only counted.
    void CacheReads(bool caches);
    // Says what a virtual address stands for.
    absl::Status SetName(uint64_t index, const std::string& host, const Address& address);

    // What the sensor knows of a process, by its ID on the host.
    std::optional<pk_process> FindProcess(pid_t host_pid) const;
    absl::Status SetProcess(pid_t host_pid, pk_process process);
    // For a container that lives on: leaves nothing on its cgroup, or about its processes.
    void Withdraw(const std::string& cgroup);

   private:
    friend class Sensor;
    Binding(Sensor& sensor, uint32_t slot, Mapping page, const pk_tables& header);
    void WatchSyscalls(const pk_tables& header);

    Sensor& sensor_;
    uint32_t slot_;
    Mapping page_;
    std::bitset<PK_SYSCALLS> named_;
    // Tables that a hook may still be reading, each with the time when it was replaced.
    std::deque<std::pair<uint32_t, absl::Duration>> retired_;
    uint64_t names_ = 0;  // one more than the highest index
  };

  using Handler = std::function<void(const EventView&)>;

  // Nothing is seen until a cgroup is bound.
  static absl::StatusOr<std::unique_ptr<Sensor>> Create(SensorObjects objects, Handler handler);
  ~Sensor();

  // Fails unless the sensor is then seen to deny a test process in that cgroup. A container that
  // is running already cannot wait for such a test.
  absl::StatusOr<std::unique_ptr<Binding>> Bind(const BindRequest& request);

  // Takes over those that an earlier agent made, by their runs.
  absl::StatusOr<std::map<uint64_t, std::unique_ptr<Binding>>> Inherit();
  // Moves every binding to `next`, which shares this sensor's maps, and pins it. `cgroups` are the
  // bound ones. They are never unjudged, but must be frozen, or an event could be judged twice.
  // After a failure, or the agent's death, one of the two sensors has them all.
  absl::Status Replace(SensorObjects next, const std::vector<std::string>& cgroups,
                       const StateFolder& state);
  // From now on bindings outlive their objects, for the next agent to inherit.
  void KeepBindingsOnExit() { keeps_bindings_ = true; }

  const SensorObjects& objects() const { return objects_; }

  // Readable when there are events.
  int events_fd() const;
  // Hands over the events that were in the ring at the call, and returns how many.
  size_t Drain();

  // Gives up this process's view of the ring while no cgroup is bound. The kernel keeps the ring.
  void UnmapRingIfUnused();
  // How often the kernel has skipped a program because it was running already on that CPU.
  uint64_t SkippedRuns() const;

  // For a supervisor: the map of sandboxes, the doorbell, then all the objects, which last for as
  // long as it holds them.
  std::vector<int> SupervisorFds() const;
  // Attaches the hooks that only a sandbox with a gateway needs.
  absl::Status HideSteering(const std::string& cgroup) const;
  // For each map or ring that can fill up: its name, its content and its capacity.
  std::vector<std::tuple<std::string, uint64_t, uint64_t>> Fill() const;
  // The maps of sandboxes and of tickets.
  absl::StatusOr<std::vector<Fd>> GatewayFds() const;

 private:
  Sensor() = default;
  pk_control& control() const { return *control_.As<pk_control>(); }
  absl::Status MapRing();
  absl::StatusOr<Mapping> PageOf(uint32_t slot) const;
  std::optional<uint32_t> SlotOf(uint64_t cgroup) const;
  absl::Status Prove(const std::string& cgroup, pk_sandbox& state);
  void PublishWatchers();

  Handler handler_;
  SensorObjects objects_;
  Mapping control_;
  std::array<uint16_t, PK_SYSCALLS> watchers_{};
  bool keeps_bindings_ = false;
  ring_buffer* ring_ = nullptr;
  std::unique_ptr<TableArena> arena_;
  std::bitset<PK_MAX_SANDBOXES> used_slots_;
  std::set<const Binding*> bindings_;
  uint64_t proving_ = 0;  // the cgroup whose events are a test process's, and belong in no trail
  std::set<uint8_t> proven_kinds_;
  uint64_t skipped_earlier_ = 0;  // by the sensors that this one has replaced
  size_t drained_events_ = 0;
  size_t drained_bytes_ = 0;
};

}  // namespace picket

#endif  // PICKET_SENSOR_SENSOR_H_
