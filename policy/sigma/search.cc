#include "policy/sigma/search.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"
#include "policy/compile/pattern.h"
#include "policy/parse/rule.h"
#include "policy/sigma/condition.h"

namespace picket {

namespace {

using Modifiers = std::vector<std::string>;

// Matches only the empty text, which a policy cannot spell.
constexpr const char* kEmptyGlob = "{,}";

bool HasModifier(const Modifiers& modifiers, const char* name) {
  return std::ranges::count(modifiers, name) > 0;
}

// In Sigma a backslash escapes only a wildcard or another backslash.
std::string GlobOfSigma(absl::string_view value, bool any_dash) {
  std::string glob;
  for (size_t i = 0; i < value.size(); ++i) {
    const bool escapes =
        value[i] == '\\' && i + 1 < value.size() && absl::StrContains("*?\\", value[i + 1]);
    const auto is_word = [value](size_t at) {
      return at < value.size() && (absl::ascii_isalnum(value[at]) || value[at] == '_');
    };
    if (any_dash && absl::StrContains("-/", value[i]) && !is_word(i - 1) && is_word(i + 1)) {
      glob += "{-,/,\u2013,\u2014,\u2015}";
    } else {
      glob += !escapes && absl::StrContains("*?", value[i])
                  ? std::string(1, value[i])
                  : EscapeGlob(value.substr(escapes ? ++i : i, 1));
    }
  }
  return glob;
}

// With `base64offset`, the part of each alignment's encoding that its neighbours do not change.
std::vector<std::string> Encodings(const std::string& value, const Modifiers& modifiers) {
  if (HasModifier(modifiers, "base64")) return {absl::Base64Escape(value)};
  if (!HasModifier(modifiers, "base64offset")) return {value};
  std::vector<std::string> encodings;
  for (size_t shift = 0; shift < 3; ++shift) {
    const size_t first = (shift * 4 + 2) / 3;
    encodings.push_back(absl::Base64Escape(std::string(shift, ' ') + value)
                            .substr(0, (shift + value.size()) * 4 / 3)
                            .substr(first));
  }
  return encodings;
}

Json TextCondition(const std::string& field, const Yaml& value, const Modifiers& modifiers) {
  const auto has = [&modifiers](const char* name) { return HasModifier(modifiers, name); };

  if (has("re")) {
    const std::string flags =
        absl::StrCat(has("i") ? "i" : "", has("m") ? "m" : "", has("s") ? "s" : "");
    return {{"regex", {{field, absl::StrCat("(?", flags, ":", value.text, ")")}}}};
  }
  Json globs = Json::array();
  for (const std::string& text : Encodings(value.is_null() ? "" : value.text, modifiers)) {
    const std::string glob = absl::StrCat(has("contains") || has("endswith") ? "*" : "",
                                          GlobOfSigma(text, has("windash")),
                                          has("contains") || has("startswith") ? "*" : "");
    globs.push_back(glob.empty() ? kEmptyGlob : glob);
  }
  return has("cased") ? Json{{"cased", {{field, globs}}}} : Json{{field, globs}};
}

// A field that is present may be empty. Picket has an empty text for a host or a parent that is
// not.
absl::StatusOr<Json> PresenceCondition(const std::string& field, const Yaml& value) {
  ASSIGN_OR_RETURN(const bool exists, value.Flag("value of exists"));
  const Json present = {{field, field == "hostname" || field.starts_with("parent_") ? "?*" : "*"}};
  return exists ? present : Json{{"not", present}};
}

// Of an auditd record, what is no text of the event's. Returns null for any other field.
absl::StatusOr<Json> AuditdCondition(const std::string& field, const Yaml& value,
                                     Modifiers modifiers) {
  // The rule's kind stands for these.
  if (field == "type" || absl::EqualsIgnoreCase(field, "syscall")) return Json{{"executable", "*"}};
  if (field.empty()) {
    modifiers.emplace_back("contains");
    return TextCondition("command_line", value, modifiers);
  }
  if (field == "comm" && modifiers.empty())
    return Json{{"executable", Json::array({"*/" + GlobOfSigma(value.text, false)})}};
  if (field != "nametype") return Json();
  if (value.text != "CREATE" && value.text != "DELETE")
    return Error("Picket records no nametype ", Quoted(value.text));
  return Json{{"access", Json::array({absl::AsciiStrToLower(value.text)})}};
}

absl::StatusOr<Json> ValueCondition(const std::string& field, const Yaml& value,
                                    const Modifiers& modifiers, pk_kind kind) {
  static const std::map<std::string, std::string> kTexts = {
      {"Image", "executable"},
      {"ParentImage", "parent_executable"},
      {"CommandLine", "command_line"},
      {"ParentCommandLine", "parent_command_line"},
      {"CurrentDirectory", "cwd"},
      {"User", "user"},
      {"TargetFilename", "full_path"},
      {"DestinationHostname", "hostname"},
      {"DestinationIp", "ip"},
      // These are auditd's.
      {"name", "full_path"},
      {"exe", "executable"},
      {"euid", "uid"},
      {"cwd", "cwd"},
      {"a0", "arg0"},
      {"a1", "arg1"},
      {"a2", "arg2"},
      {"a3", "arg3"},
      {"a4", "arg4"},
      {"a5", "arg5"},
      {"a6", "arg6"},
      {"a7", "arg7"},
      {"a8", "arg8"},
      {"a9", "arg9"}};
  if (value.is_list() || value.is_map()) return Error("a value of ", field, " is not plain");
  const auto text = kTexts.find(field);
  if (HasModifier(modifiers, "exists")) {
    const bool is_of_peer =
        field == "DestinationPort" || field == "Protocol" || field == "Initiated";
    const std::string ours = text != kTexts.end() ? text->second : (is_of_peer ? "ip" : "");
    if (std::ranges::count(TextFieldNamesOf(kind), ours) > 0) return PresenceCondition(ours, value);
  }
  if (kind == PK_CONNECT && field == "DestinationIp" && HasModifier(modifiers, "cidr"))
    return Json{{"cidr", Json::array({value.text})}};
  if (kind == PK_CONNECT && modifiers.empty()) {
    if (field == "DestinationPort") return Json{{"port", Json::array({value.text})}};
    if (field == "Protocol")
      return Json{{"protocol", Json::array({absl::AsciiStrToLower(value.text)})}};
    if (field == "Initiated")
      return Json{
          {"direction", Json::array({value.Flag("").value_or(true) ? "outbound" : "inbound"})}};
  }
  if (text == kTexts.end() || std::ranges::count(TextFieldNamesOf(kind), text->second) == 0 ||
      HasModifier(modifiers, "cidr"))
    return Error("Picket records no field ", Quoted(field),
                 modifiers.empty() ? "" : " that takes those modifiers");
  return TextCondition(text->second, value, modifiers);
}

absl::StatusOr<Json> FieldCondition(const std::string& key, const Yaml& values,
                                    const LogSource& source) {
  Modifiers modifiers = absl::StrSplit(key, '|');
  const std::string field = modifiers[0];
  modifiers.erase(modifiers.begin());
  for (const std::string& modifier : modifiers) {
    if (!std::set<std::string>{"all", "base64", "base64offset", "cased", "cidr", "contains",
                               "endswith", "exists", "i", "m", "re", "s", "startswith", "windash"}
             .contains(modifier))
      return Error("the modifier ", Quoted(modifier), " is not supported");
  }
  const bool each = HasModifier(modifiers, "all");
  std::vector<Json> parts;
  for (const Yaml* value : values.AsList().empty() ? std::vector{&values} : values.AsList()) {
    Json part;
    if (source.is_auditd && (!field.empty() || source.kind == PK_EXEC)) {
      ASSIGN_OR_RETURN(part, AuditdCondition(field, *value, modifiers));
    }
    if (part.is_null()) {
      ASSIGN_OR_RETURN(part, ValueCondition(field, *value, modifiers, source.kind));
    }
    // Values of one field share a list.
    if (!each && !parts.empty() && part.front().is_array()) {
      parts[0].front().insert(parts[0].front().end(), part.front().begin(), part.front().end());
    } else {
      parts.push_back(std::move(part));
    }
  }
  return JoinedBy(each ? "all" : "any", parts);
}

}  // namespace

absl::StatusOr<Json> TranslateSearch(const Yaml& search, const LogSource& source) {
  // The text of an EXECVE record is the arguments.
  if (source.is_auditd && source.kind == PK_EXEC && !search.AsList().empty() &&
      std::ranges::all_of(search.AsList(), &Yaml::is_text))
    return FieldCondition("", search, source);
  std::vector<Json> choices;
  for (const Yaml* choice : search.AsList()) {
    if (choice->entries.empty()) return Error("keywords without a field are not supported");
    std::vector<Json> fields;
    for (const auto& [key, values] : choice->entries) {
      ASSIGN_OR_RETURN(fields.emplace_back(), FieldCondition(key->text, *values, source));
    }
    choices.push_back(JoinedBy("all", fields));
  }
  if (choices.empty()) return Error("a search is empty");
  return JoinedBy("any", choices);
}

}  // namespace picket
