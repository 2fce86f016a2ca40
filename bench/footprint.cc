#include "bench/footprint.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "base/files.h"

namespace picket {

absl::StatusOr<double> ResidentMegabytes(pid_t pid) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(absl::StrCat("/proc/", pid, "/statm")));
  const std::vector<std::string> pages = absl::StrSplit(text, ' ');
  double resident = 0;
  if (!absl::SimpleAtod(pages.at(1), &resident) || resident == 0)
    return Error("process ", pid, " has ended");
  return resident * getpagesize() / 1e6;
}

absl::StatusOr<double> GatewayMegabytes(const Command& run) {
  unlink(kMeasuredFile);
  const Background picket(run);
  while (access(kMeasuredFile, F_OK) != 0) {
    RETURN_IF_ERROR(ResidentMegabytes(picket.pid()).status());
    absl::SleepFor(absl::Milliseconds(50));
  }
  ASSIGN_OR_RETURN(
      const std::string children,
      ReadFile(absl::StrCat("/proc/", picket.pid(), "/task/", picket.pid(), "/children")));
  for (const absl::string_view child : absl::StrSplit(children, ' ')) {
    if (ReadFile(absl::StrCat("/proc/", child, "/comm")).value_or("") == "picket-gateway\n")
      return ResidentMegabytes(std::stoi(std::string(child)));
  }
  return Error("the run has no gateway");
}

}  // namespace picket
