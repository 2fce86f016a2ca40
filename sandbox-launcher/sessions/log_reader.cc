#include "sandbox-launcher/sessions/log_reader.h"

#include <fcntl.h>
#include <poll.h>
#include <re2/re2.h>
#include <sys/file.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/files.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"

namespace picket {

absl::StatusOr<LogReader> LogReader::Open(const std::string& path) {
  LogReader reader;
  ASSIGN_OR_RETURN(reader.file_, picket::Open(path, O_RDONLY));
  ASSIGN_OR_RETURN(reader.changes_,
                   Own(inotify_init1(IN_CLOEXEC | IN_NONBLOCK), "cannot watch ", path));
  RETURN_IF_ERROR(
      Check(inotify_add_watch(reader.changes_.get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE),
            "cannot watch ", path));
  reader.writer_left_ = flock(reader.file_.get(), LOCK_SH | LOCK_NB) == 0;
  return reader;
}

std::string LogReader::TakeScreen(const std::string& modes) {
  constexpr off_t kMostReplayed = 1 << 20;
  const off_t size = StatusOf(file_.get()).st_size;
  offset_ = std::max<off_t>(0, size - kMostReplayed);
  const bool is_cut = offset_ > 0;
  std::string output;
  for (std::string more; offset_ < size && !(more = Read()).empty();) output += more;
  if (!is_cut) return WithoutTerminalRequests(std::move(output));
  output.erase(0, output.find_first_of("\n\x1b"));
  return absl::StrCat("picket: for the earlier output, pipe `picket attach` to a pager\r\n", modes,
                      WithoutTerminalRequests(std::move(output)));
}

std::string LogReader::Read() {
  std::string bytes(64 << 10, '\0');
  bytes.resize(std::max<ssize_t>(0, pread(file_.get(), bytes.data(), bytes.size(), offset_)));
  // Looked for afterwards, since the hole may have grown meanwhile.
  if (const off_t kept = lseek(file_.get(), offset_, SEEK_DATA); kept > offset_)
    return absl::StrCat("\r\npicket: ", kept - std::exchange(offset_, kept),
                        " bytes of output are no longer kept\r\n");
  offset_ += std::ssize(bytes);
  return bytes;
}

bool LogReader::Await(int stop) {
  if (writer_left_) return false;
  std::array<pollfd, 2> sources = {{{changes_.get(), POLLIN, 0}, {stop, POLLIN, 0}}};
  TEMP_FAILURE_RETRY(poll(sources.data(), sources.size(), -1));
  for (inotify_event event{}; read(changes_.get(), &event, sizeof(event)) > 0;)
    writer_left_ |= (event.mask & IN_CLOSE_WRITE) != 0;
  return sources[1].revents == 0;
}

std::string WithoutTerminalRequests(std::string output) {
  const RE2 requests(
      R"(\x1b[\]P_^X][^\x07\x1b]*(\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[cintxy]|\x1b\[[0-?]*\$p|\x1b\[[0-?]*[?>]0?q|\x1b\[\?[0-9]*[um]|\x1bZ|[\x05\x07])",
      RE2::Latin1);
  RE2::GlobalReplace(&output, requests, "");
  return output;
}

}  // namespace picket
