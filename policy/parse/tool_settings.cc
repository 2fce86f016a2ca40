#include "policy/parse/tool_settings.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "base/text.h"
#include "policy/parse/keys.h"

namespace picket {

absl::StatusOr<SettingsPath> SettingsPath::Parse(absl::string_view text) {
  static const RE2 kForm(R"((~|/etc|\$\{parents\}|\$\{(\w+):-~((?:/[^/}$]+)*)\})((?:/[^/$]+)+)/?)");
  static const RE2 kDots(R"([/{,]\.\.?([/,}]|$))");
  const std::string whole(text);
  SettingsPath path;
  std::string start;
  if (!RE2::FullMatch(whole, kForm, &start, &path.variable, &path.folder, &path.pattern) ||
      RE2::PartialMatch(whole, kDots))
    return Error(Quoted(text),
                 " is not a path of settings; write one below ~, /etc, ${parents} or "
                 "${VARIABLE:-~/FOLDER}, without . or ..");
  if (start == "/etc") path.start = Start::kEtc;
  if (start == "${parents}") path.start = Start::kParents;
  return path;
}

absl::Status ParseToolSettings(const Yaml& node, Policy& policy) {
  for (const Yaml* entry : node.AsList()) {
    const Yaml* path = entry;
    SettingsRequest request;
    if (entry->is_map()) {
      RETURN_IF_ERROR(entry->ExpectKeys("an entry of settings", kSettingsKeys));
      path = entry->Find("path");
      if (path == nullptr) return entry->where.Error("an entry of settings needs a path");
      const Yaml* without = entry->Find("without");
      for (const Yaml* key : without != nullptr ? without->AsList() : std::vector<const Yaml*>()) {
        ASSIGN_OR_RETURN(request.without.emplace_back(), key->Text("a key in without"));
        if (absl::StartsWith(key->text, "!") && absl::StrContains(key->text, '.'))
          return key->where.Error("only a key at the top of a file can be kept by !");
      }
    }
    ASSIGN_OR_RETURN(request.path, path->Text("the path of settings"));
    request.where = path->where;
    RETURN_IF_ERROR(request.where.Place(SettingsPath::Parse(request.path)).status());
    policy.settings.push_back(std::move(request));
  }
  return absl::OkStatus();
}

}  // namespace picket
