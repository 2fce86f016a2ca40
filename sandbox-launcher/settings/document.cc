#include "sandbox-launcher/settings/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace picket {
namespace {

constexpr int kMaxDocumentDepth = 64;

std::string PrintToml(const toml::node& node) {
  std::ostringstream text;
  text << toml::toml_formatter(node);
  return text.str();
}

Json JsonOfToml(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) object[std::string(key.str())] = JsonOfToml(value);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& item : *array) list.push_back(JsonOfToml(item));
    return list;
  }
  if (node.is_string()) return node.value_or(std::string());
  if (node.is_integer()) return node.value_or(int64_t{0});
  if (node.is_floating_point()) return node.value_or(0.0);
  if (node.is_boolean()) return node.value_or(false);
  // JSON has no dates or times, so one travels as the bytes of its text.
  const std::string text = PrintToml(node);
  return Json::binary({text.begin(), text.end()});
}

void AppendAsToml(const Json& value, toml::array& list) {
  if (value.is_object()) {
    toml::table table;
    for (const auto& [key, item] : value.items()) {
      toml::array one;
      AppendAsToml(item, one);
      table.insert(key, std::move(one.front()));
    }
    list.push_back(std::move(table));
  } else if (value.is_array()) {
    toml::array items;
    for (const Json& item : value) AppendAsToml(item, items);
    list.push_back(std::move(items));
  } else if (value.is_binary()) {
    const std::string time(value.get_binary().begin(), value.get_binary().end());
    list.push_back(toml::parse("time = " + time).at("time"));
  } else if (value.is_string()) {
    list.push_back(value.get<std::string>());
  } else if (value.is_boolean()) {
    list.push_back(value.get<bool>());
  } else if (value.is_number_float()) {
    list.push_back(value.get<double>());
  } else {
    list.push_back(value.get<int64_t>());
  }
}

absl::StatusOr<Json> ParseToml(absl::string_view text) {
  // The library limits nested brackets, but recurses once for each part of a dotted key.
  constexpr int kMostDotsInLine = 1000;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (std::ranges::count(line, '.') > kMostDotsInLine)
      return Error("a line has more than ", kMostDotsInLine, " dots");
  }
  try {
    const toml::table table = toml::parse(std::string_view(text.data(), text.size()));
    return JsonOfToml(table);
  } catch (const toml::parse_error& error) {
    return Error("line ", error.source().begin.line, " is not valid TOML");
  }
}

absl::StatusOr<Json> ParseJsonObject(absl::string_view text) {
  bool too_deep = false;
  const auto check_depth = [&too_deep](int depth, Json::parse_event_t, Json&) {
    too_deep |= depth > kMaxDocumentDepth;
    return !too_deep;
  };
  Json document = Json::parse(text.begin(), text.end(), check_depth, false, true);
  if (too_deep) return Error("it nests deeper than ", kMaxDocumentDepth, " levels");
  if (!document.is_object()) return Error("it is not a valid JSON object");
  return document;
}

// A tool that saves a file may change the order of its keys.
bool IsSameValue(const Json& one, const Json& other) {
  return nlohmann::json(one) == nlohmann::json(other);
}

bool HasItem(const Json& list, const Json& item) {
  return std::any_of(list.begin(), list.end(),
                     [&item](const Json& each) { return IsSameValue(each, item); });
}

void ApplyChangesToKeys(const Json& before, const Json& after, Json& own) {
  for (const auto& [key, value] : after.items()) {
    const Json& earlier = FieldOf(before, key.c_str());
    if (!before.contains(key) || !IsSameValue(earlier, value))
      ApplyChanges(earlier, value, own[key]);
  }
  if (!before.is_object()) return;
  for (const auto& [key, value] : before.items()) {
    if (after.contains(key) || !own.contains(key)) continue;
    // What the tool has added below that key stays.
    const bool is_same_kind = value.is_structured() && own[key].type() == value.type();
    if (is_same_kind) ApplyChanges(value, Json(value.type()), own[key]);
    if (!is_same_kind || own[key].empty()) own.erase(key);
  }
}

}  // namespace

bool IsDocumentName(absl::string_view path) {
  return absl::EndsWith(path, ".json") || absl::EndsWith(path, ".toml");
}

absl::StatusOr<Json> ParseDocument(absl::string_view path, absl::string_view text) {
  text = absl::StripPrefix(text, "\xef\xbb\xbf");
  if (absl::StripAsciiWhitespace(text).empty()) return Json::object();
  return absl::EndsWith(path, ".toml") ? ParseToml(text) : ParseJsonObject(text);
}

std::string PrintDocument(absl::string_view path, const Json& document) {
  if (!absl::EndsWith(path, ".toml"))
    return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  toml::array one;
  AppendAsToml(document, one);
  return PrintToml(one.front()) + "\n";
}

void ApplyChanges(const Json& before, const Json& after, Json& own) {
  if (after.is_object() && own.is_object()) return ApplyChangesToKeys(before, after, own);
  Json changed = after;
  if (after.is_array() && own.is_array()) {
    for (const Json& item : own) {
      if (!HasItem(after, item) && !(before.is_array() && HasItem(before, item)))
        changed.push_back(item);
    }
  }
  own = std::move(changed);
}

void AddDefaults(const Json& defaults, Json& document) {
  Json merged = defaults;
  ApplyChanges(Json(), document, merged);
  document = std::move(merged);
}

}  // namespace picket
