#include "policy/parse/values.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/text.h"

namespace picket {

bool IsIdentifier(absl::string_view text) {
  return !text.empty() && text.size() <= 128 && absl::ascii_isalnum(text[0]) &&
         std::all_of(text.begin(), text.end(),
                     [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("_-.", c); });
}

absl::StatusOr<std::string> ReadIdentifier(const Yaml& node, absl::string_view what) {
  ASSIGN_OR_RETURN(std::string text, node.Text(what));
  if (IsIdentifier(text)) return text;
  return node.where.Error(
      what, " ", Quoted(text),
      " must be up to 128 letters, digits, _, - and ., and start with a letter or digit");
}

absl::Status ValueReader::DefineLists(const Yaml& node) {
  if (!node.is_map() && !node.is_null())
    return node.where.Error("lists must be a map of names to lists");
  for (const auto& [key, value] : node.entries) {
    ASSIGN_OR_RETURN(const std::string name, ReadIdentifier(*key, "a list's name"));
    AnyOf items;
    RETURN_IF_ERROR(Collect(*value, "a list's item", items));
    lists_[name] = std::move(items);
  }
  return absl::OkStatus();
}

absl::Status ValueReader::Collect(const Yaml& node, absl::string_view what, AnyOf& values) {
  if (node.is_list()) {
    for (const Yaml::Ptr& item : node.items) RETURN_IF_ERROR(Collect(*item, what, values));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(std::string text, node.Text(what));
  const size_t before = values.size();
  if (text.size() > 1 && text[0] == '$' && absl::ascii_isalnum(text[1])) {
    const auto list = lists_.find(text.substr(1));
    if (list == lists_.end()) {
      std::vector<absl::string_view> names;
      for (const auto& [name, items] : lists_) names.push_back(name);
      std::sort(names.begin(), names.end());
      return node.where.Error("unknown list ", Quoted(text),
                              " (a dollar sign is \\$, the home folder ~)",
                              Suggest(text.substr(1), names));
    }
    values.insert(values.end(), list->second.begin(), list->second.end());
  } else {
    values.push_back({std::move(text), node.where});
  }
  for (size_t i = before; i < values.size(); ++i) {
    const size_t cost = 1 + values[i].text.size() / 128;
    if (budget_ < cost)
      return node.where.Error("with its lists expanded, the policy is past the limit of ",
                              kMaxValues, " values");
    budget_ -= cost;
  }
  return absl::OkStatus();
}

absl::StatusOr<AnyOf> ValueReader::ReadAnyOf(const Yaml& node, absl::string_view what) {
  AnyOf values;
  RETURN_IF_ERROR(Collect(node, what, values));
  if (values.empty()) return node.where.Error(what, " is an empty list, which nothing can match");
  return values;
}

absl::StatusOr<std::vector<AnyOf>> ValueReader::ReadAllOf(const Yaml& node,
                                                          absl::string_view what) {
  std::vector<AnyOf> all;
  if (!node.is_map()) {
    ASSIGN_OR_RETURN(all.emplace_back(), ReadAnyOf(node, what));
    return all;
  }
  RETURN_IF_ERROR(node.ExpectKeys(what, {"all"}));
  const Yaml* each = node.Find("all");
  if (each != nullptr && each->is_text()) {
    ASSIGN_OR_RETURN(const AnyOf items, ReadAnyOf(*each, what));
    for (const Value& item : items) all.push_back({item});
  } else if (each != nullptr) {
    for (const Yaml* item : each->AsList()) {
      ASSIGN_OR_RETURN(all.emplace_back(), ReadAnyOf(*item, what));
    }
  }
  if (all.empty()) return node.where.Error(what, " needs at least one value under \"all\"");
  return all;
}

}  // namespace picket
