#include "tests/support/naive_matcher.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace picket {

namespace {

size_t CharacterSize(absl::string_view text) {
  size_t size = 1;
  while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  return size;
}

bool Matches(absl::string_view pattern, absl::string_view text, bool is_path) {
  // As a whole component, `**` may also stand for none.
  if (is_path && (pattern == "/**" || absl::StartsWith(pattern, "/**/")) &&
      Matches(pattern.substr(3), text, true))
    return true;
  if (pattern.empty()) return text.empty();
  if (pattern[0] == '*') {
    const bool crosses = !is_path || absl::StartsWith(pattern, "**");
    const absl::string_view rest =
        pattern.substr(std::min(pattern.find_first_not_of('*'), pattern.size()));
    if (Matches(rest, text, is_path)) return true;
    return !text.empty() && (crosses || text[0] != '/') &&
           Matches(pattern, text.substr(CharacterSize(text)), is_path);
  }
  if (text.empty()) return false;
  if (pattern[0] == '?' || pattern[0] == '[') {
    const size_t size = pattern[0] == '?' ? 1 : pattern.find(']') + 1;
    const bool listed = absl::StrContains(pattern.substr(1, size - 1), text[0]);
    const bool accepted = pattern[0] == '?' || listed != (pattern[1] == '!');
    return accepted && !(is_path && text[0] == '/') &&
           Matches(pattern.substr(size), text.substr(CharacterSize(text)), is_path);
  }
  absl::ConsumePrefix(&pattern, "\\");
  return pattern[0] == text[0] && Matches(pattern.substr(1), text.substr(1), is_path);
}

}  // namespace

bool NaivePathMatches(absl::string_view pattern, absl::string_view path, const Anchors& anchors) {
  std::string start;
  if (absl::ConsumePrefix(&pattern, "${workspace}")) {
    start = anchors.workspace;
  } else if (absl::ConsumePrefix(&pattern, "~")) {
    start = anchors.home;
  } else if (!absl::StrContains(pattern, '/')) {
    start = "/**/";
  } else if (pattern[0] != '/') {
    start = "/";
  }
  return Matches(absl::StrCat(start, pattern), path, true);
}

bool NaiveTextMatches(absl::string_view pattern, absl::string_view text) {
  return Matches(pattern, text, false);
}

std::string RandomNames::Word() {
  constexpr std::array kPieces = {"a", "a", "a", "b", "b", "b", ".x", "é", "0123456", "a b"};
  std::string word = kPieces.at(Below(kPieces.size()));
  while (Below(4) == 0) word += kPieces.at(Below(kPieces.size()));
  // Past the longest hashed prefix or suffix.
  return Below(60) == 0 ? word + std::string(70, 'a') : word;
}

std::string RandomNames::Glob() {
  constexpr std::array kWildcards = {"*", "*", "*", "?", "[ab]", "[!a]", "\\a"};
  const auto wildcard = [&] { return kWildcards.at(Below(kWildcards.size())); };
  switch (Below(8)) {
    case 0:
      return wildcard();
    case 1:
      return Word() + wildcard();
    case 2:
      return wildcard() + Word();
    case 3:
      return absl::StrCat(Below(2) == 0 ? "*" : "", Word(), Below(3) == 0 ? "**" : wildcard(),
                          Word());
    default:
      return Word();
  }
}

std::string RandomNames::Components(size_t most) {
  std::string path;
  for (size_t count = 1 + Below(most); count > 0; --count) absl::StrAppend(&path, "/", Word());
  return path;
}

std::string RandomNames::PathPattern() {
  constexpr std::array kStarts = {"", "**", "**", "${workspace}", "${workspace}", "~"};
  if (Below(6) == 0) return Glob();
  std::string pattern = kStarts.at(Below(kStarts.size()));
  for (size_t count = 1 + Below(3); count > 0; --count)
    absl::StrAppend(&pattern, "/", Below(4) == 0 ? "**" : Glob());
  return pattern;
}

}  // namespace picket
