#include "sandbox-launcher/init/tree_stream.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <filesystem>
#include <utility>

namespace picket {
namespace {

constexpr size_t kChunkBytes = 64 << 10;

// The name that a copy of the path gets inside a folder. With ".", the content goes there itself.
std::string LastNameOf(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  std::string name = path.substr(path.rfind('/') + 1);
  return name.empty() || name == ".." ? "." : name;
}

// Whether a link that is `depth` below the top of a copy stays inside it. A `..` after a name could
// climb out of wherever another link leads.
bool StaysInside(const std::filesystem::path& target, int depth) {
  for (const std::filesystem::path& part : target) {
    if (part == ".") continue;
    depth = part == ".." ? depth - 1 : 1;
    if (depth < 1) return false;
  }
  return target.is_relative();
}

}  // namespace

void TreeStream::Fail(const std::string& path, const char* why) {
  constexpr size_t kMostFailures = 20;
  if (failures_.size() < kMostFailures)
    failures_.push_back(path + ": " + (why != nullptr ? why : std::strerror(errno)));
  if (failures_.size() == kMostFailures)
    failures_.emplace_back("any further failures are not listed");
}

int TreeStream::Report() const {
  for (const std::string& failure : failures_) std::fprintf(stderr, "%s\n", failure.c_str());
  return failures_.empty() ? 0 : 1;
}

void TreeSender::Write(const void* bytes, size_t size) {
  if (is_broken_ || std::fwrite(bytes, 1, size, stream_) == size) return;
  is_broken_ = true;
  Fail("cannot pass the copy on");
}

void TreeSender::Send(int folder, const std::string& path, bool follows) {
  SendEntry(folder, path, path, follows ? 0 : O_NOFOLLOW, 0);
  if (!is_broken_ && std::fflush(stream_) != 0) Fail("cannot pass the copy on");
}

void TreeSender::SendEntry(int folder, const std::string& name, const std::string& shown, int flags,
                           int depth) {
  struct stat info{};
  if (fstatat(folder, name.c_str(), &info, flags != 0 ? AT_SYMLINK_NOFOLLOW : 0) != 0)
    return Fail(shown);
  const auto begin = [&, sent = LastNameOf(name)](uint64_t size) {
    const Entry entry{info.st_mode, static_cast<uint32_t>(sent.size()), size};
    Write(&entry, sizeof(entry));
    Write(sent.data(), sent.size());
  };
  if (S_ISLNK(info.st_mode)) {
    std::string target(PATH_MAX, '\0');
    const ssize_t size = readlinkat(folder, name.c_str(), target.data(), target.size());
    if (size < 0) return Fail(shown);
    begin(size);
    return Write(target.data(), size);
  }
  const auto is_plain = [&info] { return S_ISREG(info.st_mode) || S_ISDIR(info.st_mode); };
  if (!is_plain()) return Fail(shown, "it is not a file, a folder or a link");
  if (depth > kDeepest) return Fail(shown, "it is more than 256 folders deep");
  const int file =
      openat(folder, name.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | flags);
  if (file < 0) return Fail(shown);
  if (fstat(file, &info) != 0 || !is_plain()) {
    Fail(shown, "it changed while it was copied");
  } else if (S_ISDIR(info.st_mode)) {
    begin(0);
    SendFolder(file, shown, depth);
  } else {
    begin(info.st_size);
    SendContent(file, info.st_size, shown);
  }
  close(file);
}

void TreeSender::SendContent(int file, uint64_t size, const std::string& shown) {
  std::vector<char> buffer(kChunkBytes);
  while (size > 0 && !is_broken_) {
    const ssize_t count = read(file, buffer.data(), std::min<uint64_t>(size, buffer.size()));
    if (count <= 0) {
      // The stream ends here, so that the receiver takes no part of a file for the whole.
      Fail(shown, count == 0 ? "it changed while it was copied" : nullptr);
      is_broken_ = true;
      return;
    }
    Write(buffer.data(), count);
    size -= count;
  }
}

void TreeSender::SendFolder(int folder, const std::string& shown, int depth) {
  if (DIR* entries = fdopendir(dup(folder))) {
    for (const dirent* entry = readdir(entries); entry != nullptr && !is_broken_;
         entry = readdir(entries)) {
      const std::string name = entry->d_name;
      if (name != "." && name != "..")
        SendEntry(folder, name, std::filesystem::path(shown) / name, O_NOFOLLOW, depth + 1);
    }
    closedir(entries);
  } else {
    Fail(shown);
  }
  const Entry end;
  Write(&end, sizeof(end));
}

bool TreeReceiver::Break() {
  if (!std::exchange(is_broken_, true)) Fail("the copy", "it is cut short or malformed");
  return false;
}

bool TreeReceiver::Read(void* bytes, size_t size) {
  return (!is_broken_ && std::fread(bytes, 1, size, stream_) == size) || Break();
}

// Returns false at the end of a folder.
bool TreeReceiver::ReadEntry(Entry& entry, std::string& name) {
  if (!Read(&entry, sizeof(entry)) || entry.mode == 0) return false;
  if (entry.name_size == 0 || entry.name_size > NAME_MAX) return Break();
  name.resize(entry.name_size);
  return (Read(name.data(), name.size()) && name != ".." &&
          name.find_first_of("/\0", 0, 2) == std::string::npos) ||
         Break();
}

void TreeReceiver::Receive(int folder, const std::string& path) {
  Entry entry;
  std::string name;
  if (!ReadEntry(entry, name)) return;
  const int inside = openat(folder, path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC | no_follow());
  if (inside < 0) return ReceiveEntry(entry, folder, path, path, 0);
  ReceiveEntry(entry, inside, name, std::filesystem::path(path) / name, 0);
  close(inside);
}

void TreeReceiver::ReceiveEntry(const Entry& entry, int folder, const std::string& name,
                                const std::string& shown, int depth) {
  if (S_ISREG(entry.mode)) return ReceiveFile(entry, folder, name, shown);
  if (S_ISLNK(entry.mode) && entry.size < PATH_MAX)
    return ReceiveLink(entry, folder, name, shown, depth);
  if (S_ISDIR(entry.mode) && depth <= kDeepest)
    return ReceiveFolder(entry, folder, name, shown, depth);
  Break();
}

void TreeReceiver::ReceiveFile(const Entry& entry, int folder, const std::string& name,
                               const std::string& shown) {
  const bool is_drafted = side_ == Side::kHost;
  const std::string written = is_drafted ? ".picket-" + std::to_string(arc4random()) : name;
  const int file = folder == -1
                       ? -1
                       : openat(folder, written.c_str(),
                                O_WRONLY | O_CREAT | O_CLOEXEC | (is_drafted ? O_EXCL : O_TRUNC),
                                entry.mode & 0777);
  if (file < 0 && folder != -1) Fail(shown);
  bool is_whole = file >= 0;
  std::vector<char> buffer(kChunkBytes);
  for (uint64_t left = entry.size; left > 0 && !is_broken_;) {
    const size_t size = std::min<uint64_t>(left, buffer.size());
    left -= size;
    is_whole &= Read(buffer.data(), size);
    // A write that is cut short sets no error.
    errno = ENOSPC;
    if (!is_whole || std::cmp_equal(write(file, buffer.data(), size), size)) continue;
    Fail(shown);
    is_whole = false;
  }
  if (file < 0) return;
  if (close(file) != 0 ||
      (is_whole && is_drafted && renameat(folder, written.c_str(), folder, name.c_str()) != 0))
    Fail(shown);
  if (is_drafted) unlinkat(folder, written.c_str(), 0);
}

void TreeReceiver::ReceiveLink(const Entry& entry, int folder, const std::string& name,
                               const std::string& shown, int depth) {
  std::string target(entry.size, '\0');
  if (!Read(target.data(), target.size()) || folder == -1) return;
  if (side_ == Side::kHost && (depth == 0 || !StaysInside(target.c_str(), depth)))
    return Fail(shown, "it is a link that leads out of the copy, and was left out");
  if (struct stat info{};
      fstatat(folder, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(info.st_mode))
    unlinkat(folder, name.c_str(), 0);
  if (symlinkat(target.c_str(), folder, name.c_str()) != 0) Fail(shown);
}

void TreeReceiver::ReceiveFolder(const Entry& entry, int folder, const std::string& name,
                                 const std::string& shown, int depth) {
  int inside = -1;
  if (folder != -1) {
    if (mkdirat(folder, name.c_str(), (entry.mode & 0777) | 0700) == 0 || errno == EEXIST)
      inside = openat(folder, name.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC | no_follow());
    if (inside < 0) Fail(shown);
  }
  Entry child;
  for (std::string child_name; ReadEntry(child, child_name) && (child_name != "." || Break());)
    ReceiveEntry(child, inside, child_name, std::filesystem::path(shown) / child_name, depth + 1);
  if (inside >= 0) close(inside);
}

}  // namespace picket
