// A condition on a tool call's input. Such a text can be far longer than the matcher's buffer, and
// only user space judges it, so its globs become one regular expression.
#ifndef PICKET_POLICY_COMPILE_INPUT_TEST_H_
#define PICKET_POLICY_COMPILE_INPUT_TEST_H_

#include <memory>
#include <string>

#include "base/status.h"
#include "policy/model.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace picket {

class InputTest {
 public:
  // `number` is the test's in the match tables.
  static absl::StatusOr<InputTest> FromGlobs(uint32_t number, const AnyOf& globs, bool ignore_case);
  InputTest(uint32_t number, const std::string& expression);

  bool Matches(const std::string& text) const;
  uint32_t number() const { return number_; }
  const std::string& expression() const;

 private:
  uint32_t number_;
  std::shared_ptr<const re2::RE2> regex_;
};

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_INPUT_TEST_H_
