#include "policy/parse/load.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/match.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/pod.h"
#include "policy/evaluate/user_rules.h"
#include "policy/parse/built_in.h"
#include "policy/parse/egress.h"
#include "policy/parse/keys.h"
#include "policy/parse/rule.h"
#include "policy/parse/secrets.h"
#include "policy/parse/settings.h"
#include "policy/parse/values.h"
#include "policy/parse/yaml.h"

namespace picket {

namespace {

struct Source {
  std::string name;      // for messages
  std::string identity;  // the same however the file is reached
  std::string text;
  bool built_in = false;
};

absl::StatusOr<Source> ReadSource(const std::string& name) {
  const bool wants_built_in = absl::StartsWith(name, "picket:");
  std::string text;
  if (!wants_built_in) {
    ASSIGN_OR_RETURN(text, ReadFile(name, kMaxYamlBytes));
  }
  const absl::string_view copied = wants_built_in ? "" : NameOfEarlierBuiltIn(text);
  std::vector<absl::string_view> names;
  for (const BuiltInPolicy& policy : BuiltInPolicies()) {
    // A copy of a built-in policy is that policy, not a second set of the same rules.
    if (policy.name == name || policy.name == copied || policy.text == text) {
      return Source{std::string(policy.name), std::string(policy.name), std::string(policy.text),
                    true};
    }
    names.push_back(policy.name);
  }
  if (wants_built_in)
    return Error("no built-in policy is named ", Quoted(name), Suggest(name, names));
  return Source{name, RealPath(name).value_or(name), std::move(text), false};
}

class Loader {
 public:
  explicit Loader(std::optional<Mode> mode) : mode_(mode) {}

  // Returns the lists that the source passes on to files that extend it.
  absl::StatusOr<const Lists*> Load(const std::string& name, const Location* extended_at) {
    const auto placed = [&](const absl::Status& status) {
      return extended_at != nullptr ? extended_at->Error(status.message()) : status;
    };
    const absl::StatusOr<Source> source = ReadSource(name);
    if (!source.ok()) return placed(source.status());
    if (loading_.contains(source->identity))
      return placed(Error("extends goes in a cycle through ", name));
    if (!absl::StartsWith(name, "picket:"))
      policy_.files.push_back(AbsolutePath(name, CurrentFolder()));
    if (const auto known = lists_.find(source->identity); known != lists_.end())
      return &known->second;
    if (lists_.size() >= kMaxPolicyFiles)
      return placed(Error("a policy may have at most ", kMaxPolicyFiles, " files"));
    Lists& lists = lists_[source->identity];
    loading_.insert(source->identity);
    ASSIGN_OR_RETURN(const Yaml::Ptr root, ParseYaml(source->text, source->name));
    if (PolicyResource::Is(*root) && !for_node_) {
      ASSIGN_OR_RETURN(const PolicyResource resource, PolicyResource::Parse(*root));
      RETURN_IF_ERROR(LoadResource(resource));
    } else {
      RETURN_IF_ERROR(Merge(*root, *source, lists));
    }
    loading_.erase(source->identity);
    return &lists;
  }

  absl::Status LoadForNode(const Yaml& setting) {
    for_node_ = true;
    const std::string& file = *setting.where.file;
    if (Lists lists; setting.is_map()) return Merge(setting, {.name = file}, lists);
    if (setting.AsList().empty()) return setting.where.Error("policy needs a file's name");
    for (const Yaml* source : setting.AsList())
      RETURN_IF_ERROR(LoadNamed(*source, "policy", ParentOf(file)).status());
    return absl::OkStatus();
  }

  // Its author must not be able to have any file read.
  absl::Status LoadResource(const PolicyResource& resource) {
    ASSIGN_OR_RETURN(const Yaml root, resource.AsPolicy());
    Lists lists;
    reads_files_ = false;
    RETURN_IF_ERROR(Merge(root, {.name = *root.where.file}, lists));
    reads_files_ = true;
    return resource.Confine(policy_);
  }

  absl::StatusOr<Policy> Finish() && {
    ExpandModelHosts(policy_);
    RETURN_IF_ERROR(MoveExcessToUserSpace(policy_.rules));
    if (for_node_ && policy_.has_egress) policy_.node_egress = policy_.egress;
    return std::move(policy_);
  }

 private:
  absl::StatusOr<const Lists*> LoadNamed(const Yaml& node, absl::string_view what,
                                         const std::string& folder) {
    ASSIGN_OR_RETURN(const std::string name, node.Text(what));
    if (!reads_files_ && !absl::StartsWith(name, "picket:"))
      return node.where.Error(
          "a resource can extend only built-in policies, such as picket:pack/escape");
    return Load(absl::StartsWith(name, "picket:") ? name : AbsolutePath(name, folder), &node.where);
  }

  static absl::Status CheckShape(const Yaml& root) {
    if (root.is_null()) return root.where.Error("the policy is empty; the least is \"version: 1\"");
    // First, since a newer version's keys would otherwise be the complaint.
    if (const Yaml* version = root.Find("version");
        version != nullptr && version->text != "1" && version->text != "1.0") {
      return version->where.Error("unknown version ", Quoted(version->text),
                                  "; this Picket reads version 1");
    }
    return root.ExpectKeys("the policy", kPolicyKeys);
  }

  absl::Status Merge(const Yaml& root, const Source& source, Lists& lists) {
    RETURN_IF_ERROR(CheckShape(root));
    for (const char* key : {"sandbox", "secrets", "select"}) {
      if (const Yaml* given = root.Find(key); given != nullptr && for_node_)
        return given->where.Error("the node's policy only restricts, so it cannot have ", key);
    }
    for (const char* key : {"sandbox", "limits", "secrets"}) {
      if (const Yaml* given = root.Find(key); given != nullptr && !policy_.launcher_key)
        policy_.launcher_key = {key, given->where};
    }
    policy_.has_egress |= root.Find("egress") != nullptr;
    const Yaml* select = root.Find("select");
    if (select != nullptr) RETURN_IF_ERROR(Load("picket:pod", nullptr).status());
    static const Yaml kAbsent;
    const auto section = [&root](absl::string_view key) -> const Yaml& {
      const Yaml* value = root.Find(key);
      return value != nullptr ? *value : kAbsent;
    };
    const std::string folder = ParentOf(source.name);
    for (const Yaml* parent : section("extends").AsList()) {
      ASSIGN_OR_RETURN(const Lists* inherited, LoadNamed(*parent, "an entry of extends", folder));
      for (const auto& [list, items] : *inherited) lists[list] = items;
    }
    for (const Yaml* id : section("disable").AsList()) RETURN_IF_ERROR(Disable(*id));
    if (const Yaml* name = root.Find("name")) {
      ASSIGN_OR_RETURN(policy_.name, name->Text("name"));
    }
    RETURN_IF_ERROR(
        ParseSandbox(section("sandbox"), AbsolutePath(folder, CurrentFolder()), policy_));
    RETURN_IF_ERROR(ParseLimits(section("limits"), policy_.limits));
    RETURN_IF_ERROR(ParseTrail(section("trail"), for_node_, policy_));
    size_t mode = 0;
    if (const Yaml* given = root.Find("mode")) {
      ASSIGN_OR_RETURN(mode, given->Choice("mode", kModeNames));
    }
    ValueReader values(lists, value_budget_);
    RETURN_IF_ERROR(values.DefineLists(section("lists")));
    if (select != nullptr) {
      ASSIGN_OR_RETURN(policy_.select, ParseSelector(*select, values));
    }
    RETURN_IF_ERROR(AddExceptions(section("exceptions"), values));
    RETURN_IF_ERROR(ChangeActions(section("actions")));
    RETURN_IF_ERROR(ParseEgress(section("egress"), values, policy_));
    RETURN_IF_ERROR(
        ParseSecrets(section("secrets"), AbsolutePath(folder, CurrentFolder()), values, policy_));
    for (const Yaml* node : section("rules").AsList()) {
      ASSIGN_OR_RETURN(Rule rule,
                       ParseRule(*node, mode_.value_or(static_cast<Mode>(mode)), values));
      rule.built_in = source.built_in;
      rule.of_node = for_node_;
      RETURN_IF_ERROR(Add(std::move(rule)));
    }
    return absl::OkStatus();
  }

  absl::Status Add(Rule rule) {
    const auto [earlier, fresh] = rule_ids_.emplace(rule.id, rule.where);
    if (!fresh) {
      return rule.where.Error("duplicate rule id ", Quoted(rule.id), ", first used at ",
                              earlier->second.ToString(),
                              "; to replace an inherited rule, list it under disable");
    }
    if (policy_.rules.size() >= kMaxRules)
      return rule.where.Error("more than the limit of ", kMaxRules, " rules");
    policy_.rules.push_back(std::move(rule));
    return absl::OkStatus();
  }

  absl::Status AddExceptions(const Yaml& node, ValueReader& values) {
    if (!node.is_map() && !node.is_null())
      return node.where.Error("exceptions must be a map from a rule's id to entries of except");
    for (const auto& [id, clauses] : node.entries) {
      const std::vector<Rule*> rules = RulesNamed(id->text);
      if (rules.empty()) return NoSuchRule(*id);
      for (Rule* rule : rules) {
        RETURN_IF_ERROR(ParseExceptions(*clauses, values, *rule));
        // The rule's examples were written without these exceptions, so those that should hit are
        // dropped.
        std::erase_if(rule->examples, [](const Example& example) { return example.should_hit; });
      }
    }
    return absl::OkStatus();
  }

  absl::Status ChangeActions(const Yaml& node) {
    if (!node.is_map() && !node.is_null())
      return node.where.Error("actions must be a map from a rule's id to its new action");
    for (const auto& [id, name] : node.entries) {
      ASSIGN_OR_RETURN(const size_t action, name->Choice("action", kActionNames));
      const std::vector<Rule*> rules = RulesNamed(id->text);
      if (rules.empty() && !disabled_.contains(id->text)) return NoSuchRule(*id);
      for (Rule* rule : rules) {
        // A profile does not overrule what the user has chosen for a rule.
        if (absl::StartsWith(*id->where.file, "picket:") &&
            (!rule->built_in || chosen_actions_.contains(rule->id)))
          continue;
        // A part that can only alert goes on doing so.
        if (rule->id != id->text && rule->when && action >= PK_DENY) continue;
        chosen_actions_.insert(rule->id);
        rule->action = static_cast<pk_action>(action);
        if (rule->when && !FitsUserSpace(*rule))
          return name->where.Error("rule ", Quoted(rule->id),
                                   " has when, so it can only alert or record");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Disable(const Yaml& node) {
    ASSIGN_OR_RETURN(const std::string id, node.Text("an entry of disable"));
    for (const Rule* rule : RulesNamed(id)) {
      rule_ids_.erase(rule->id);
      disabled_.insert(rule->id);
    }
    std::erase_if(policy_.rules, [this](const Rule& rule) { return !rule_ids_.contains(rule.id); });
    return disabled_.contains(id) ? absl::OkStatus() : NoSuchRule(node);
  }

  // A built-in rule that needs several matches has parts, named ID.PART, which go with it.
  std::vector<Rule*> RulesNamed(const std::string& id) {
    std::vector<Rule*> named;
    for (Rule& rule : policy_.rules) {
      if (rule.id == id || (rule.built_in && rule.id.starts_with(id + "."))) named.push_back(&rule);
    }
    return named;
  }

  absl::Status NoSuchRule(const Yaml& node) const {
    const std::string& id = node.text;
    std::vector<absl::string_view> ids;
    ids.reserve(policy_.rules.size());
    for (const Rule& rule : policy_.rules) ids.push_back(rule.id);
    return node.where.Error("no inherited rule has the id ", Quoted(id), Suggest(id, ids));
  }

  std::optional<Mode> mode_;
  bool for_node_ = false;
  bool reads_files_ = true;

  Policy policy_;
  absl::node_hash_map<std::string, Lists> lists_;
  absl::flat_hash_set<std::string> loading_;
  absl::flat_hash_map<std::string, Location> rule_ids_;
  absl::flat_hash_set<std::string> disabled_;
  absl::flat_hash_set<std::string> chosen_actions_;  // rules that `actions` has changed
  size_t value_budget_ = kMaxValues;
};

}  // namespace

absl::StatusOr<Policy> LoadPolicy(const std::vector<std::string>& sources,
                                  std::optional<Mode> mode) {
  Loader loader(mode);
  RETURN_IF_ERROR(loader.Load("picket:baseline", nullptr).status());
  for (const std::string& source : sources) RETURN_IF_ERROR(loader.Load(source, nullptr).status());
  return std::move(loader).Finish();
}

absl::StatusOr<Policy> LoadPolicyResource(const PolicyResource& resource) {
  Loader loader(std::nullopt);
  RETURN_IF_ERROR(loader.Load("picket:baseline", nullptr).status());
  RETURN_IF_ERROR(loader.LoadResource(resource));
  return std::move(loader).Finish();
}

absl::StatusOr<Policy> LoadNodePolicy(const Yaml& setting) {
  Loader loader(std::nullopt);
  RETURN_IF_ERROR(loader.LoadForNode(setting));
  return std::move(loader).Finish();
}

}  // namespace picket
