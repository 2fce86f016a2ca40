#include "sensor/hook_set.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/strip.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <cstdint>
#include <future>
#include <thread>

#include "base/files.h"
#include "sensor/canary.skel.h"
#include "sensor/sensor_objects.h"

namespace picket {

namespace {

bool RefusesChmod(const Fd& file) { return fchmod(file.get(), 0600) != 0 && errno == EPERM; }

struct TrialResult {
  bool refused = false;
  bool skipped = false;
  bool had_priority = false;
};

// The kernel runs most kinds of program only once at a time on each processor. So where a thread
// can be preempted inside one, other threads pass unjudged meanwhile. This brings that about, with
// a thread that lingers in the canary and another that wakes on the same processor.
TrialResult RunTrial(const Fd& slow, const Fd& quick) {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  TrialResult result;
  std::jthread rival([&](const std::stop_token& stop) {
    for (; !stop.stop_requested() && !result.skipped; usleep(200))
      result.skipped = !RefusesChmod(quick);
  });
  const sched_param lowest{1};
  result.had_priority = pthread_setschedparam(rival.native_handle(), SCHED_FIFO, &lowest) == 0;
  result.refused = RefusesChmod(slow);
  rival.request_stop();
  rival.join();
  return result;
}

}  // namespace

absl::Status AdaptProgram(bpf_program* program, HookSet hooks) {
  if (bpf_program__type(program) != BPF_PROG_TYPE_LSM || hooks == HookSet::kLsm)
    return absl::OkStatus();
  if (hooks != HookSet::kFmodRet)
    return Check(bpf_program__set_autoload(program, false), "cannot leave out a program");
  // The function that calls a hook has the hook's arguments, and its name but for this suffix.
  const std::string function = absl::StrCat(
      "security_", absl::StripSuffix(absl::StripPrefix(bpf_program__section_name(program), "lsm/"),
                                     "_security"));
  // In this order, libbpf looks for the function by its plain name.
  if (bpf_program__set_expected_attach_type(program, BPF_MODIFY_RETURN) != 0 ||
      bpf_program__set_attach_target(program, 0, function.c_str()) != 0 ||
      bpf_program__set_type(program, BPF_PROG_TYPE_TRACING) != 0)
    return ErrnoError("cannot find ", function, " in the kernel");
  return absl::OkStatus();
}

absl::Status TryHooks(HookSet hooks) {
  const bool lsm = hooks == HookSet::kLsm;
  ASSIGN_OR_RETURN(const Fd slow, MemoryFile("picket-canary", ""));
  ASSIGN_OR_RETURN(const Fd quick, MemoryFile("picket-canary", ""));
  struct stat of_slow{};
  struct stat of_quick{};
  if (fstat(slow.get(), &of_slow) != 0 || fstat(quick.get(), &of_quick) != 0)
    return ErrnoError("cannot identify a file");

  SetBpfTrial(true);
  canary_bpf* canary = canary_bpf__open();
  const absl::Cleanup tidy = [canary] {
    canary_bpf__destroy(canary);
    SetBpfTrial(false);
  };
  if (canary == nullptr) return ErrnoError("cannot open a BPF program");
  constexpr int kKernelMinorBits = 20;
  canary->rodata->device =
      uint64_t{major(of_slow.st_dev)} << kKernelMinorBits | minor(of_slow.st_dev);
  canary->rodata->slow_inode = of_slow.st_ino;
  canary->rodata->quick_inode = of_quick.st_ino;
  RETURN_IF_ERROR(AdaptProgram(canary->progs.on_chmod, hooks));
  if (canary_bpf__load(canary) != 0 || canary_bpf__attach(canary) != 0)
    return ErrnoError("it takes a kernel that accepts ", lsm ? "LSM" : "fmod_ret",
                      " programs, with ", lsm ? "CONFIG_BPF_LSM" : "CONFIG_FUNCTION_TRACER",
                      " and CONFIG_SECURITY_PATH");

  const TrialResult trial =
      std::async(std::launch::async, [&] { return RunTrial(slow, quick); }).get();
  if (!trial.refused)
    return Error(lsm ? "the kernel does not call LSM programs; add bpf to lsm= on its command line"
                     : "the kernel does not call fmod_ret programs");
  if (trial.skipped)
    return Error("the kernel skips such a program while a thread is preempted in it; ",
                 lsm ? "upgrade to Linux 6.2 or later, or " : "", "boot with preempt=voluntary");
  if (!lsm && !trial.had_priority)
    return Error("without a real-time thread, Picket cannot tell whether the kernel skips them");
  return absl::OkStatus();
}

absl::StatusOr<HookSet> ChooseHooks(std::optional<HookSet> wanted) {
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    return Error(
        "this kernel has no BTF (/sys/kernel/btf/vmlinux); use one built with "
        "CONFIG_DEBUG_INFO_BTF");
  if (wanted == HookSet::kTracepoints) return *wanted;
  if (wanted) {
    const absl::Status tried = TryHooks(*wanted);
    if (tried.ok()) return *wanted;
    return Error("the configuration asks for ", wanted == HookSet::kLsm ? "LSM" : "fmod_ret",
                 " hooks, but ", tried.message());
  }
  for (const HookSet hooks : {HookSet::kLsm, HookSet::kFmodRet}) {
    if (TryHooks(hooks).ok()) return hooks;
  }
  return HookSet::kTracepoints;
}

}  // namespace picket
