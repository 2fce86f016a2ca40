// Whole-file reads and writes, and paths as text.
#ifndef PICKET_BASE_FILES_H_
#define PICKET_BASE_FILES_H_

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

// O_CLOEXEC is always added.
absl::StatusOr<Fd> Open(const std::string& path, int flags, mode_t mode = 0);
// Under openat2's `resolve` flags. On failure the result is empty, and errno says why.
Fd OpenResolving(int folder, const std::string& path, int flags, uint64_t resolve);
// Finds `path` as a process with that root would, without opening the file itself.
Fd FindInRoot(const Fd& root, const std::string& path);

// Fails as soon as there are more than `limit` bytes.
absl::StatusOr<std::string> ReadAll(int fd, absl::string_view name, size_t limit);
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit = 1 << 20);

absl::Status WriteAll(int fd, absl::string_view bytes);
// For files that exist already, such as a cgroup's.
absl::Status WriteExisting(const std::string& path, absl::string_view bytes);
// Readers see the old content or the new. `mode` is exact, whatever the umask.
absl::Status ReplaceFile(const std::string& path, absl::string_view bytes, mode_t mode);
absl::StatusOr<Fd> MemoryFile(const char* name, absl::string_view bytes);

// Succeeds if it exists. A new one gets exactly `mode`.
absl::Status MakeFolder(const std::string& path, mode_t mode);
// Sorted; empty if the folder cannot be read.
std::vector<std::string> ListFolder(const std::string& path);
// The same, without the names that begin with a dot.
std::vector<std::string> ListVisible(const std::string& path);

// Joins a relative `path` to `base` and folds `.` and `..`, without looking at the disk.
std::string AbsolutePath(absl::string_view path, absl::string_view base);
std::string CurrentFolder();
std::optional<std::string> RealPath(const std::string& path);
std::string ParentOf(absl::string_view path);
std::string NameOf(absl::string_view path);
// True also where the two are equal.
bool IsWithin(absl::string_view path, absl::string_view folder);
// A name for what `fd` refers to, for calls that take only names.
std::string PathOfFd(int fd);

}  // namespace picket

#endif  // PICKET_BASE_FILES_H_
