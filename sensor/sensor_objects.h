// The sensor's programs, maps and links. Every supervisor holds them too, so they last as long as
// any sandbox does, and nothing is left in the kernel after the last, unless they are pinned.

#ifndef PICKET_SENSOR_SENSOR_OBJECTS_H_
#define PICKET_SENSOR_SENSOR_OBJECTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/state_folder.h"
#include "base/fd.h"
#include "policy/model.h"

namespace picket {

class SensorObjects {
 public:
  // Loads and attaches them, and notes their IDs in the state folder.
  static absl::StatusOr<SensorObjects> Load(const StateFolder& state, HookSet hooks);
  // Those that an earlier agent noted. Fails with NotFound if they are gone.
  static absl::StatusOr<SensorObjects> Reopen(const StateFolder& state);
  // Those of the last agent since the boot, for someone who cannot try.
  static std::optional<HookSet> NotedHooks(const StateFolder& state);
  // Loads and attaches them, with no note for a successor. They judge no cgroup yet, but share with
  // `earlier` each map of sandboxes' state that is laid out alike in both.
  static absl::StatusOr<SensorObjects> Attach(HookSet hooks,
                                              const SensorObjects* earlier = nullptr);
  absl::Status WriteNote(const StateFolder& state) const;
  // Takes the place of `earlier`, and its descriptors of the maps that they share, so that those
  // stay valid.
  void Succeed(SensorObjects earlier);

  // Returns -1 for a map that the sensor of an earlier build lacks.
  int Map(const std::string& name) const {
    const auto found = fds_.find("map " + name);
    return found == fds_.end() ? -1 : found->second.get();
  }
  int Program(const std::string& name) const { return fds_.at("program " + name).get(); }
  std::vector<int> Programs() const;
  std::vector<int> All() const;

  // Has them outlive every process, for containers that have no supervisor. Replaces earlier pins,
  // unless it `keeps_others`.
  absl::Status Pin(const StateFolder& state, bool keeps_others = false) const;
  // With `unmount`, also removes the file system that held them.
  static void Unpin(const StateFolder& state, bool unmount);

  HookSet hooks() const { return hooks_; }
  bool is_of_this_build() const { return is_of_this_build_; }
  int64_t revision() const { return revision_; }

 private:
  std::map<std::string, Fd> fds_;
  HookSet hooks_ = HookSet::kTracepoints;
  bool is_of_this_build_ = true;
  int64_t revision_ = PK_REVISION;
};

// The kernel's number for a map, a program or a link.
uint32_t IdOfBpfObject(int fd);

// Sends the log, where libbpf says why the kernel refused a program, to stderr.
void LogToStderr();

// Sends libbpf's warnings to the log, but for this thread's during a trial, whose failure is an
// answer.
void SetBpfTrial(bool trial);

}  // namespace picket

#endif  // PICKET_SENSOR_SENSOR_OBJECTS_H_
