#include "cli/collected_trails.h"

#include <poll.h>

#include <filesystem>
#include <map>

#include "audit/trail/collected_stream.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

std::map<std::string, std::string>& StreamsByFolder() {
  static std::map<std::string, std::string> streams;
  return streams;
}

// A process of its own removes the folder, since a closed pipe or Ctrl-C may end this one.
absl::StatusOr<std::string> MakeFolderUntilExit() {
  ASSIGN_OR_RETURN(const Fd self, OpenPidFd(getpid()));
  std::string folder = "/var/tmp/picket-stream-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return ErrnoError("cannot make a folder in /var/tmp");
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start a process"));
  if (child != 0) return folder;
  setsid();
  close_range(STDIN_FILENO, STDERR_FILENO, 0);
  pollfd ended{self.get(), POLLIN, 0};
  TEMP_FAILURE_RETRY(poll(&ended, 1, -1));
  std::error_code gone;
  std::filesystem::remove_all(folder, gone);
  _exit(0);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> TrailsOfStream(const std::string& stream) {
  ASSIGN_OR_RETURN(const std::string folder, MakeFolderUntilExit());
  StreamsByFolder()[folder] = stream;
  ASSIGN_OR_RETURN(SplitStream split, SplitCollectedStream(stream, folder));
  if (split.other_lines > 0)
    Say(absl::StrCat(Printable(stream), ": passed over ", Counted(split.other_lines, "line"),
                     " without a record"));
  return std::move(split.trails);
}

std::string ShownNameOf(const std::string& trail) {
  const auto stream = StreamsByFolder().find(ParentOf(trail));
  return stream == StreamsByFolder().end() ? trail
                                           : absl::StrCat(stream->second, "#", NameOf(trail));
}

}  // namespace picket
