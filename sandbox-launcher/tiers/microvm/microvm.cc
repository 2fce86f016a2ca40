// The microvm tier: the process tier and the sensor, inside a guest.
#include <absl/strings/match.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/architecture.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/egress_rules.h"
#include "policy/parse/settings.h"
#include "sandbox-launcher/init/denial_hook.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/tiers/escape_rules.h"
#include "sandbox-launcher/tiers/microvm/disks.h"
#include "sandbox-launcher/tiers/microvm/guest_config.h"
#include "sandbox-launcher/tiers/microvm/guest_event_source.h"
#include "sandbox-launcher/tiers/microvm/guest_kernel.h"
#include "sandbox-launcher/tiers/microvm/initramfs.h"
#include "sandbox-launcher/tiers/microvm/jail.h"
#include "sandbox-launcher/tiers/microvm/machine.h"
#include "sandbox-launcher/tiers/microvm/tunnel.h"
#include "sandbox-launcher/tiers/microvm/write_back.h"
#include "sandbox-launcher/tiers/spawn.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

constexpr absl::Duration kBootTimeout = absl::Minutes(2);
constexpr int64_t kGuestOwnMib = 256;
constexpr int64_t kMonitorMib = 384;
constexpr size_t kMaxDisks = 12;
constexpr int64_t kDefaultDiskRoom = int64_t{16} << 30;

bool HasFirecracker() { return FindSystemProgram("firecracker") && FindSystemProgram("jailer"); }

// The answer is kept until the host's next boot.
bool HasKvm(const std::string& machines, const std::string& kernel, Reporter& reporter) {
  if (!Open("/dev/kvm", O_RDWR).ok()) return false;
  if (!FindSystemProgram(kQemu)) return true;
  const std::string boot = ReadFile("/proc/sys/kernel/random/boot_id").value_or("");
  std::string note = ReadFile(machines + "/kvm").value_or("");
  if (!absl::StartsWith(note, boot)) {
    reporter.Tell("trying whether a guest boots with KVM");
    note = boot + (BootsWithKvm(kernel + "/vmlinux") ? "works\n" : "fails\n");
    ReplaceFile(machines + "/kvm", note, 0644).IgnoreError();
  }
  return absl::EndsWith(note, "works\n");
}

// A run's files have names only until its monitor has opened them. While they do, it is locked.
class RunFolder {
 public:
  RunFolder() = default;
  RunFolder(const RunFolder&) = delete;
  ~RunFolder() { Remove(); }

  // Removes those of runs that were killed. The caller holds the lock on `machines`.
  absl::Status Create(const std::string& machines, const std::string& inner) {
    std::error_code ignored;
    for (const std::string& name : ListFolder(machines)) {
      const absl::StatusOr<Fd> other = Open(absl::StrCat(machines, "/", name), O_RDONLY);
      if (absl::StartsWith(name, "run-") && other.ok() &&
          flock(other->get(), LOCK_EX | LOCK_NB) == 0)
        std::filesystem::remove_all(absl::StrCat(machines, "/", name), ignored);
    }
    std::string path = machines + "/run-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) return ErrnoError("cannot make a folder in ", machines);
    path_ = path;
    ASSIGN_OR_RETURN(lock_, Open(path_, O_RDONLY));
    std::filesystem::create_directories(ParentOf(path_ + inner), ignored);
    RETURN_IF_ERROR(MakeFolder(path_ + inner, 0755));
    return Check(flock(lock_.get(), LOCK_EX), "cannot lock ", path_);
  }

  void Remove() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(std::exchange(path_, {}), ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Fd lock_;
};

class MicrovmTier : public Tier {
 public:
  absl::Status Adapt(Policy& policy) const override {
    policy.hooks = HookSet::kLsm;
    struct sysinfo host{};
    sysinfo(&host);
    // A guest pays for all of its memory at the start, and fills it with its cache.
    if (!policy.limits.memory)
      policy.limits.memory = std::min<int64_t>(host.totalram * host.mem_unit / 2, int64_t{2} << 30);
    DropRulesAgainstRoot(policy);
    // A share's server reopens files by their descriptors' numbers, which is all that a failed call
    // shows. The last two are what libc reads of itself.
    AddEscapeRules({.files = {absl::StrCat(kJail, "/**"), "/{1,2,3,4,5,6,7,8,9}*",
                              "/sys/devices/system/cpu/*", "/proc/sys/vm/overcommit_memory"}},
                   policy);
    return absl::OkStatus();
  }

  absl::Status CheckAvailable(const Caller& /*caller*/) const override {
    if (!kIsX86) return Error("the microvm tier runs only on x86-64; choose another tier");
    if ((FindSystemProgram(kQemu) || HasFirecracker()) && FindSystemProgram("depmod"))
      return absl::OkStatus();
    return Error(
        "the microvm tier needs QEMU and kmod; install them (scripts/install-packages tiers, or "
        "apt-get install qemu-system-x86 kmod)");
  }

  absl::Status Prepare(const TierPlan& plan) override {
    policy_ = &plan.policy;
    image_ = plan.image ? &*plan.image : nullptr;
    // The guest has only as many processors as the workload may use.
    CPU_ZERO(&plan.workload.settings.inherited.processors);
    // The guest makes its own, since a share's cache would show it late.
    std::erase_if(plan.mount_plan.mounts,
                  [](const PlannedMount& mount) { return mount.path == kDenialsFolder; });
    const RootRights root;
    const std::string machines = plan.caller.state.machines();
    RETURN_IF_ERROR(MakeFolder(machines, 0700));
    ASSIGN_OR_RETURN(const Fd lock, Open(machines, O_RDONLY));
    RETURN_IF_ERROR(Check(flock(lock.get(), LOCK_EX), "cannot lock ", machines));
    ASSIGN_OR_RETURN(const std::string kernel, ObtainGuestKernel(machines, plan.reporter));
    ASSIGN_OR_RETURN(release_, ReadFile(kernel + "/release"));
    machine_.emulated = !HasKvm(machines, kernel, plan.reporter);
    RETURN_IF_ERROR(ChooseMonitor(plan));
    const std::string inner = JailerFolder(FindSystemProgram("firecracker").value_or("qemu"));
    RETURN_IF_ERROR(run_folder_.Create(machines, inner));
    machine_.run_folder = run_folder_.path();
    machine_.folder = run_folder_.path() + inner;
    const Limits& limits = plan.policy.limits;
    machine_.memory_mib = (limits.memory.value_or(0) >> 20) / 32 * 34 + kGuestOwnMib;
    machine_.cpus =
        std::min({static_cast<int>(std::ceil(limits.cpus.value_or(32))), get_nprocs(), 32});
    ASSIGN_OR_RETURN(const std::string initramfs, ObtainInitramfs(kernel, firecracker_));
    RETURN_IF_ERROR(AddFile(kernel + "/vmlinux", kKernelFile));
    return AddFile(initramfs, kInitramfsFile);
  }

  std::optional<Json> DescribeRuntime() const override {
    return Json{{"name", firecracker_ ? "firecracker" : "qemu"},
                {"emulated", machine_.emulated},
                {"kernel", release_},
                {"files", on_disks_ ? "disks" : "shared"}};
  }

  std::vector<Rule> SensorRules(const Policy& policy) const override {
    return RuntimeRules(policy);
  }

  // The guest holds the workload to its own.
  Limits HostLimits(const Limits& limits) const override {
    Limits host = limits;
    host.memory = (machine_.memory_mib + kMonitorMib) << 20;
    host.pids = 512;
    return host;
  }

  absl::Status StartInit(const TierRequest& request) override {
    request_.emplace(request);
    if (image_ != nullptr) RETURN_IF_ERROR(AddImage(request));
    RETURN_IF_ERROR(on_disks_ ? AddMountDisks(request) : AddShare(kMountsVolume, request));
    if (image_ == nullptr) RETURN_IF_ERROR(AddShare(kSystemVolume, request));
    RETURN_IF_ERROR(AddPrivateDisk(request));
    ASSIGN_OR_RETURN(const Fd listener, ListenIn(machine_.folder, kChannelFile));
    RETURN_IF_ERROR(GiveToMonitor(kChannelFile));
    ASSIGN_OR_RETURN(
        init_, firecracker_ ? StartFirecracker(machine_, request) : StartQemu(machine_, request));
    children_.push_back(init_);
    machine_.shares.clear();
    // A guest that a rule has ended is not trusted for long, but disks take time to be written.
    GuestEventSource::Parts parts{.init = Fd(fcntl(request.control, F_DUPFD_CLOEXEC, 0)),
                                  .host_ports = policy_->host_ports,
                                  .shutdown_timeout = absl::Seconds(on_disks_ ? 60 : 10)};
    ASSIGN_OR_RETURN(network_, NetworkNamespace::Create());
    ASSIGN_OR_RETURN(parts.tunnel, OpenTunnel(network_, TunnelEnd::kHost));
    RETURN_IF_ERROR(AwaitInput(listener.get(), init_, kBootTimeout));
    ASSIGN_OR_RETURN(parts.channel,
                     Own(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK),
                         "cannot hear the guest"));
    ASSIGN_OR_RETURN(event_source_, GuestEventSource::Create(std::move(parts)));
    const absl::Status configured = event_source_->Configure(
        MakeGuestConfig(request.mount_plan, *policy_, on_disks_), kBootTimeout);
    run_folder_.Remove();
    WriteAll(request.errors, configured.message()).IgnoreError();
    return configured;
  }

  absl::Status Locate(pid_t /*init*/, const Cgroup& cgroup) override {
    return cgroup.CheckMember(init_);
  }
  absl::StatusOr<Fd> OpenRoot() const override { return Fd(); }
  absl::StatusOr<std::optional<MountedRoot>> FindFences(const Cgroup& /*cgroup*/) const override {
    if (on_disks_) return std::nullopt;
    return MountedRoot::Of(mounts_server_, kJail);
  }
  bool HoldsUnsavedChanges() const override { return on_disks_; }
  absl::Status UseCommittedFiles(const MountPlan& /*mount_plan*/,
                                 const CommittedFiles& committed) override {
    event_source_->SendCommitted(committed);
    return absl::OkStatus();
  }
  EventSource* event_source() override { return event_source_.get(); }

  absl::Status Finish(RunResult& result) override {
    for (const pid_t child : children_) waitpid(child, nullptr, WNOHANG);
    result.resources->sensor_load_ns = absl::ToInt64Nanoseconds(event_source_->sensor_load_time());
    absl::Status first;
    for (const auto& [path, back] : write_backs_) {
      absl::Status written = ReplayJournal(back.disk(), *request_);
      if (written.ok()) written = back.Run(request_->mount_plan);
      if (!written.ok())
        first.Update(
            Error("cannot write the guest's changes back to ", path, ": ", written.message()));
    }
    return first;
  }

 private:
  absl::Status ChooseMonitor(const TierPlan& plan) {
    if (machine_.emulated && !plan.policy.allows_emulation)
      return Error(
          "no guest boots with KVM on this host; enable virtualisation, or pass --allow-emulation, "
          "which is slow and no security boundary (after a fix, delete ",
          plan.caller.state.machines(), "/kvm)");
    firecracker_ = HasFirecracker() && image_ != nullptr && !machine_.emulated;
    if (firecracker_) {
      ASSIGN_OR_RETURN(const std::string version, RunProgram({"firecracker", "--version"}));
      RETURN_IF_ERROR(CheckFirecrackerVersion(version));
    }
    on_disks_ = firecracker_ || plan.policy.disks;
    if (on_disks_)
      std::erase_if(plan.mount_plan.mounts, std::mem_fn(&PlannedMount::is_linked_file));
    if (!firecracker_ && !FindSystemProgram(kQemu))
      return Error(
          "Firecracker needs KVM and --image; otherwise install QEMU (apt-get install "
          "qemu-system-x86)");
    if (!FindShareServer() && !(on_disks_ && image_ != nullptr))
      return Error(
          "sharing folders with a guest needs virtiofsd (apt-get install virtiofsd, or on Debian "
          "12 qemu-system-common); or pass --image and --disks");
    return absl::OkStatus();
  }

  absl::Status AddFile(const std::string& source, const std::string& name) const {
    return Check(link(source.c_str(), absl::StrCat(machine_.folder, "/", name).c_str()),
                 "cannot give the guest ", source);
  }

  absl::Status GiveToMonitor(const std::string& name) const {
    return Check(chown(absl::StrCat(machine_.folder, "/", name).c_str(), kMonitorId, kMonitorId),
                 "cannot hand over ", name);
  }

  absl::Status AddShare(const std::string& name, const TierRequest& request) {
    MountPlan mount_plan = SystemOnly(request.mount_plan);
    mount_plan.refuses_root = request.mount_plan.refuses_root;
    const bool of_mounts = name == kMountsVolume;
    for (const PlannedMount& mount : request.mount_plan.mounts) {
      if (of_mounts && mount.type != PlannedMount::Type::kPrivate)
        mount_plan.mounts.push_back({mount.type, mount.path, mount.writable,
                                     Fd(fcntl(mount.tree.get(), F_DUPFD_CLOEXEC, 0))});
    }
    // The guest loses its own mount when the host replaces a file, and only this one is put back.
    for (const Fence& fence : request.mount_plan.fences) {
      const PlannedMount* mount = request.mount_plan.MountOf(fence.path);
      if (of_mounts &&
          (mount != nullptr ? mount->tree.valid() : request.mount_plan.Shows(fence.path)))
        mount_plan.fences.push_back(fence);
    }
    ASSIGN_OR_RETURN(auto server, StartShare(mount_plan, of_mounts, run_folder_.path(), request));
    children_.push_back(server.first);
    if (of_mounts) mounts_server_ = server.first;
    machine_.shares.emplace_back(name, std::move(server.second));
    return absl::OkStatus();
  }

  // Kept beside an unpacked image. A root folder may change, and is copied for each run.
  absl::Status AddImage(const TierRequest& request) {
    const std::string file = absl::StrCat(machine_.folder, "/", kSystemVolume);
    const std::string kept = image_->id.empty() ? "" : image_->cached + "/root.ext4";
    machine_.disks.push_back({kSystemVolume});
    if (access(kept.c_str(), F_OK) == 0) return AddFile(kept, kSystemVolume);
    // A root folder may hold files that a served caller could not read.
    const bool as_root = !kept.empty() || ServedCaller() == nullptr;
    RETURN_IF_ERROR(MakeDisk(
        {.tree = image_->tree, .label = kSystemVolume, .file = file, .as_root = as_root}, request));
    ASSIGN_OR_RETURN(const Fd made, Open(file, O_RDONLY));
    RETURN_IF_ERROR(Check(fchmod(made.get(), 0644), "cannot share the image's disk"));
    // Another run may have got there first.
    if (!kept.empty() && fsync(made.get()) == 0) std::ignore = link(file.c_str(), kept.c_str());
    return absl::OkStatus();
  }

  int64_t DiskRoom() const {
    return 2 * policy_->limits.disk.value_or(kDefaultDiskRoom / 2) + (1 << 20);
  }

  // It keeps a name among the run's private folders, so that its growth is measured with them.
  absl::Status AddPrivateDisk(const TierRequest& request) {
    const std::string file = request.mount_plan.private_folders + "/disk";
    ASSIGN_OR_RETURN(const Fd empty, MakeMemoryTree(0, 0));
    RETURN_IF_ERROR(MakeDisk({empty, kPrivateVolume, file, DiskRoom(), true}, request));
    machine_.disks.push_back({kPrivateVolume, true});
    RETURN_IF_ERROR(AddFile(file, kPrivateVolume));
    return GiveToMonitor(kPrivateVolume);
  }

  absl::Status AddMountDisks(const TierRequest& request) {
    const std::vector<PlannedMount>& mounts = request.mount_plan.mounts;
    for (size_t i = 0; i < mounts.size(); ++i) {
      const PlannedMount& mount = mounts[i];
      if (mount.type == PlannedMount::Type::kHidden)
        return Error("a guest's disk would hold Picket's state folder, ", mount.path);
      if (!mount.tree.valid()) continue;
      if (!std::filesystem::is_directory(PathOfFd(mount.tree.get())))
        return Error("only a folder can become a guest's disk, so not ", mount.path);
      if (machine_.disks.size() >= kMaxDisks)
        return Error("a guest may have at most ", kMaxDisks, " disks");
      const std::string name = VolumeOfMount(i);
      const std::string file = absl::StrCat(machine_.folder, "/", name);
      const int64_t room = mount.writable ? DiskRoom() : 0;
      if (const absl::Status made = MakeDisk({mount.tree, name, file, room}, request); !made.ok())
        return Error("cannot copy ", mount.path, " to a disk: ", made.message());
      machine_.disks.push_back({name, mount.writable});
      RETURN_IF_ERROR(GiveToMonitor(name));
      if (!mount.writable) continue;
      ASSIGN_OR_RETURN(WriteBack back,
                       WriteBack::Prepare(file, Fd(fcntl(mount.tree.get(), F_DUPFD_CLOEXEC, 0))));
      write_backs_.emplace(mount.path, std::move(back));
    }
    return absl::OkStatus();
  }

  const Policy* policy_ = nullptr;
  const Image* image_ = nullptr;
  std::optional<TierRequest> request_;
  std::string release_;
  bool firecracker_ = false;
  bool on_disks_ = false;
  RunFolder run_folder_;
  Machine machine_;
  std::vector<pid_t> children_;
  pid_t mounts_server_ = 0;
  std::map<std::string, WriteBack> write_backs_;
  std::unique_ptr<GuestEventSource> event_source_;
};

}  // namespace

std::unique_ptr<Tier> MakeMicrovmTier() { return std::make_unique<MicrovmTier>(); }

}  // namespace picket
