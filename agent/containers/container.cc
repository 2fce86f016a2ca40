#include "agent/containers/container.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/containers/existing_processes.h"
#include "audit/trail/node_key.h"
#include "base/files.h"
#include "control/cgroup_layout.h"
#include "control/cgroup_tree.h"
#include "policy/address.h"
#include "policy/kubernetes_names.h"
#include "policy/parse/values.h"

namespace picket {

namespace {

// A link must not lead to the node's file, nor a pipe hold the agent up.
std::string ReadInside(const std::string& root, const char* path) {
  const Fd file = FindInRoot(Open(root, O_PATH).value_or(Fd()), path);
  struct stat info{};
  return fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode)
             ? ReadFile(PathOfFd(file.get())).value_or("")
             : "";
}

// Fills in what its files and its first process's settings say.
void Inspect(Container& container, const std::vector<std::string>& environment,
             const std::string& cwd, uid_t uid) {
  container.user = absl::StrCat(uid);
  std::string home = "/";
  std::string users = ReadInside(container.Root(), "/etc/passwd") + "\n";
  if (FILE* file = fmemopen(users.data(), users.size(), "r")) {
    const passwd* entry = nullptr;
    while ((entry = fgetpwent(file)) != nullptr && entry->pw_uid != uid) {
    }
    if (entry != nullptr) {
      container.user = entry->pw_name;
      home = absl::NullSafeStringView(entry->pw_dir).empty() ? "/" : entry->pw_dir;
    }
    std::fclose(file);
  }
  for (absl::string_view variable : environment) {
    if (absl::ConsumePrefix(&variable, "HOME=")) home = std::string(variable);
  }
  // An anchor has no slash at its end, so the root's is empty.
  const auto anchor = [](const std::string& path) {
    return std::string(absl::StripSuffix(AbsolutePath(path, "/"), "/"));
  };
  container.anchors = {anchor(cwd), anchor(home)};

  container.ReadResolver();
}

// The same, where its first process has its own settings by now.
void InspectProcess(Container& container, const std::vector<std::string>& environment) {
  const std::string process = absl::StrCat("/proc/", container.pid);
  const std::string status = ReadFile(process + "/status").value_or("");
  const size_t bounding = std::min(status.find("CapBnd:"), status.size());
  container.privileged =
      (std::strtoull(status.c_str() + std::min(bounding + 7, status.size()), nullptr, 16) >>
           CAP_SYS_ADMIN &
       1) != 0;
  std::error_code gone;
  Inspect(container, environment, std::filesystem::read_symlink(process + "/cwd", gone),
          StatusNumber(process, "Uid:"));
}

// The mount, and the path in the hierarchy that it shows.
absl::StatusOr<CgroupLayout> TopOfHierarchy() {
  static const absl::StatusOr<CgroupLayout> kTop =
      ParseCgroupLayout(ReadFile("/proc/self/mountinfo", 64 << 20).value_or(""), "");
  return kTop;
}

}  // namespace

std::vector<std::string> ReadProcessList(pid_t pid, const char* file) {
  const std::string text = ReadFile(absl::StrCat("/proc/", pid, "/", file), 8 << 20).value_or("");
  return absl::StrSplit(absl::StripSuffix(text, {"\0", 1}), '\0');
}

absl::StatusOr<std::string> CgroupMount() {
  ASSIGN_OR_RETURN(const CgroupLayout top, TopOfHierarchy());
  return top.unified;
}

absl::StatusOr<std::string> CgroupOfProcess(pid_t pid) {
  ASSIGN_OR_RETURN(const CgroupLayout top, TopOfHierarchy());
  ASSIGN_OR_RETURN(const std::string groups, ReadFile(absl::StrCat("/proc/", pid, "/cgroup")));
  for (absl::string_view line : absl::StrSplit(groups, '\n')) {
    if (!absl::ConsumePrefix(&line, "0::/")) continue;
    const std::vector<std::string> parts = absl::StrSplit(line, '/', absl::SkipEmpty());
    if (std::ranges::count(parts, "..") > 0)
      return Error("the agent is not in the node's cgroup namespace");
    std::string folder = top.unified;
    for (size_t i = top.unified_level; i < parts.size(); ++i)
      absl::StrAppend(&folder, "/", parts[i]);
    return folder;
  }
  return Error("process ", pid, " is in no cgroup v2 group");
}

bool IsCgroupOfPod(const std::string& cgroup, const std::string& uid) {
  return !uid.empty() &&
         (absl::StrContains(cgroup, "pod" + uid) ||
          absl::StrContains(cgroup, "pod" + absl::StrReplaceAll(uid, {{"-", "_"}})));
}

absl::StatusOr<Container> Container::Starting(const ContainerRequest& request) {
  const Json& annotations = request.annotations;
  const Json& process = request.process;
  Labels labels = request.labels.value_or(Labels());
  // containerd before 1.6.11 has the pod's UID only in this label, which the kubelet sets.
  const std::string uid_label =
      labels.contains("io.kubernetes.pod.uid") ? labels.at("io.kubernetes.pod.uid") : "";
  Container container{
      .id = request.id,
      .pod = PodName::FromAnnotations(annotations),
      .uid = TextOf(annotations, "io.kubernetes.cri.sandbox-uid", uid_label),
      .name = TextOf(annotations, "io.kubernetes.cri.container-name", request.id),
      .image = TextOf(annotations, "io.kubernetes.cri.image-name"),
      .labels = std::move(labels),
      .pid = request.pid,
      .command = TextsOf(process, "args"),
      .privileged = std::ranges::count(TextsOf(FieldOf(process, "capabilities"), "bounding"),
                                       "CAP_SYS_ADMIN") > 0,
      .seccomp = request.seccomp.value_or(Json()),
      .root_before_start = request.created ? "/" : request.root};
  ASSIGN_OR_RETURN(container.cgroup, CgroupOfProcess(container.pid));
  if (request.created) {
    InspectProcess(container, TextsOf(process, "env"));
  } else {
    Inspect(container, TextsOf(process, "env"), TextOf(process, "cwd"),
            NumberOf(FieldOf(process, "user"), "uid"));
  }
  return container;
}

absl::StatusOr<Container> Container::Running(const std::string& id, const std::string& cgroup) {
  const std::vector<ExistingProcess> residents = FindExistingProcesses(cgroup);
  if (residents.empty()) return Error("no process is in its cgroup");
  const auto first = std::ranges::find(residents, 1, &ExistingProcess::pid);
  const pid_t pid = (first != residents.end() ? *first : residents[0]).host_pid;
  Container container{.id = id,
                      .pid = pid,
                      .cgroup = cgroup,
                      .command = ReadProcessList(pid, "cmdline"),
                      .late = true};
  InspectProcess(container, ReadProcessList(pid, "environ"));
  return container;
}

bool Container::ReadResolver() {
  const auto before = std::pair(std::exchange(resolver, ""), std::exchange(search, {}));
  for (const absl::string_view line :
       absl::StrSplit(ReadInside(Root(), "/etc/resolv.conf"), '\n')) {
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.size() < 2) continue;
    if (words[0] == "search") search = {words.begin() + 1, words.end()};
    if (words[0] == "nameserver" && Address::Parse(words[1]))
      absl::StrAppend(&resolver, resolver.empty() ? "" : ",", JoinHostAndPort(words[1], 53));
  }
  return before != std::pair(resolver, search);
}

std::string Container::Root() const {
  return absl::StrCat("/proc/", pid, "/root", root_before_start);
}

std::string Container::SandboxId() const {
  constexpr size_t kEngineId = 64;
  constexpr size_t kShort = 12;
  if (!IsIdentifier(id) || id.size() > kEngineId) return Sha256(id).substr(0, kShort);
  return id.size() == kEngineId ? id.substr(0, kShort) : id;
}

StartRecord Container::Describe() const {
  return {.command = command,
          .user = user,
          .labels = labels,
          .workspace = anchors.workspace,
          .home = anchors.home,
          .pod = PodFields{pod.space, pod.name, name, image},
          .container =
              ContainerFields{id, uid, pid, cgroup, resolver, search, privileged, late,
                              under_gvisor, has_pause, offline ? std::optional(true) : std::nullopt,
                              refused.empty() ? std::nullopt : std::optional(refused)}};
}

Container Container::Restore(const StartRecord& start) {
  const PodFields pod = start.pod.value_or(PodFields());
  const ContainerFields own = start.container.value_or(ContainerFields());
  return {
      .id = own.id,
      .pod = {pod.namespace_, pod.name},
      .uid = own.pod_uid,
      .name = pod.container,
      .image = pod.image,
      .labels = start.labels,
      .pid = own.pid,
      .cgroup = own.cgroup,
      .command = start.command,
      .anchors = {start.workspace, start.home},
      .user = start.user,
      .resolver = own.resolver,
      .search = own.search,
      .privileged = own.privileged,
      .late = own.late,
      .under_gvisor = own.gvisor,
      .has_pause = own.pause,
      .offline = own.offline.value_or(false),
      .refused = own.refused.value_or(std::set<std::string>()),
      .step = start.inputs && start.labels.contains(kStepLabel) ? start.labels.at(kStepLabel) : ""};
}

}  // namespace picket
