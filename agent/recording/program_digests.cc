#include "agent/recording/program_digests.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "audit/trail/node_key.h"
#include "base/files.h"

namespace picket {

namespace {

// An overlay gives another device than the sensor sees, and the rest is enough.
bool IsSameFile(const Fd& file, const pk_event& exec) {
  struct stat info{};
  return fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode) &&
         info.st_ino == exec.arguments[PK_EXEC_INODE] &&
         std::cmp_equal(absl::ToUnixNanos(absl::TimeFromTimespec(info.st_ctim)),
                        exec.arguments[PK_EXEC_CTIME]) &&
         std::cmp_equal(info.st_size, exec.arguments[PK_EXEC_SIZE]);
}

// The process may have ended, so the file is also sought by its path.
std::string DigestOfProgram(const pk_event& exec, const std::string& path, uint32_t neighbour) {
  Fd file = Open(absl::StrCat("/proc/", exec.host_pid, "/exe"), O_PATH).value_or(Fd());
  for (const std::string& root : {absl::StrCat("/proc/", neighbour, "/root"), std::string("/")}) {
    if (!IsSameFile(file, exec)) file = FindInRoot(Open(root, O_PATH).value_or(Fd()), path);
  }
  if (!IsSameFile(file, exec)) return "";
  const std::string digest =
      Sha256OfFile(Open(PathOfFd(file.get()), O_RDONLY).value_or(Fd()), path).value_or("");
  return IsSameFile(file, exec) ? digest : "";
}

bool IsReady(const std::shared_future<std::string>& digest, absl::Duration wait = {}) {
  return digest.wait_for(absl::ToChronoNanoseconds(wait)) == std::future_status::ready;
}

}  // namespace

ProgramDigests& ProgramDigests::OfNode() {
  static ProgramDigests digests;
  return digests;
}

std::string ProgramDigests::Find(const EventView& exec, uint32_t neighbour, bool is_needed) {
  constexpr uint64_t kLargestProgram = 1 << 30;
  constexpr size_t kMostKept = 4096;
  constexpr size_t kMostThreads = 4;
  const Identity identity = {exec->arguments[PK_EXEC_DEVICE], exec->arguments[PK_EXEC_INODE],
                             exec->arguments[PK_EXEC_CTIME], exec->arguments[PK_EXEC_SIZE]};
  if (digests_.size() >= kMostKept) digests_.clear();
  const bool is_new = !digests_.contains(identity);
  if (is_new) {
    std::erase_if(under_way_, [](const auto& digest) { return IsReady(digest); });
    if (identity[3] > kLargestProgram || under_way_.size() >= kMostThreads) return "";
    std::packaged_task task(DigestOfProgram);
    digests_[identity] = under_way_.emplace_back(task.get_future());
    std::thread(std::move(task), *exec.operator->(), std::string(exec.Text(exec->path)), neighbour)
        .detach();
  }
  const std::shared_future<std::string> digest = digests_[identity];
  const absl::Time now = absl::Now();
  credit_ = std::min(credit_ + (now - std::exchange(credited_, now)) / 10, absl::Seconds(1));
  const bool is_ready =
      IsReady(digest, is_needed ? credit_ : std::min(credit_, absl::Milliseconds(is_new ? 20 : 0)));
  credit_ -= absl::Now() - now;
  if (!is_ready) return "";
  // A file that was changed within one tick of the clock could change again, and keep its ctime.
  const bool is_settled =
      now - absl::FromUnixNanos(static_cast<int64_t>(identity[2])) > absl::Milliseconds(20);
  if (digest.get().empty() || !is_settled) digests_.erase(identity);
  return digest.get();
}

}  // namespace picket
