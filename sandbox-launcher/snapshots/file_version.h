// What a path held at one moment.
#ifndef PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_FILE_VERSION_H_
#define PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_FILE_VERSION_H_

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace picket {

using ContentDigest = std::array<char, 32>;

// What stat shows of a file, apart from its mode.
struct FileStamp {
  bool operator==(const FileStamp&) const = default;

  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;
};

// Snapshots store these bytes as they are.
struct FileVersion {
  enum class State : uint16_t {
    kSeen,  // only by stat, which is all there is to a folder or to nothing
    kHashed,
    kTooLarge,
    kIgnored,  // a folder that was not entered
    kUnreadable,
    kUnknown,    // not even whether it existed
    kDismissed,  // the base of a deletion that is not to be carried out
  };

  static FileVersion Of(const struct stat& info);
  static FileVersion Unknown() { return {.state = State::kUnknown}; }

  bool exists() const { return mode != 0; }
  bool is_folder() const { return S_ISDIR(mode); }
  // A regular file or a link.
  bool has_content() const { return S_ISREG(mode) || S_ISLNK(mode); }
  bool is_hashed() const { return state == State::kHashed; }
  bool is_unknown() const { return state == State::kUnknown; }
  bool is_left_out() const {
    return state == State::kTooLarge || state == State::kIgnored || state == State::kUnreadable;
  }

  uint32_t mode = 0;
  State state = State::kSeen;
  // It changed so shortly before it was read that a further change could have the same stamp.
  uint16_t racy = 0;
  FileStamp stamp;
  ContentDigest digest{};  // of a file's bytes or a link's target
};
static_assert(sizeof(FileVersion) == 72);

// The type and the permissions, which are all of a mode that is compared.
inline constexpr mode_t kComparedMode = S_IFMT | 0777;

// Both compare by digest where they can, and otherwise by stamp. An unknown version matches none.
bool HaveSameContent(const FileVersion& one, const FileVersion& other);
bool AreSame(const FileVersion& one, const FileVersion& other);

struct FileEntry {
  std::string path;  // absolute
  FileVersion version;
};

// One step from one version of a path to the next.
struct FileEdit {
  std::string path;
  FileVersion before;
  FileVersion after;
};

// As two edits where a folder takes the place of a file, or the reverse.
void AddEdit(const FileEdit& edit, std::vector<FileEdit>& edits);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_FILE_VERSION_H_
