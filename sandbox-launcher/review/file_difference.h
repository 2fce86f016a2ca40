// Two versions of a file, as `diff` shows them.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_FILE_DIFFERENCE_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_FILE_DIFFERENCE_H_

#include <sys/stat.h>

#include <functional>
#include <string>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

struct FileDifference {
  // "added", "modified" or "deleted".
  const char* Kind() const {
    if (new_mode == 0) return "deleted";
    return old_mode == 0 ? "added" : "modified";
  }
  bool is_folder() const { return S_ISDIR(old_mode) || S_ISDIR(new_mode); }

  std::string path;     // absolute
  mode_t old_mode = 0;  // 0 where there is nothing, like the next
  mode_t new_mode = 0;
  // A file's bytes or a link's target. Empty where that side has neither.
  std::function<absl::StatusOr<Fd>(bool of_new)> content;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_FILE_DIFFERENCE_H_
