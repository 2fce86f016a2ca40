#include "policy/compile/input_test.h"

#include <absl/strings/str_format.h>
#include <re2/re2.h>

#include "policy/compile/pattern.h"

namespace picket {

namespace {

std::string ExpressionOf(const GlobToken& token) {
  if (token.type == GlobToken::Type::kStar) return "(?s:.*)";
  if (token.type == GlobToken::Type::kByte)
    return absl::StrFormat(R"(\x%02x)", static_cast<uint8_t>(token.byte));
  std::string set = "[";
  for (size_t byte = 0; byte < token.set.size(); ++byte) {
    if (token.set[byte]) absl::StrAppendFormat(&set, R"(\x%02x)", byte);
  }
  // The rest of a character of UTF-8.
  return set + R"(][\x80-\xbf]*)";
}

RE2::Options OptionsForBytes() {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  return options;
}

}  // namespace

InputTest::InputTest(uint32_t number, const std::string& expression)
    : number_(number), regex_(std::make_shared<RE2>(expression, OptionsForBytes())) {}

absl::StatusOr<InputTest> InputTest::FromGlobs(uint32_t number, const AnyOf& globs,
                                               bool ignore_case) {
  std::string expression;
  absl::string_view separator;
  for (const Value& glob : globs) {
    ASSIGN_OR_RETURN(std::vector<Pattern> patterns, glob.where.Place(ParseTextPattern(glob.text)));
    for (Pattern& pattern : patterns) {
      if (ignore_case) IgnoreCase(pattern);
      absl::StrAppend(&expression, std::exchange(separator, "|"));
      for (const Segment& segment : pattern.segments) {
        for (const GlobToken& token : segment.tokens) expression += ExpressionOf(token);
      }
    }
  }
  InputTest test(number, expression);
  if (!test.regex_->ok()) return globs.at(0).where.Error("input has too many patterns");
  return test;
}

bool InputTest::Matches(const std::string& text) const { return RE2::FullMatch(text, *regex_); }

const std::string& InputTest::expression() const { return regex_->pattern(); }

}  // namespace picket
