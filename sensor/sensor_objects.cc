#include "sensor/sensor_objects.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "base/json.h"
#include "sensor/hook_set.h"
#include "sensor/sensor.skel.h"
#include "sensor/shared_maps.h"

namespace picket {
namespace {

thread_local bool is_trial = false;

// The end of a verifier's log has its reason.
int ForwardLibbpfLog(libbpf_print_level level, const char* format, va_list arguments) {
  constexpr size_t kMostShown = 2000;
  char* text = nullptr;
  if (is_trial || level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0) return 0;
  const absl::string_view line = absl::StripAsciiWhitespace(text);
  spdlog::warn("{}", std::string(line.substr(line.size() - std::min(line.size(), kMostShown))));
  std::free(text);
  return 0;
}

std::string NotePath(const StateFolder& state) { return state.path() + "/sensor.json"; }
constexpr const char* kPinPrefix = "picket-";
std::string PinFolder(const StateFolder& state) { return state.path() + "/pins"; }

void RemovePins(const std::string& folder, const std::set<std::string>& kept) {
  for (const std::string& name : ListFolder(folder)) {
    if (name.starts_with(kPinPrefix) && !kept.contains(name))
      unlink(absl::StrCat(folder, "/", name).c_str());
  }
}

std::string BootId() { return ReadFile("/proc/sys/kernel/random/boot_id").value_or(""); }

// By the version, since searching the kernel's types would slow every load.
bool HasCasts() {
  utsname system{};
  uname(&system);
  return strverscmp(system.release, "6.2") >= 0;
}

std::string BuildId() {
  size_t size = 0;
  const void* bytes = sensor_bpf__elf_bytes(&size);
  return Sha256({static_cast<const char*>(bytes), size});
}

// Null if it is from before the boot, when IDs meant other things.
Json ReadNote(const StateFolder& state) {
  Json note = Json::parse(ReadFile(NotePath(state)).value_or(""), nullptr, false);
  return note.is_object() && TextOf(note, "boot") == BootId() ? note : Json();
}

// Returns null on a kernel without io_uring.
absl::StatusOr<bpf_link*> AttachToRings(const bpf_program* program) {
  SetBpfTrial(true);
  const absl::Cleanup end_trial = [] { SetBpfTrial(false); };
  // The second is its name before Linux 6.4.
  for (const char* tracepoint : {"io_uring_submit_req", "io_uring_submit_sqe"}) {
    if (bpf_link* link = bpf_program__attach_raw_tracepoint(program, tracepoint)) return link;
  }
  absl::Status failure = ErrnoError("cannot watch io_uring");
  if (syscall(SYS_io_uring_setup, 0, nullptr) < 0 && errno == ENOSYS) return nullptr;
  return failure;
}

HookSet HooksOf(const Json& note) {
  const auto* named = std::ranges::find(kHookSetNames, TextOf(note, "hooks"));
  return named == kHookSetNames.end() ? HookSet::kTracepoints
                                      : static_cast<HookSet>(named - kHookSetNames.begin());
}

}  // namespace

void LogToStderr() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("picket"));
  spdlog::set_pattern("picket: %Y-%m-%dT%H:%M:%S%z %l: %v");
}

void SetBpfTrial(bool trial) {
  static const auto kReplaced [[maybe_unused]] = libbpf_set_print(ForwardLibbpfLog);
  is_trial = trial;
}

uint32_t IdOfBpfObject(int fd) {
  // The three kinds begin alike: with a type, then the ID.
  std::array<uint32_t, 2> info{};
  uint32_t size = sizeof(info);
  bpf_obj_get_info_by_fd(fd, info.data(), &size);
  return info[1];
}

absl::StatusOr<SensorObjects> SensorObjects::Attach(HookSet hooks, const SensorObjects* earlier) {
  SetBpfTrial(false);
  sensor_bpf* sensor = sensor_bpf__open();
  if (sensor == nullptr) return ErrnoError("cannot open the sensor");
  const absl::Cleanup destroy = [sensor] { sensor_bpf__destroy(sensor); };
  const uint32_t scratches = 2 * libbpf_num_possible_cpus() + 8;
  sensor->rodata->scratch_slots = scratches;
  arc4random_buf(&sensor->rodata->hash_secret, sizeof(sensor->rodata->hash_secret));
  sensor->rodata->has_casts = HasCasts() ? 1 : 0;
  sensor->rodata->has_lsm = CanRefuse(hooks) ? 1 : 0;
  bpf_map__set_max_entries(sensor->maps.scratches, scratches);
  const std::span programs(sensor->skeleton->progs, sensor->skeleton->prog_cnt);
  for (const bpf_prog_skeleton& program : programs)
    RETURN_IF_ERROR(AdaptProgram(*program.prog, hooks));
  if (earlier != nullptr) RETURN_IF_ERROR(ShareMaps(*earlier, sensor->obj));
  if (sensor_bpf__load(sensor) != 0 || sensor_bpf__attach(sensor) != 0)
    return ErrnoError(
        "the kernel refused the sensor, which needs Linux 6.1 or later and root with CAP_BPF, "
        "CAP_PERFMON and CAP_NET_ADMIN");

  ASSIGN_OR_RETURN(sensor->links.on_ring_submit, AttachToRings(sensor->progs.on_ring_submit));
  std::map<std::string, int> borrowed;
  // Not through the skeleton's array, whose entries a newer bpftool packs closer than their type.
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, sensor->obj) {
    borrowed[absl::StrCat("map ", bpf_map__name(map))] = bpf_map__fd(map);
  }
  for (const bpf_prog_skeleton& program : programs) {
    if (bpf_program__autoload(*program.prog))
      borrowed[absl::StrCat("program ", program.name)] = bpf_program__fd(*program.prog);
    if (*program.link != nullptr)
      borrowed[absl::StrCat("link ", program.name)] = bpf_link__fd(*program.link);
  }
  SensorObjects objects;
  objects.hooks_ = hooks;
  for (const auto& [name, fd] : borrowed) {
    ASSIGN_OR_RETURN(objects.fds_[name],
                     Own(fcntl(fd, F_DUPFD_CLOEXEC, 0), "cannot keep the ", name));
  }
  return objects;
}

absl::StatusOr<SensorObjects> SensorObjects::Load(const StateFolder& state, HookSet hooks) {
  ASSIGN_OR_RETURN(SensorObjects objects, Attach(hooks));
  RETURN_IF_ERROR(objects.WriteNote(state));
  return objects;
}

absl::Status SensorObjects::WriteNote(const StateFolder& state) const {
  Json note = {{"boot", BootId()},
               {"abi", PK_ABI_VERSION},
               {"revision", PK_REVISION},
               {"build", BuildId()},
               {"hooks", NameIn(kHookSetNames, hooks_)}};
  for (const auto& [name, fd] : fds_) note["ids"][name] = IdOfBpfObject(fd.get());
  return ReplaceFile(NotePath(state), ToLine(note), 0644);
}

void SensorObjects::Succeed(SensorObjects earlier) {
  for (auto& [name, fd] : earlier.fds_) {
    const auto own = fds_.find(name);
    if (own != fds_.end() && IdOfBpfObject(own->second.get()) == IdOfBpfObject(fd.get()))
      std::swap(own->second, fd);
  }
}

absl::StatusOr<SensorObjects> SensorObjects::Reopen(const StateFolder& state) {
  const Json note = ReadNote(state);
  if (!FieldOf(note, "ids").is_object()) return absl::NotFoundError("no sensor is noted");
  SensorObjects objects;
  objects.hooks_ = HooksOf(note);
  objects.revision_ = NumberOf(note, "revision");
  objects.is_of_this_build_ = TextOf(note, "build") == BuildId();
  for (const auto& [name, id] : note["ids"].items()) {
    auto* open = absl::StartsWith(name, "map ") ? bpf_map_get_fd_by_id : bpf_prog_get_fd_by_id;
    if (absl::StartsWith(name, "link ")) open = bpf_link_get_fd_by_id;
    ASSIGN_OR_RETURN(objects.fds_[name], Own(open(id.get<uint32_t>()), "cannot open the ", name));
  }
  if (NumberOf(note, "abi") != PK_ABI_VERSION)
    return Error(
        "sandboxes are running under the sensor of another version of Picket; let them finish "
        "first");
  return objects;
}

std::optional<HookSet> SensorObjects::NotedHooks(const StateFolder& state) {
  const Json note = ReadNote(state);
  return note.is_null() ? std::nullopt : std::optional(HooksOf(note));
}

std::vector<int> SensorObjects::Programs() const {
  std::vector<int> programs;
  for (const auto& [name, fd] : fds_) {
    if (name.starts_with("program ")) programs.push_back(fd.get());
  }
  return programs;
}

std::vector<int> SensorObjects::All() const {
  std::vector<int> all;
  all.reserve(fds_.size());
  for (const auto& [name, fd] : fds_) all.push_back(fd.get());
  return all;
}

absl::Status SensorObjects::Pin(const StateFolder& state, bool keeps_others) const {
  const std::string folder = PinFolder(state);
  RETURN_IF_ERROR(MakeFolder(folder, 0700));
  if (struct statfs kind{}; statfs(folder.c_str(), &kind) != 0 || kind.f_type != BPF_FS_MAGIC)
    RETURN_IF_ERROR(Check(mount("bpf", folder.c_str(), "bpf", 0, "mode=0700"),
                          "cannot mount a BPF file system on ", folder));
  // Named by their IDs, so that no pin of a sensor in use is ever absent.
  std::set<std::string> current;
  for (const auto& [name, fd] : fds_) {
    const std::string pin = *current
                                 .insert(absl::StrCat(kPinPrefix, name.substr(0, name.find(' ')),
                                                      "-", IdOfBpfObject(fd.get())))
                                 .first;
    if (bpf_obj_pin(fd.get(), absl::StrCat(folder, "/", pin).c_str()) != 0 && errno != EEXIST)
      return ErrnoError("cannot pin the ", name);
  }
  if (!keeps_others) RemovePins(folder, current);
  return absl::OkStatus();
}

void SensorObjects::Unpin(const StateFolder& state, bool unmount) {
  const std::string folder = PinFolder(state);
  RemovePins(folder, {});
  if (unmount && umount2(folder.c_str(), MNT_DETACH) == 0) rmdir(folder.c_str());
}

}  // namespace picket
