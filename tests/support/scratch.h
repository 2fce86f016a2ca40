// A folder that lasts as long as a test.
#ifndef PICKET_TESTS_SUPPORT_SCRATCH_H_
#define PICKET_TESTS_SUPPORT_SCRATCH_H_

#include <unistd.h>

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "policy/model.h"

namespace picket {

class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  std::string PathOf(absl::string_view name) const { return absl::StrCat(path_, "/", name); }

  // Makes that user the owner of the folder, and of all that is written to it from now on.
  void GiveTo(uid_t user);

  // Makes the folders on the way, and returns the file's path.
  std::string Write(absl::string_view name, absl::string_view content, mode_t mode = 0644) const;
  std::string Read(absl::string_view name) const;
  bool Has(absl::string_view name) const;

 private:
  std::string path_;
  uid_t owner_ = geteuid();
};

// The value, or else an exception that fails the test with the error.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

// Loads the text as "team.yaml", over the baseline.
absl::StatusOr<Policy> PolicyFrom(absl::string_view text);

}  // namespace picket

#endif  // PICKET_TESTS_SUPPORT_SCRATCH_H_
