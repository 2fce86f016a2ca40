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

// Gathers the types of record that the searches name, and their syscalls other than execs.
void FindAuditdTypes(const Yaml& node, std::set<std::string>& types) {
  for (const Yaml::Ptr& item : node.items) FindAuditdTypes(*item, types);
  for (const auto& [key, value] : node.entries) {
    FindAuditdTypes(*value, types);
    const std::string field = absl::AsciiStrToLower(key->text.substr(0, key->text.find('|')));
    if (field.size() == 2 && field[0] == 'a' && absl::ascii_isdigit(field[1]))
      types.insert("EXECVE");
    for (const Yaml* item : value->AsList()) {
      if (field == "type") types.insert(absl::AsciiStrToUpper(item->text));
      if (field == "syscall" && !item->text.starts_with("execve"))
        types.insert("the syscall " + item->text);
    }
  }
}

absl::StatusOr<LogSource> LogSourceOf(const Yaml& root, const Yaml& detection) {
  if (SigmaText(root.Find("logsource"), "service") == "auditd") {
    std::set<std::string> types;
    FindAuditdTypes(detection, types);
    const std::string all = absl::StrJoin(types, ", ");
    if (all == "EXECVE" || all == "SYSCALL" || all == "PATH")
      return LogSource{all == "PATH" ? PK_FILE : PK_EXEC, true};
    return Error("an auditd rule must speak of execs alone or of paths alone, not of ",
                 all.empty() ? "a key" : Printable(all));
  }
  constexpr Names<3> kCategories = {"process_creation", "file_event", "network_connection"};
  const auto* category =
      std::ranges::find(kCategories, SigmaText(root.Find("logsource"), "category"));
  if (category == kCategories.end())
    return Error(
        "its log source is not process_creation, file_event, network_connection or auditd");
  return LogSource{static_cast<pk_kind>(category - kCategories.begin())};
}

absl::StatusOr<Json> TranslateDetection(const Yaml& detection, const LogSource& source) {
  std::map<std::string, Json> searches;
  for (const auto& [name, search] : detection.entries) {
    if (name->text == "condition") continue;
    ASSIGN_OR_RETURN(searches[name->text], TranslateSearch(*search, source));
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

  if (!product.empty() && !absl::EqualsIgnoreCase(product, "linux"))
    return Error("it is for ", Quoted(product), ", not linux");
  ASSIGN_OR_RETURN(const LogSource source, LogSourceOf(*root, *detection));
  const pk_kind kind = source.kind;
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
  if (kind == PK_FILE && source.is_auditd) rule["match"]["exists"] = true;
  if (kind == PK_FILE && !source.is_auditd)
    rule["match"]["access"] = Json::array({"create", "write"});
  if (kind == PK_CONNECT) rule["match"]["protocol"] = Json::array({"tcp", "udp"});
  ASSIGN_OR_RETURN(rule["when"], TranslateDetection(*detection, source));
  RETURN_IF_ERROR(TryRule(rule));
  taken.insert(TextOf(rule, "id"));
  return rule;
}

size_t SigmaLevelOf(const Json& rule) {
  if (std::ranges::count(TextsOf(rule, "tags"), "sigma.level.informational") > 0) return 0;
  const std::string severity =
      rule.contains("severity") ? TextOf(rule, "severity") : Rule().severity;
  return std::ranges::find(kSigmaLevelNames, severity) - kSigmaLevelNames.begin();
}

}  // namespace picket
