#include "sandbox-launcher/caller.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "sandbox-launcher/inherited.h"

namespace picket {

namespace {

constexpr absl::string_view kZero("\0", 1);

void AddVariables(const std::vector<std::string>& entries, Caller& caller) {
  for (const std::string& entry : entries)
    caller.environment.insert(
        std::pair<std::string, std::string>(absl::StrSplit(entry, absl::MaxSplits('=', 1))));
}

// sudo drops the environment and closes descriptors, and a command line is public. So the
// environment waits in a memory file of the unprivileged process, which is emptied as a receipt.
absl::Status TakeHandover(const std::string& handover, Caller& caller) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(handover, ':');
  pid_t pid = 0;
  int fd = 0;
  if (!absl::SimpleAtoi(parts.first, &pid) || !absl::SimpleAtoi(parts.second, &fd))
    return Error(kElevatedFlag, " is for Picket's own use");
  ASSIGN_OR_RETURN(caller.elevated_from, OpenPidFd(pid));
  ASSIGN_OR_RETURN(Fd handle, Open(absl::StrCat("/proc/", pid, "/fd/", fd), O_PATH));
  struct stat info{};
  if (fstat(handle.get(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_nlink != 0 ||
      info.st_uid != caller.uid) {
    return Error(kElevatedFlag, " is for Picket's own use");
  }
  ASSIGN_OR_RETURN(Fd file, Open(PathOfFd(handle.get()), O_RDWR));
  ASSIGN_OR_RETURN(const std::string text,
                   ReadAll(file.get(), "the caller's environment", 8 << 20));
  caller.environment.clear();
  AddVariables(absl::StrSplit(text, kZero, absl::SkipEmpty()), caller);
  if (const auto moved = caller.Variable("PICKET_STATE_DIR"); moved && !moved->empty())
    caller.state = StateFolder(AbsolutePath(*moved, CurrentFolder()));
  RETURN_IF_ERROR(Check(ftruncate(file.get(), 0), "cannot acknowledge the caller's environment"));
  handle.Close();
  file.Close();
  caller.process = pid;
  return AdoptFds(pid, caller.elevated_from);
}

// Under a plain sudo the caller's own process is unknown, so these are the groups of a new login.
std::vector<gid_t> GroupsOfAccount(const Caller& caller) {
  std::vector<gid_t> groups(64);
  int count = static_cast<int>(groups.size());
  while (getgrouplist(caller.name.c_str(), caller.gid, groups.data(), &count) < 0)
    groups.resize(count);
  groups.resize(count);
  return groups;
}

// The account's home stands in for one that is not an absolute path.
void FindAccount(const std::string& home, Caller& caller) {
  const passwd* account = getpwuid(caller.uid);
  caller.name = account != nullptr ? account->pw_name : absl::StrCat("user", caller.uid);
  caller.home = AbsolutePath(
      absl::StartsWith(home, "/") ? home : (account != nullptr ? account->pw_dir : "/"), "/");
}

}  // namespace

void DescribeCaller(const std::vector<std::string>& environment, Caller& caller) {
  AddVariables(environment, caller);
  FindAccount(caller.Variable("HOME").value_or(""), caller);
}

std::optional<std::string> Caller::Variable(const std::string& variable) const {
  const auto entry = environment.find(variable);
  if (entry == environment.end()) return std::nullopt;
  return entry->second;
}

absl::StatusOr<Caller> IdentifyCaller(const std::string& handover) {
  Caller caller;
  caller.uid = getuid();
  caller.gid = getgid();
  AddVariables(OwnEnvironment(), caller);
  if (const auto uid = caller.Variable("SUDO_UID"); uid && caller.uid == 0) {
    if (!absl::SimpleAtoi(*uid, &caller.uid) ||
        !absl::SimpleAtoi(caller.Variable("SUDO_GID").value_or(*uid), &caller.gid) ||
        caller.uid == ~0U || caller.gid == ~0U) {
      return Error("SUDO_UID and SUDO_GID must be a user's and a group's numbers");
    }
  }
  if (!handover.empty()) RETURN_IF_ERROR(TakeHandover(handover, caller));
  // Under a plain sudo, HOME and the groups are root's.
  const bool plain_sudo = caller.uid != getuid() && handover.empty();
  FindAccount(plain_sudo ? "" : caller.Variable("HOME").value_or(""), caller);
  if (plain_sudo) {
    caller.groups = GroupsOfAccount(caller);
  } else if (caller.uid != 0) {
    ASSIGN_OR_RETURN(caller.groups, ReadGroups(caller.process));
  }
  return caller;
}

absl::StatusOr<int> RunThroughSudo(const std::vector<std::string>& arguments) {
  const std::optional<std::string> sudo = FindSystemProgram("sudo");
  const std::optional<std::string> self = RealPath("/proc/self/exe");
  if (!sudo || !self) return Error("this needs root, and sudo is not installed; run it as root");
  ASSIGN_OR_RETURN(const Fd handover,
                   MemoryFile("picket-environment",
                              absl::StrCat(absl::StrJoin(OwnEnvironment(), kZero), kZero)));
  std::vector<std::string> command = {"sudo"};
  const bool can_ask = Open("/dev/tty", O_RDWR).ok();
  if (!can_ask) command.emplace_back("--non-interactive");
  command.insert(command.end(),
                 {"--", *self, kElevatedFlag, absl::StrCat(getpid(), ":", handover.get())});
  command.insert(command.end(), arguments.begin(), arguments.end());

  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  Fd child_handle;
  RETURN_IF_ERROR(loop->OnSignals({SIGTERM, SIGHUP, SIGINT, SIGQUIT},
                                  [&](int signal) { SendSignal(child_handle, signal); }));
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start sudo"));
  if (child == 0) {
    if (PrepareForExec(std::array{0, 1, 2}).ok())
      Exec(*sudo, command, OwnEnvironment()).IgnoreError();
    _exit(1);
  }
  ASSIGN_OR_RETURN(child_handle, OpenPidFd(child));
  RETURN_IF_ERROR(loop->Watch(child_handle.get(), [&loop] { loop->Stop(); }));
  loop->Run();
  const int status = WaitFor(child);
  if (lseek(handover.get(), 0, SEEK_END) != 0)
    return Error("this needs root, and sudo did not grant it");
  return status;
}

}  // namespace picket
