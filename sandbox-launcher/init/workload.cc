#include "sandbox-launcher/init/workload.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace picket {
namespace {

bool BecomeJob(const Workload& workload) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  if (workload.leads_session ? setsid() < 0 : setpgid(0, 0) != 0) return false;
  if (workload.terminal >= 0 &&
      ((workload.leads_session && ioctl(workload.terminal, TIOCSCTTY, 0) != 0) ||
       tcsetpgrp(workload.terminal, getpid()) != 0))
    return false;
  std::signal(SIGPIPE, SIG_DFL);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (workload.spec->inherited.Ignores(signal)) std::signal(signal, SIG_IGN);
  }
  sigemptyset(&signals);
  return sigprocmask(SIG_SETMASK, &signals, nullptr) == 0;
}

bool Inherit(const InitSpec& spec) {
  umask(spec.inherited.umask);
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit wanted = spec.inherited.limits.at(resource);
    rlimit now{};
    if (setrlimit(resource, &wanted) == 0 || getrlimit(resource, &now) != 0) continue;
    // Nothing could raise the hard limit, so as much as it allows.
    wanted = {std::min(wanted.rlim_cur, now.rlim_max), now.rlim_max};
    setrlimit(resource, &wanted);
  }
  for (const auto& [resource, most] :
       {std::pair(RLIMIT_FSIZE, spec.largest_file), {RLIMIT_NPROC, spec.most_processes}}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
    if (most != 0 && setrlimit(resource, &limit) != 0) return false;
  }
  const cpu_set_t& processors = spec.inherited.processors;
  return CPU_COUNT(&processors) == 0 || sched_setaffinity(0, sizeof(processors), &processors) == 0;
}

bool PlaceDescriptors(Workload& workload) {
  const auto& numbers = workload.spec->fd_numbers;
  // Out of the way first: a source may be another's destination.
  for (int& fd : workload.fds) {
    while (std::ranges::count(numbers, fd) > 0) fd = dup(fd);
  }
  if (close_range(0, INT_MAX, CLOSE_RANGE_CLOEXEC) != 0) return false;
  for (size_t i = 0; i < workload.fds.size(); ++i) {
    if (dup2(workload.fds[i], numbers.at(i)) < 0) return false;
  }
  return true;
}

// Init stays root, and so out of the workload's reach.
bool LeaveRoot(const Workload& workload) {
  const InitSpec& spec = *workload.spec;
  // A mount namespace that belongs to the new user namespace locks every mount in place.
  if (spec.joins_users)
    return setns(workload.users, CLONE_NEWUSER) == 0 && unshare(CLONE_NEWNS) == 0 &&
           setgid(0) == 0 && setuid(0) == 0;
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) ++capability;
  return spec.uid != 0 && setgid(spec.gid) == 0 && setuid(spec.uid) == 0;
}

}  // namespace

Workload ReadSpec(void* memory) {
  Workload workload;
  auto* spec = static_cast<InitSpec*>(memory);
  workload.spec = spec;
  workload.filter = {static_cast<uint16_t>(spec->filter_length),
                     reinterpret_cast<sock_filter*>(spec + 1)};
  char* text = reinterpret_cast<char*>(workload.filter.filter + spec->filter_length);
  const auto take = [&text](uint32_t count) {
    std::vector<char*> strings;
    for (; strings.size() < count; text += std::strlen(text) + 1) strings.push_back(text);
    strings.push_back(nullptr);
    return strings;
  };
  workload.folder = take(1)[0];
  workload.arguments = take(spec->argument_count);
  workload.environment = take(spec->variable_count);
  return workload;
}

int OpenTerminal(Workload& workload) {
  // The terminal belongs to whoever opens it.
  const uid_t own = getuid();
  if (own == 0 && seteuid(workload.spec->uid) != 0) return -1;
  const int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (master >= 0 && unlockpt(master) == 0)
    workload.terminal = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);
  const bool is_open = workload.terminal >= 0 &&
                       ioctl(master, TIOCSWINSZ, &workload.spec->size) == 0 &&
                       ioctl(workload.terminal, TCSETS, &workload.spec->settings) == 0;
  if (seteuid(own) != 0) _exit(1);
  if (!is_open) {
    if (master >= 0) close(master);
    return -1;
  }
  for (size_t i = 0; i < workload.fds.size(); ++i) {
    if ((workload.spec->terminal_fds >> i & 1) != 0) workload.fds[i] = workload.terminal;
  }
  return master;
}

InitMessage::Type Become(Workload& workload) {
  if (!BecomeJob(workload) || !Inherit(*workload.spec) || (getuid() == 0 && !LeaveRoot(workload)) ||
      !PlaceDescriptors(workload))
    return InitMessage::kCannotPrepare;
  if (chdir(workload.folder) != 0) return InitMessage::kCannotEnter;
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &workload.filter) != 0) {
    return InitMessage::kCannotPrepare;
  }
  environ = workload.environment.data();
  execvp(workload.arguments[0], workload.arguments.data());
  return InitMessage::kCannotExec;
}

}  // namespace picket
