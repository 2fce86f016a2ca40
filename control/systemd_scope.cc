#include "control/systemd_scope.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "base/event_loop.h"
#include "base/files.h"

namespace picket {

namespace {

// A container may see the host's /run, but has another first process or another view of cgroups.
bool IsUnderSystemd() {
  return access("/run/systemd/system", F_OK) == 0 &&
         absl::StrContains(ReadFile("/proc/1/cgroup").value_or(""), ":/init.scope\n");
}

// The library is loaded only here, since hosts without systemd may lack it.
absl::Status StartScope(const std::string& unit, const std::string& slice,
                        const std::string& description) {
  void* library = dlopen("libsystemd.so.0", RTLD_LAZY);
  if (library == nullptr) return Error(dlerror());
#define SD_BUS(function) \
  reinterpret_cast<decltype(&sd_bus_##function)>(dlsym(library, "sd_bus_" #function))
  sd_bus* bus = nullptr;
  sd_bus_error error{};
  const absl::Cleanup tidy = [&] {
    SD_BUS(error_free)(&error);
    SD_BUS(flush_close_unref)(bus);
  };
  // The manager's own socket, which is there with or without a D-Bus daemon.
  int result = SD_BUS(new)(&bus);
  if (result >= 0) result = SD_BUS(set_address)(bus, "unix:path=/run/systemd/private");
  if (result >= 0) result = SD_BUS(start)(bus);
  if (result >= 0) {
    // The sandbox has its own limit on tasks, and the slice's still holds.
    result = SD_BUS(call_method)(
        bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
        "org.freedesktop.systemd1.Manager", "StartTransientUnit", &error, nullptr,
        "ssa(sv)a(sa(sv))", unit.c_str(), "fail", 6, "Description", "s", description.c_str(),
        "Slice", "s", slice.c_str(), "PIDs", "au", 1, getpid(), "Delegate", "b", 1, "TasksMax", "t",
        UINT64_MAX, "CollectMode", "s", "inactive-or-failed", 0);
  }
#undef SD_BUS
  if (result >= 0) return absl::OkStatus();
  return Error(error.message != nullptr ? error.message : std::strerror(-result));
}

}  // namespace

std::string SliceOf(const std::string& cgroup) {
  std::string slice = "system.slice";
  for (const absl::string_view part : absl::StrSplit(cgroup, '/')) {
    // Slices inside a unit belong to a user's own manager.
    if (absl::EndsWith(part, ".service") || absl::EndsWith(part, ".scope")) break;
    if (absl::EndsWith(part, ".slice")) slice = std::string(part);
  }
  return slice;
}

absl::StatusOr<CgroupLayout> ClaimCgroupLayout(const std::string& name,
                                               const std::string& description) {
  ASSIGN_OR_RETURN(CgroupLayout layout, FindCgroupLayout());
  if (!IsUnderSystemd()) return layout;
  const std::string unit = name + ".scope";
  if (const absl::Status started = StartScope(unit, SliceOf(layout.own), description);
      !started.ok())
    return Error("systemd did not start ", unit, ": ", started.message());
  // The call only queues the job.
  for (const absl::Duration deadline = MonotonicNow() + absl::Seconds(30);
       NameOf(layout.own) != unit; usleep(500)) {
    if (MonotonicNow() > deadline) return Error("systemd did not start ", unit, " in time");
    ASSIGN_OR_RETURN(layout, FindCgroupLayout());
  }
  layout.unified = layout.own;
  return layout;
}

}  // namespace picket
