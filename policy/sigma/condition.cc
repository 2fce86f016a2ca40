#include "policy/sigma/condition.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fnmatch.h>

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/text.h"

namespace picket {

namespace {

// `or` binds least, then `and`, then `not`, then `1 of` and `all of`.
class ConditionParser {
 public:
  ConditionParser(const std::string& condition, const std::map<std::string, Json>& searches)
      : words_(absl::StrSplit(absl::StrReplaceAll(condition, {{"(", " ( "}, {")", " ) "}}),
                              absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())),
        searches_(searches) {}

  absl::StatusOr<Json> Parse() {
    ASSIGN_OR_RETURN(Json whole, Chain("or", 0));
    if (words_.empty()) return whole;
    return words_[0] == "|" ? Error("aggregations are not supported")
                            : Error("its condition has a stray ", Quoted(words_[0]));
  }

 private:
  bool Take(absl::string_view word) {
    if (words_.empty() || !absl::EqualsIgnoreCase(words_[0], word)) return false;
    words_.pop_front();
    return true;
  }

  absl::StatusOr<Json> Chain(absl::string_view joiner, int depth) {
    std::vector<Json> parts;
    do {
      ASSIGN_OR_RETURN(parts.emplace_back(), joiner == "or" ? Chain("and", depth) : Operand(depth));
    } while (Take(joiner));
    return JoinedBy(joiner == "or" ? "any" : "all", parts);
  }

  absl::StatusOr<Json> Operand(int depth) {
    constexpr int kDeepestCondition = 8;
    if (depth > kDeepestCondition)
      return Error("its condition nests more than ", kDeepestCondition, " deep");
    if (Take("not")) {
      ASSIGN_OR_RETURN(Json negated, Operand(depth + 1));
      return Json{{"not", std::move(negated)}};
    }
    if (Take("(")) {
      ASSIGN_OR_RETURN(Json inner, Chain("or", depth + 1));
      if (!Take(")")) return Error("its condition lacks a )");
      return inner;
    }
    const bool quantified = words_.size() > 2 && absl::EqualsIgnoreCase(words_[1], "of");
    const bool each = quantified && Take("all");
    if (quantified && !((each || Take("1") || Take("any")) && Take("of")))
      return Error("only `1 of` and `all of` are supported");
    if (words_.empty()) return Error("its condition ends early");
    const std::string pattern = words_[0];
    words_.pop_front();
    std::vector<Json> named;
    for (const auto& [name, search] : searches_) {
      if (!quantified ? name == pattern
                      : (pattern == "them" ? name[0] != '_'
                                           : fnmatch(pattern.c_str(), name.c_str(), 0) == 0))
        named.push_back(search);
    }
    if (named.empty())
      return Error("its condition names ", Quoted(pattern), ", which is no search");
    return JoinedBy(each ? "all" : "any", named);
  }

  std::deque<std::string> words_;
  const std::map<std::string, Json>& searches_;
};

}  // namespace

Json JoinedBy(const char* how, const std::vector<Json>& parts) {
  Json flat = Json::array();
  for (const Json& part : parts) {
    if (part.size() == 1 && part.contains(how)) {
      flat.insert(flat.end(), part[how].begin(), part[how].end());
    } else {
      flat.push_back(part);
    }
  }
  return flat.size() == 1 ? flat[0] : Json{{how, flat}};
}

absl::StatusOr<Json> TranslateCondition(const std::string& condition,
                                        const std::map<std::string, Json>& searches) {
  constexpr size_t kLongestCondition = 2048;
  if (condition.size() > kLongestCondition)
    return Error("its condition is longer than ", kLongestCondition, " bytes");
  return ConditionParser(condition, searches).Parse();
}

}  // namespace picket
