#include "policy/sigma/import.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "policy/evaluate/user_rules.h"
#include "policy/parse/rule.h"
#include "policy/parse/yaml_writer.h"
#include "policy/sigma/condition.h"
#include "policy/sigma/search.h"

namespace picket {

namespace {

std::string SigmaText(const Yaml* map, const char* key) {
  const Yaml* value = map != nullptr ? map->Find(key) : nullptr;
  std::vector<std::string> texts;
  for (const Yaml* item : value != nullptr ? value->AsList() : std::vector<const Yaml*>())
    texts.push_back(item->text);
  std::string text = absl::StrJoin(texts, ", ");
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

absl::StatusOr<Json> TranslateDetection(const Yaml& detection, pk_kind kind) {
  std::map<std::string, Json> searches;
  for (const auto& [name, search] : detection.entries) {
    if (name->text == "condition") continue;
    ASSIGN_OR_RETURN(searches[name->text], TranslateSearch(*search, kind));
  }
  std::vector<Json> conditions;
  for (const Yaml* condition : detection.Find("condition")->AsList()) {
    ASSIGN_OR_RETURN(conditions.emplace_back(), TranslateCondition(condition->text, searches));
  }
  return JoinedBy("any", conditions);
}

std::string IdForSigma(const std::string& file, const std::set<std::string>& taken) {
  std::string stem = "sigma-" + NameOf(file.substr(0, file.rfind('.'))).substr(0, 100);
  std::ranges::replace_if(stem, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; }, '-');
  std::string id = stem;
  for (int number = 2; taken.contains(id); ++number) id = absl::StrCat(stem, "-", number);
  return id;
}

absl::Status TryRule(const Json& rule) {
  ASSIGN_OR_RETURN(const Yaml::Ptr policy,
                   ParseYaml(ToYaml({{"rules", Json::array({rule})}}), "its translation"));
  Lists none;
  size_t budget = kMaxValues;
  ValueReader values(none, budget);
  ASSIGN_OR_RETURN(const Rule parsed,
                   ParseRule(*policy->Find("rules")->items[0], Mode::kEnforce, values));
  return UserRules::Create({parsed}, {}).status();
}

}  // namespace

absl::StatusOr<Json> ImportSigmaRule(const std::string& file, std::set<std::string>& taken) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kMaxYamlBytes));
  ASSIGN_OR_RETURN(const Yaml::Ptr root, ParseYaml(text, NameOf(file)));
  const Yaml* detection = root->Find("detection");
  if (detection == nullptr || SigmaText(detection, "condition").empty())
    return Error("it is no Sigma rule with a detection and its condition");
  const std::string product = SigmaText(root->Find("logsource"), "product");
  const std::string category = SigmaText(root->Find("logsource"), "category");
  if (!product.empty() && !absl::EqualsIgnoreCase(product, "linux"))
    return Error("it is for ", Quoted(product), ", not linux");
  constexpr Names<3> kCategories = {"process_creation", "file_event", "network_connection"};
  const auto kind =
      static_cast<pk_kind>(std::ranges::find(kCategories, category) - kCategories.begin());
  if (kind == kCategories.size())
    return Error("its log source is not process_creation, file_event or network_connection");
  const std::string level = absl::AsciiStrToLower(SigmaText(root.get(), "level"));
  Json rule = {{"id", IdForSigma(file, taken)}};
  for (const auto& [ours, theirs] :
       {std::pair("title", "title"), {"author", "author"}, {"reason", "title"}}) {
    if (const std::string value = SigmaText(root.get(), theirs); !value.empty()) rule[ours] = value;
  }
  if (!level.empty()) rule["severity"] = level == "informational" ? "low" : level;
  if (const std::string tags = SigmaText(root.get(), "tags"); !tags.empty())
    rule["tags"] = std::vector<std::string>(absl::StrSplit(tags, ", "));
  if (level == "informational") rule["tags"].push_back("sigma.level.informational");
  if (const std::string id = SigmaText(root.get(), "id"); !id.empty())
    rule["tags"].push_back("sigma.id." + id);
  rule.update({{"on", NameIn(kKindNames, kind)}, {"action", "alert"}, {"ignore_case", true}});
  if (kind == PK_FILE) rule["match"]["access"] = Json::array({"create", "write"});
  if (kind == PK_CONNECT) rule["match"]["protocol"] = Json::array({"tcp", "udp"});
  ASSIGN_OR_RETURN(rule["when"], TranslateDetection(*detection, kind));
  RETURN_IF_ERROR(TryRule(rule));
  taken.insert(TextOf(rule, "id"));
  return rule;
}

}  // namespace picket
