#include "sandbox-launcher/output_file.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

namespace {

absl::Status Copy(const Fd& source, const Fd& sink) {
  std::vector<char> buffer(1 << 18);
  while (true) {
    const ssize_t size = read(source.get(), buffer.data(), buffer.size());
    if (size <= 0) return Check(size, "cannot read");
    RETURN_IF_ERROR(WriteAll(sink.get(), {buffer.data(), static_cast<size_t>(size)}));
  }
}

}  // namespace

absl::StatusOr<OutputFile> OutputFile::Reserve(const std::string& path,
                                               const std::vector<std::string>& shared) {
  OutputFile file;
  file.path_ = AbsolutePath(path, CurrentFolder());
  // Shared, not reopened, so that it is written where the caller's other output left off.
  if (path == "-" || path == "/dev/stdout" || path == "/dev/stderr") {
    ASSIGN_OR_RETURN(file.stream_, Own(fcntl(path == "/dev/stderr" ? STDERR_FILENO : STDOUT_FILENO,
                                             F_DUPFD_CLOEXEC, 3),
                                       "cannot use ", path));
    return file;
  }
  const bool exposed =
      std::any_of(shared.begin(), shared.end(),
                  [&file](const std::string& folder) { return IsWithin(file.path_, folder); });
  struct stat info{};
  const bool exists = stat(file.path_.c_str(), &info) == 0;
  if (exists && S_ISDIR(info.st_mode)) return Error(path, " is a folder");
  if (!exposed && exists &&
      (!S_ISREG(info.st_mode) || ParentOf(file.path_) == "/dev" ||
       IsWithin(file.path_, "/dev/fd") || IsWithin(file.path_, "/proc"))) {
    ASSIGN_OR_RETURN(file.stream_, Open(file.path_, O_WRONLY | O_APPEND));
    return file;
  }
  if (!exposed) file.path_ = RealPath(file.path_).value_or(file.path_);
  const std::string folder = ParentOf(file.path_);
  ASSIGN_OR_RETURN(file.folder_, exposed ? OpenWithoutLinks(AT_FDCWD, folder, O_PATH | O_DIRECTORY)
                                         : Open(folder, O_PATH | O_DIRECTORY));
  RETURN_IF_ERROR(Check(access(folder.c_str(), W_OK), "cannot write in ", folder));
  return file;
}

absl::Status OutputFile::Fill(const Fd& source, const Caller& owner) const {
  const auto fill = [&]() -> absl::Status {
    if (stream_.valid()) return Copy(source, stream_);
    const std::string folder = PathOfFd(folder_.get());
    std::string draft = folder + "/.picket-XXXXXX";
    ASSIGN_OR_RETURN(const Fd file, Own(mkostemp(draft.data(), O_CLOEXEC), "cannot make a file"));
    const absl::Cleanup remove_draft = [&draft] { unlink(draft.c_str()); };
    RETURN_IF_ERROR(Copy(source, file));
    const mode_t mask = umask(0);
    umask(mask);
    if (fchmod(file.get(), 0666 & ~mask) != 0 || fchown(file.get(), owner.uid, owner.gid) != 0)
      return ErrnoError("cannot hand it over");
    return Check(rename(draft.c_str(), absl::StrCat(folder, "/", NameOf(path_)).c_str()),
                 "cannot replace it");
  };
  const absl::Status filled = fill();
  return filled.ok() ? filled : Error(path_, ": ", filled.message());
}

}  // namespace picket
