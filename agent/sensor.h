// Owns the BPF programs and maps.
#ifndef PICKET_AGENT_SENSOR_H_
#define PICKET_AGENT_SENSOR_H_

#include <bitset>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "agent/table_arena.h"
#include "base/fd.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "policy/model.h"

struct ring_buffer;
struct sensor_bpf;

namespace picket {

// An event in the ring, valid during the callback.
class EventView {
 public:
  explicit EventView(const pk_event& event) : event_(event) {}

  const pk_event* operator->() const { return &event_; }
  absl::string_view Text(const pk_span& span) const { return {text() + span.start, span.size}; }
  // Ascending.
  std::vector<uint16_t> Rules() const;
  size_t bytes() const {
    return sizeof(pk_event) + event_.text_size + event_.matched_count * sizeof(uint16_t);
  }

 private:
  const char* text() const { return reinterpret_cast<const char*>(&event_ + 1); }

  const pk_event& event_;
};

struct BindRequest {
  std::string cgroup;
  int level = 0;  // of the cgroup, below the root of its hierarchy
  std::span<const uint8_t> tables;
  Anchors anchors;
  uint64_t start_ns = 0;
  uint64_t relay_pipe = 0;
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

    // Makes every hook refuse.
    void MarkKilled();
    // Ends a freeze, unless a kill has overtaken it.
    void MarkResumed();

   private:
    friend class Sensor;
    Binding(Sensor& sensor, uint32_t slot, Mapping page, const pk_tables& header);

    Sensor& sensor_;
    uint32_t slot_;
    Mapping page_;
    std::bitset<PK_SYSCALLS> named_;
  };

  using Handler = std::function<void(const EventView&)>;

  // Loads the programs. They see nothing until a cgroup is bound.
  static absl::StatusOr<std::unique_ptr<Sensor>> Load(Handler handler);
  ~Sensor();

  absl::StatusOr<std::unique_ptr<Binding>> Bind(const BindRequest& request);

  // Readable when there are events.
  int events_fd() const;
  // Hands over the events that were in the ring at the call, and returns how many.
  size_t Drain();

  // How often the kernel has skipped a program because it was running already on that CPU.
  uint64_t SkippedRuns() const;

  // For a supervisor: the map of sandboxes, the doorbell, then the links, which keep the hooks in
  // place for as long as it holds them.
  std::vector<int> SupervisorFds() const;

 private:
  Sensor() = default;
  absl::Status Start();
  pk_control& control() const;
  void ForgetWrittenFiles(uint64_t cgroup);

  Handler handler_;
  sensor_bpf* skeleton_ = nullptr;
  ring_buffer* ring_ = nullptr;
  std::unique_ptr<TableArena> arena_;
  std::bitset<PK_MAX_SANDBOXES> used_slots_;
  size_t drained_events_ = 0;
  size_t drained_bytes_ = 0;
};

}  // namespace picket

#endif  // PICKET_AGENT_SENSOR_H_
