// The oracle for the matcher: the documented meaning of globs, by plain recursion over whole
// strings, sharing no code with the product. Also makes random patterns and paths to try.
#ifndef PICKET_TESTS_SUPPORT_NAIVE_MATCHER_H_
#define PICKET_TESTS_SUPPORT_NAIVE_MATCHER_H_

#include <random>
#include <string>

#include "absl/strings/string_view.h"
#include "policy/model.h"

namespace picket {

bool NaivePathMatches(absl::string_view pattern, absl::string_view path, const Anchors& anchors);
bool NaiveTextMatches(absl::string_view pattern, absl::string_view text);

// Draws from so few words that matches and near misses are both common.
class RandomNames {
 public:
  explicit RandomNames(uint32_t seed) : engine_(seed) {}

  size_t Below(size_t limit) { return engine_() % limit; }
  std::string Word();
  std::string Glob();
  // Each component starts with a slash.
  std::string Components(size_t most);
  std::string PathPattern();

 private:
  std::mt19937 engine_;
};

}  // namespace picket

#endif  // PICKET_TESTS_SUPPORT_NAIVE_MATCHER_H_
