#include "sandbox-launcher/inherited.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/files.h"

namespace picket {

namespace {

// The rest of the line that begins with `key`, in a file of /proc.
std::string ProcField(const std::string& text, const std::string& key) {
  const size_t start = ("\n" + text).find("\n" + key);
  if (start == std::string::npos) return "";
  return text.substr(start + key.size(), text.find('\n', start) - start - key.size());
}

std::string ProcPath(pid_t process, const std::string& name) {
  return absl::StrCat("/proc/", process, "/", name);
}

int FlagsOf(pid_t process, int fd) {
  const std::string about = ReadFile(ProcPath(process, absl::StrCat("fdinfo/", fd))).value_or("");
  return about.empty() ? O_CLOEXEC : std::stoi(ProcField(about, "flags:"), nullptr, 8);
}

// sudo puts a terminal or pipes of its own in place of the standard three, so a copy of one of
// them, as in `3>&1`, must follow it there.
std::optional<int> StandardFdLike(pid_t process, int fd) {
  const auto identify = [process](int number) {
    struct stat info{};
    stat(ProcPath(process, absl::StrCat("fd/", number)).c_str(), &info);
    return std::tuple(info.st_dev, info.st_ino, FlagsOf(process, number));
  };
  for (const int standard : {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO}) {
    if (identify(standard) == identify(fd)) return standard;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Inherited> ReadInherited(pid_t process) {
  ASSIGN_OR_RETURN(const std::string status, ReadFile(ProcPath(process, "status")));
  Inherited inherited{
      .umask = static_cast<mode_t>(std::strtoul(ProcField(status, "Umask:").c_str(), nullptr, 8)),
      .ignored_signals = std::strtoull(ProcField(status, "SigIgn:").c_str(), nullptr, 16)};
  RETURN_IF_ERROR(
      Check(sched_getaffinity(process, sizeof(inherited.processors), &inherited.processors),
            "cannot find the caller's processors"));

  // Not by prlimit, which needs a capability that root may lack in a container.
  ASSIGN_OR_RETURN(const std::string table, ReadFile(ProcPath(process, "limits")));
  const std::vector<absl::string_view> rows = absl::StrSplit(table, '\n');
  const size_t soft_column = table.find("Soft Limit");
  for (size_t resource = 0; resource < inherited.limits.size(); ++resource) {
    const std::vector<absl::string_view> values =
        absl::StrSplit(rows.at(resource + 1).substr(soft_column), ' ', absl::SkipEmpty());
    rlimit& limit = inherited.limits[resource];
    if (!absl::SimpleAtoi(values.at(0), &limit.rlim_cur)) limit.rlim_cur = RLIM_INFINITY;
    if (!absl::SimpleAtoi(values.at(1), &limit.rlim_max)) limit.rlim_max = RLIM_INFINITY;
  }
  // A real-time process would escape the limit on cpus, and starve the watchdog.
  inherited.limits[RLIMIT_RTPRIO] = {0, 0};
  return inherited;
}

absl::StatusOr<std::vector<gid_t>> ReadGroups(pid_t process) {
  ASSIGN_OR_RETURN(const std::string status, ReadFile(ProcPath(process, "status")));
  const std::string listed = ProcField(status, "Groups:");
  std::vector<gid_t> groups;
  for (const absl::string_view number : absl::StrSplit(listed, absl::ByAnyChar(" \t"))) {
    if (gid_t gid = 0; absl::SimpleAtoi(number, &gid)) groups.push_back(gid);
  }
  return groups;
}

std::vector<int> InheritableFds(pid_t process) {
  std::vector<int> fds;
  for (const std::string& name : ListFolder(ProcPath(process, "fd"))) {
    const int fd = std::stoi(name);
    if (fd > STDERR_FILENO && (FlagsOf(process, fd) & O_CLOEXEC) == 0) fds.push_back(fd);
  }
  std::ranges::sort(fds);
  return fds;
}

absl::Status AdoptFds(pid_t process, Fd& handle) {
  const std::vector<int> fds = InheritableFds(process);
  std::vector<Fd> in_the_way;
  while (std::ranges::count(fds, handle.get()) > 0) {
    const int copy = fcntl(handle.get(), F_DUPFD_CLOEXEC, 0);
    in_the_way.push_back(std::exchange(handle, Fd(copy)));
  }
  in_the_way.clear();
  for (const int fd : fds) {
    const std::optional<int> standard = StandardFdLike(process, fd);
    ASSIGN_OR_RETURN(Fd copy,
                     Own(standard ? dup(*standard) : syscall(SYS_pidfd_getfd, handle.get(), fd, 0),
                         "cannot take descriptor ", fd, " over from the caller"));
    RETURN_IF_ERROR(
        Check(copy.get() == fd ? fcntl(copy.Release(), F_SETFD, 0) : dup2(copy.get(), fd),
              "cannot take descriptor ", fd, " over from the caller"));
  }
  return absl::OkStatus();
}

void KeepProcessors(double cpus, cpu_set_t& processors) {
  std::vector<int> allowed;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &processors)) allowed.push_back(processor);
  }
  // From a random place, so that sandboxes spread over the host.
  const size_t first = arc4random_uniform(allowed.size());
  for (auto i = static_cast<size_t>(std::ceil(cpus)); i < allowed.size(); ++i)
    CPU_CLR(allowed[(first + i) % allowed.size()], &processors);
}

}  // namespace picket
