// A file or a folder as a stream of bytes, for `picket cp`. Both sides use it, and one is init's
// program, which has no library that could read an archive.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_TREE_STREAM_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_TREE_STREAM_H_

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace picket {

// What the two ends share. A failure on one file is noted, and the rest is still copied.
class TreeStream {
 public:
  // A line for each failure. The paths in them are raw bytes.
  const std::vector<std::string>& failures() const { return failures_; }
  // Prints those on stderr, and returns an exit status.
  int Report() const;

 protected:
  // Is followed by the name, and then by a file's content or a link's target. A folder's entries
  // follow it, up to one whose mode is 0.
  struct Entry {
    uint32_t mode = 0;
    uint32_t name_size = 0;
    uint64_t size = 0;
  };
  static constexpr int kDeepest = 256;

  explicit TreeStream(std::FILE* stream) : stream_(stream) {}
  // Without `why`, errno says it.
  void Fail(const std::string& path, const char* why = nullptr);

  std::FILE* const stream_;
  bool is_broken_ = false;

 private:
  std::vector<std::string> failures_;
};

class TreeSender : public TreeStream {
 public:
  explicit TreeSender(std::FILE* stream) : TreeStream(stream) {}

  // A link below `path` is sent as a link, and so is `path` itself unless it `follows`.
  void Send(int folder, const std::string& path, bool follows);

 private:
  void SendEntry(int folder, const std::string& name, const std::string& shown, int flags,
                 int depth);
  void SendContent(int file, uint64_t size, const std::string& shown);
  void SendFolder(int folder, const std::string& shown, int depth);
  void Write(const void* bytes, size_t size);
};

class TreeReceiver : public TreeStream {
 public:
  // On the host the stream is hostile: no link is followed, none is made that leads out of the
  // copy, and a file is replaced only by a whole one. In the sandbox a file is written in place, so
  // that rules see its name.
  enum class Side { kHost, kSandbox };

  TreeReceiver(std::FILE* stream, Side side) : TreeStream(stream), side_(side) {}

  // As cp does, it puts the copy inside `path` where that is a folder.
  void Receive(int folder, const std::string& path);

 private:
  bool ReadEntry(Entry& entry, std::string& name);
  // With a `folder` of -1, these only pass over the entry.
  void ReceiveEntry(const Entry& entry, int folder, const std::string& name,
                    const std::string& shown, int depth);
  void ReceiveFile(const Entry& entry, int folder, const std::string& name,
                   const std::string& shown);
  void ReceiveLink(const Entry& entry, int folder, const std::string& name,
                   const std::string& shown, int depth);
  void ReceiveFolder(const Entry& entry, int folder, const std::string& name,
                     const std::string& shown, int depth);
  bool Read(void* bytes, size_t size);
  bool Break();
  int no_follow() const { return side_ == Side::kHost ? O_NOFOLLOW : 0; }

  const Side side_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_TREE_STREAM_H_
