#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "policy/parse/built_in.h"

namespace picket {

int ProfilesCommand(const Invocation& invocation) {
  std::vector<std::string> wanted;
  bool json = false;
  const absl::Status parsed =
      Options("profiles", "List the built-in policies, which --policy and extends take by name.")
          .Flag("--json", json, "One JSON object a line")
          .Arguments("NAME", wanted, "Print these instead", false)
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  std::vector<absl::string_view> names;
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, text] : BuiltInPolicies()) {
    names.push_back(name);
    // Each begins with a comment, whose first sentence says what it is for.
    const std::string summary = absl::StrReplaceAll(
        text.substr(2, std::min(text.find(". "), text.find(".\n")) - 2), {{"\n# ", " "}});
    rows.push_back({std::string(name), summary});
    if (json && wanted.empty())
      Print(ToLine({{"name", rows.back()[0]}, {"summary", summary}}) + "\n");
  }
  if (!json && wanted.empty()) Print(Table(rows));
  for (const std::string& typed : wanted) {
    const std::string name = absl::StrCat("picket:", absl::StripPrefix(typed, "picket:"));
    const size_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size())
      return Fail(Error("no built-in policy is named ", Quoted(name), Suggest(name, names)),
                  kExitMisuse);
    const std::string text(BuiltInPolicies()[index].text);
    Print(json ? ToLine({{"name", name}, {"summary", rows[index][1]}, {"text", text}}) + "\n"
               : text);
  }
  return 0;
}

}  // namespace picket
