#include "sandbox-launcher/supervisor/foreground.h"

#include <absl/strings/str_split.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

bool IsInForeground(int fd) {
  const Caller* served = ServedCaller();
  if (served == nullptr) {
    const pid_t foreground = tcgetpgrp(fd);
    return foreground < 0 || foreground == getpgrp();
  }
  // This process is in another session than the caller's, so the terminal tells it nothing.
  const std::string stat = ReadFile(absl::StrCat("/proc/", served->process, "/stat")).value_or("");
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ');
  enum { kGroup = 3, kTerminal = 5, kForeground = 6 };
  int device = 0;
  return fields.size() <= kForeground || ioctl(fd, TIOCGDEV, &device) != 0 ||
         fields[kTerminal] != absl::StrCat(device) || fields[kForeground] == fields[kGroup];
}

}  // namespace picket
