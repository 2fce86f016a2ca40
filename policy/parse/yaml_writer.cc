#include "policy/parse/yaml_writer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "policy/compile/pattern.h"

namespace picket {

namespace {

constexpr size_t kYamlWidth = 100;

std::string FlowYaml(const Json& value) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    const bool plain = !text.empty() && (absl::ascii_isalpha(text[0]) || text[0] == '/') &&
                       absl::AsciiStrToLower(text) != "null" &&
                       std::ranges::all_of(text, [](char c) {
                         return absl::ascii_isalnum(c) || absl::StrContains("_-./", c);
                       });
    if (plain) return text;
  }
  // A JSON string is a YAML one too, unless it has characters that must be escaped there.
  if (!value.is_structured()) {
    const std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
    return Printable(text) == text ? text
                                   : value.dump(-1, ' ', true, Json::error_handler_t::replace);
  }
  std::vector<std::string> parts;
  for (const auto& [key, item] : value.items())
    parts.push_back((value.is_object() ? FlowYaml(key) + ": " : "") + FlowYaml(item));
  return absl::StrCat(value.is_object() ? "{" : "[", absl::StrJoin(parts, ", "),
                      value.is_object() ? "}" : "]");
}

// The first line's indent has been written.
std::string BlockYaml(const Json& value, size_t indent) {
  std::string text;
  for (const auto& [key, item] : value.items()) {
    const std::string head = absl::StrCat(std::string(text.empty() ? 0 : indent, ' '),
                                          value.is_object() ? FlowYaml(key) + ":" : "-");
    const std::string flow = FlowYaml(item);
    if (!item.is_structured() || item.empty() || indent + head.size() + flow.size() < kYamlWidth) {
      absl::StrAppend(&text, head, " ", flow, "\n");
    } else {
      absl::StrAppend(&text, head, value.is_object() ? "\n" + std::string(indent + 2, ' ') : " ",
                      BlockYaml(item, indent + 2));
    }
  }
  return text;
}

}  // namespace

std::string ToYaml(const Json& value) { return BlockYaml(value, 0); }

std::string PatternForText(absl::string_view text) {
  constexpr size_t kLongest = kMaxPatternBytes / 4;
  const bool whole = text.size() <= kLongest && Printable(text) == text;
  std::string pattern;
  for (const char byte : text.substr(0, kLongest)) {
    if (whole || absl::ascii_isprint(byte)) {
      pattern += EscapeGlob({&byte, 1});
    } else if (!absl::EndsWith(pattern, "*")) {
      pattern += '*';
    }
  }
  return text.size() > kLongest ? pattern + "*" : pattern;
}

std::string PatternForPath(const std::string& path, const Anchors& anchors) {
  for (const auto& [anchor, name] :
       {std::pair(anchors.workspace, "${workspace}"), {anchors.home, "~"}}) {
    if (IsWithin(path, anchor)) return name + PatternForText(path.substr(anchor.size()));
  }
  return PatternForText(path);
}

}  // namespace picket
