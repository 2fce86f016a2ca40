#include "base/files.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"

namespace picket {

absl::StatusOr<Fd> Open(const std::string& path, int flags, mode_t mode) {
  return Own(open(path.c_str(), flags | O_CLOEXEC, mode), "cannot open ", path);
}

Fd OpenResolving(int folder, const std::string& path, int flags, uint64_t resolve) {
  open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC), .mode = 0, .resolve = resolve};
  return Fd(static_cast<int>(syscall(SYS_openat2, folder, path.c_str(), &how, sizeof(how))));
}

Fd FindInRoot(const Fd& root, const std::string& path) {
  return OpenResolving(root.get(), path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

absl::StatusOr<std::string> ReadAll(int fd, absl::string_view name, size_t limit) {
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (size < 0) return ErrnoError("cannot read ", name);
    if (size == 0) return bytes;
    bytes.append(buffer.data(), size);
    if (bytes.size() > limit) return Error(name, " is larger than the limit of ", limit, " bytes");
  }
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit) {
  ASSIGN_OR_RETURN(const Fd file, Open(path, O_RDONLY));
  return ReadAll(file.get(), path, limit);
}

absl::Status WriteAll(int fd, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (size < 0) return ErrnoError("cannot write");
    bytes.remove_prefix(size);
  }
  return absl::OkStatus();
}

absl::Status WriteExisting(const std::string& path, absl::string_view bytes) {
  ASSIGN_OR_RETURN(const Fd file, Open(path, O_WRONLY));
  return Check(write(file.get(), bytes.data(), bytes.size()), "cannot write \"", bytes, "\" to ",
               path);
}

absl::Status ReplaceFile(const std::string& path, absl::string_view bytes, mode_t mode) {
  const std::string draft = absl::StrCat(ParentOf(path), "/.", NameOf(path), ".", getpid());
  ASSIGN_OR_RETURN(Fd file, Open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600));
  if (absl::Status written = WriteAll(file.get(), bytes); !written.ok()) {
    unlink(draft.c_str());
    return written;
  }
  RETURN_IF_ERROR(Check(fchmod(file.get(), mode), "cannot set the mode of ", path));
  // A program cannot be executed while it is open for writing.
  file.Close();
  return Check(rename(draft.c_str(), path.c_str()), "cannot replace ", path);
}

absl::StatusOr<Fd> MemoryFile(const char* name, absl::string_view bytes) {
  ASSIGN_OR_RETURN(Fd file, Own(memfd_create(name, MFD_CLOEXEC), "cannot make a memory file"));
  RETURN_IF_ERROR(WriteAll(file.get(), bytes));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

absl::Status MakeFolder(const std::string& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) != 0) {
    return errno == EEXIST ? absl::OkStatus() : ErrnoError("cannot make the folder ", path);
  }
  return Check(chmod(path.c_str(), mode), "cannot set the mode of ", path);
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::vector<std::string> ListVisible(const std::string& path) {
  std::vector<std::string> names = ListFolder(path);
  std::erase_if(names, [](const std::string& name) { return name.starts_with("."); });
  return names;
}

std::string AbsolutePath(absl::string_view path, absl::string_view base) {
  std::string folded =
      (std::filesystem::path(std::string(base)) / std::string(path)).lexically_normal();
  if (folded.size() > 1 && folded.back() == '/') folded.pop_back();
  return folded;
}

std::string CurrentFolder() {
  std::error_code error;
  return std::filesystem::current_path(error);
}

std::optional<std::string> RealPath(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  if (realpath(path.c_str(), buffer.data()) == nullptr) return std::nullopt;
  return buffer.data();
}

std::string ParentOf(absl::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == absl::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string NameOf(absl::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

bool IsWithin(absl::string_view path, absl::string_view folder) {
  return folder == "/" || (absl::StartsWith(path, folder) &&
                           (path.size() == folder.size() || path[folder.size()] == '/'));
}

std::string PathOfFd(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

}  // namespace picket
