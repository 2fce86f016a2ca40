#include "agent/containers/kubernetes/policy_resource.h"

#include <algorithm>
#include <set>

#include "audit/trail/node_key.h"
#include "base/text.h"
#include "policy/compile/pod.h"
#include "policy/compile/strength.h"
#include "policy/describe.h"
#include "policy/kubernetes_names.h"
#include "policy/parse/load.h"
#include "policy/parse/restore.h"

namespace picket {

std::string MetadataOf(const Json& object, const char* key) {
  return TextOf(FieldOf(object, "metadata"), key);
}

namespace {

// Each node's place is its path, as in spec.rules[0].action.
absl::StatusOr<Yaml::Ptr> YamlOfSpec(const Json& value, const std::string& path, size_t depth = 0) {
  auto node = std::make_shared<Yaml>(Yaml{.where = {std::make_shared<std::string>(path)}});
  if (depth > kMaxYamlDepth) return node->where.Error("it nests deeper than ", kMaxYamlDepth);
  if (value.is_null()) return node;
  if (value.is_primitive()) {
    node->type = Yaml::Type::kText;
    node->text = value.is_string() ? value.get<std::string>() : value.dump();
    return node;
  }
  node->type = value.is_array() ? Yaml::Type::kList : Yaml::Type::kMap;
  for (const auto& [given, item] : value.items()) {
    // kubectl and Helm read the key `on` as true.
    const std::string key = given == "true" && !value.contains("on") ? "on" : given;
    const std::string place = node->is_list() ? absl::StrCat(path, "[", key, "]")
                                              : absl::StrCat(path, ".", Printable(key));
    ASSIGN_OR_RETURN(Yaml::Ptr child, YamlOfSpec(item, place, depth + 1));
    if (node->is_list()) {
      node->items.push_back(std::move(child));
    } else {
      ASSIGN_OR_RETURN(Yaml::Ptr name, YamlOfSpec(key, place));
      node->entries.emplace_back(std::move(name), std::move(child));
    }
  }
  return node;
}

// A step's policy has been resolved, and its examples run, by the command that made it.
absl::StatusOr<Policy> LoadStepSpec(const Json& spec, HookSet hooks) {
  const Json& described = FieldOf(spec, "policy");
  ASSIGN_OR_RETURN(const Policy restored, RestorePolicy(described));
  Policy policy{.name = restored.name,
                .egress = restored.egress,
                .has_egress = true,
                .rules = restored.rules};
  if (TextOf(FieldOf(described, "trail"), "detail") == "full")
    policy.trail_detail = TrailDetail::kFull;
  const std::vector<std::string> built_in = TextsOf(spec, "builtIn");
  for (Rule& rule : policy.rules) {
    rule.of_node = rule.of_runtime = false;
    rule.built_in = std::ranges::count(built_in, rule.id) > 0;
  }
  policy.hooks = hooks;
  RETURN_IF_ERROR(AdaptToPod(policy));
  RETURN_IF_ERROR(CheckStrengths(policy).status());
  return policy;
}

}  // namespace

std::string PathOfResource(size_t kind, const std::string& space, const std::string& name) {
  return absl::StrCat("/apis/", kResourceApiVersion, space.empty() ? "" : "/namespaces/", space,
                      "/", kPolicyResources.at(kind), name.empty() ? "" : "/", name);
}

void PolicyObjects::Put(Json object) {
  Entry& entry = entries_[MetadataOf(object, "uid")];
  if (object.contains("metadata")) object["metadata"].erase("managedFields");
  entry.object = std::move(object);
}

void PolicyObjects::Erase(const Json& object) {
  has_lost_one_ |= entries_.erase(MetadataOf(object, "uid")) > 0;
}

void PolicyObjects::ReplaceAll(const Json& objects) {
  std::set<std::string> listed;
  for (const Json& object : objects) {
    listed.insert(MetadataOf(object, "uid"));
    Put(object);
  }
  has_lost_one_ |= std::erase_if(entries_, [&listed](const auto& each) {
                     return !listed.contains(each.first);
                   }) > 0;
}

bool PolicyObjects::Load(HookSet hooks, bool anew) {
  constexpr std::array<size_t, kPolicyResources.size()> kMostInNamespace = {256, 16, 256};
  std::multimap<std::string, Entry*> by_age;
  for (auto& [uid, entry] : entries_)
    by_age.emplace(MetadataOf(entry.object, "creationTimestamp"), &entry);
  std::map<std::string, size_t> counts;
  bool changed = std::exchange(has_lost_one_, false);
  for (const auto& [created, entry] : by_age) {
    const int64_t generation = NumberOf(FieldOf(entry->object, "metadata"), "generation");
    const size_t count = ++counts[MetadataOf(entry->object, "namespace")];
    if (count > kMostInNamespace.at(kind_) && !entry->policy) {
      entry->status = Error("it is past the limit of ", kMostInNamespace.at(kind_), " ",
                            kPolicyResources.at(kind_));
      continue;
    }
    if (std::exchange(entry->judged, generation) == generation && !anew) continue;
    absl::StatusOr<NamedPolicy> loaded = LoadOne(entry->object, hooks);
    entry->status = loaded.status();
    if (!loaded.ok()) continue;
    entry->valid = entry->object;
    entry->policy = *std::move(loaded);
    changed = true;
  }
  return changed;
}

absl::StatusOr<NamedPolicy> PolicyObjects::LoadOne(const Json& object, HookSet hooks) const {
  constexpr size_t kLongestName = 63;
  const size_t most_bytes = kind_ == kStepResource ? 1 << 20 : 64 << 10;
  const std::string space = MetadataOf(object, "namespace");
  const std::string name = MetadataOf(object, "name");
  const Json& spec = FieldOf(object, "spec");
  if (name.size() > kLongestName)
    return Error("its name is longer than ", kLongestName, " characters");
  if (!space.empty() && ToLine(spec).size() > most_bytes)
    return Error("its spec is past the limit of ", most_bytes >> 10, " KiB");
  // No resource's name has an underscore.
  NamedPolicy named{.name = (space.empty() ? "cluster_" : "namespace_") + name,
                    .uid = MetadataOf(object, "uid"),
                    .generation = NumberOf(FieldOf(object, "metadata"), "generation"),
                    .of_namespace = !space.empty()};
  if (kind_ == kStepResource) {
    ASSIGN_OR_RETURN(named.policy, LoadStepSpec(spec, hooks));
    named.policy.select = {{space}, {{kStepLabel, {name}}}};
    named.name = kStepPolicyName;
    named.step = {name, FieldOf(spec, "inputs"), TextsOf(spec, "marks")};
  } else {
    ASSIGN_OR_RETURN(const Yaml::Ptr root, YamlOfSpec(spec, "spec"));
    ASSIGN_OR_RETURN(named.policy, LoadPolicyResource({*root, space}));
    RETURN_IF_ERROR(CheckPodPolicy(named.policy, exempt_, hooks));
  }
  named.hash = Sha256(absl::StrCat(space, "/", name, ToLine(Describe(named.policy)), salt_));
  return named;
}

}  // namespace picket
