#include "policy/parse/settings.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/pattern.h"
#include "policy/parse/egress.h"
#include "policy/parse/keys.h"
#include "policy/parse/quantity.h"
#include "policy/parse/rule.h"
#include "policy/parse/tool_settings.h"
#include "policy/parse/values.h"

namespace picket {

namespace {

constexpr int64_t kLeastMemory = 4 << 20;

absl::StatusOr<Value> ValueOf(const Yaml& node, absl::string_view what) {
  ASSIGN_OR_RETURN(std::string text, node.Text(what));
  return Value{std::move(text), node.where};
}

void AddMountPath(absl::string_view path, bool writable, const Location& where,
                  const std::string& folder, Policy& policy) {
  absl::string_view rest = path;
  const bool anchored = ConsumeAnchor(rest) != PK_AT_ROOT;
  policy.mounts.push_back(
      {anchored ? std::string(path) : AbsolutePath(path, folder), writable, where});
}

absl::Status ParseMount(const Yaml& node, const std::string& folder, Policy& policy) {
  if (node.is_text()) return AddMount({node.text, node.where}, folder, policy);
  RETURN_IF_ERROR(node.ExpectKeys("a mount", kMountKeys));
  const Yaml* path = node.Find("path");
  if (path == nullptr) return node.where.Error("a mount needs a path");
  ASSIGN_OR_RETURN(const std::string text, path->Text("a mount's path"));
  size_t access = 0;
  if (const Yaml* given = node.Find("access")) {
    ASSIGN_OR_RETURN(access, given->Choice("access", kMountAccessNames));
  }
  AddMountPath(text, access % 2 == 1, path->where, folder, policy);
  if (const Yaml* optional = node.Find("optional")) {
    ASSIGN_OR_RETURN(policy.mounts.back().optional, optional->Flag("value of optional"));
  }
  return absl::OkStatus();
}

absl::Status ParseState(const Yaml& node, Policy& policy) {
  ASSIGN_OR_RETURN(const std::string text, node.Text("an entry of state"));
  absl::string_view name = absl::StripSuffix(text, "/");
  if (!absl::ConsumePrefix(&name, "~/") || !IsIdentifier(absl::StripPrefix(name, ".")) ||
      absl::StartsWith(name, ".."))
    return node.where.Error(Quoted(text),
                            " is not a folder directly in the home, such as ~/.claude");
  std::erase(policy.state, name);
  policy.state.emplace_back(name);
  return absl::OkStatus();
}

absl::Status ParseEtc(const Yaml& node, Policy& policy) {
  if (!node.is_map()) return node.where.Error("etc must be a map, as in tool/config.toml: TEXT");
  for (const auto& [name, content] : node.entries) {
    const std::vector<std::string> parts = absl::StrSplit(name->text, '/');
    if (parts.size() != 2 || !std::ranges::all_of(parts, [](const std::string& part) {
          return IsIdentifier(part) && part[0] != '.';
        }))
      return name->where.Error(Quoted(name->text), " is not FOLDER/NAME, a file below /etc");
    ASSIGN_OR_RETURN(policy.etc[name->text], content->Text("a file's text"));
  }
  return absl::OkStatus();
}

absl::Status ParseEnv(const Yaml& node, Policy& policy) {
  if (!node.is_map()) {
    ASSIGN_OR_RETURN(const Value entry, ValueOf(node, "an entry of env"));
    return AddEnv(entry, policy);
  }
  for (const auto& [name, value] : node.entries) {
    if (!value->is_text() || absl::StrContains(name->text, '=')) {
      return name->where.Error(
          "write a variable as NAME, to pass the caller's, or as {NAME: value}");
    }
    RETURN_IF_ERROR(AddEnv({absl::StrCat(name->text, "=", value->text), name->where}, policy));
  }
  return absl::OkStatus();
}

// Takes NAME:IP, as the flag does, or a map from names to addresses.
absl::Status ParseAddedHost(const Yaml& node, NetworkOptions& network) {
  if (!node.is_map()) {
    ASSIGN_OR_RETURN(const Value entry, ValueOf(node, "an entry of add_hosts"));
    return network.AddHost(entry);
  }
  for (const auto& [name, addresses] : node.entries) {
    if (addresses->AsList().empty())
      return name->where.Error(Quoted(name->text), " needs an address");
    for (const Yaml* address : addresses->AsList()) {
      ASSIGN_OR_RETURN(const std::string text, address->Text("an address"));
      RETURN_IF_ERROR(network.AddHost({absl::StrCat(name->text, ":", text), address->where}));
    }
  }
  return absl::OkStatus();
}

// The field of the policy that a key of `sandbox` turns on or off, if it is such a key.
bool* SwitchOf(const std::string& key, Policy& policy) {
  const std::map<std::string, bool*> switches = {{"protect_git", &policy.protects_git},
                                                 {"undo", &policy.undo},
                                                 {"nested_namespaces", &policy.nested_namespaces},
                                                 {"root", &policy.root},
                                                 {"keep", &policy.keep},
                                                 {"ssh_agent", &policy.ssh_agent},
                                                 {"ask", &policy.asks},
                                                 {"fail_on_violation", &policy.fails_on_violation}};
  const auto found = switches.find(key);
  return found == switches.end() ? nullptr : found->second;
}

}  // namespace

absl::Status SetAskTimeout(const Value& value, Policy& policy) {
  ASSIGN_OR_RETURN(policy.ask_timeout, value.where.Place(ParseDuration(value.text)));
  if (policy.ask_timeout <= absl::Minutes(2)) return absl::OkStatus();
  return value.where.Error(
      "a question can wait at most 2m, after which the kernel gives up the connection");
}

absl::Status SetLimit(absl::string_view name, const Value& value, Limits& limits) {
  const Location& where = value.where;
  if (name == "timeout") {
    ASSIGN_OR_RETURN(limits.timeout, where.Place(ParseDuration(value.text)));
  } else if (name == "cpu_time") {
    ASSIGN_OR_RETURN(limits.cpu_time, where.Place(ParseDuration(value.text)));
  } else if (name == "idle") {
    ASSIGN_OR_RETURN(limits.idle, where.Place(ParseDuration(value.text)));
  } else if (name == "memory") {
    ASSIGN_OR_RETURN(limits.memory, where.Place(ParseSize(value.text)));
    if (limits.memory < kLeastMemory) {
      return where.Error("a memory limit of ", Quoted(value.text),
                         " is below the least, 4MiB; a number without a unit is bytes");
    }
  } else if (name == "cpus") {
    ASSIGN_OR_RETURN(limits.cpus, where.Place(ParseCpus(value.text)));
  } else if (name == "pids") {
    ASSIGN_OR_RETURN(limits.pids, where.Place(ParseCount(value.text, 1, 1'000'000)));
  } else if (name == "tokens") {
    ASSIGN_OR_RETURN(limits.tokens, where.Place(ParseTokens(value.text)));
  } else if (name == "disk") {
    ASSIGN_OR_RETURN(limits.disk, where.Place(ParseSize(value.text)));
  } else {
    ASSIGN_OR_RETURN(limits.upload, where.Place(ParseSize(value.text)));
  }
  return absl::OkStatus();
}

absl::Status ParseLimits(const Yaml& node, Limits& limits) {
  RETURN_IF_ERROR(node.ExpectKeys("limits", kLimitKeys));
  for (const auto& [name, given] : node.entries) {
    ASSIGN_OR_RETURN(const Value value, ValueOf(*given, name->text));
    RETURN_IF_ERROR(SetLimit(name->text, value, limits));
  }
  return absl::OkStatus();
}

absl::Status ParseTrail(const Yaml& node, bool of_node, Policy& policy) {
  RETURN_IF_ERROR(node.ExpectKeys("trail", kTrailKeys));
  if (const Yaml* model = node.Find("model")) {
    ASSIGN_OR_RETURN(const size_t kept, model->Choice("value of model", kModelDetailNames));
    policy.model_detail = static_cast<ModelDetail>(kept);
    if (policy.model_detail != ModelDetail::kNone && !policy.launcher_key)
      policy.launcher_key = {"trail.model", model->where};
  }
  const Yaml* given = node.Find("detail");
  if (given == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const size_t detail, given->Choice("detail", kTrailDetailNames));
  policy.trail_detail = static_cast<TrailDetail>(detail);
  if (of_node && policy.trail_detail == TrailDetail::kLean)
    return given->where.Error("the node's policy only restricts, so it can only require full");
  return absl::OkStatus();
}

absl::Status SetTier(const Value& value, Policy& policy) {
  ASSIGN_OR_RETURN(const size_t tier, AsYaml(value).Choice("tier", kLaunchedTierNames));
  policy.tier = static_cast<TierName>(tier);
  return absl::OkStatus();
}

absl::Status SetThreat(const Value& value, Policy& policy) {
  ASSIGN_OR_RETURN(const size_t threat, AsYaml(value).Choice("threat", kSeverityNames));
  policy.threat = static_cast<Threat>(threat);
  policy.tier = static_cast<TierName>(threat);
  return absl::OkStatus();
}

absl::Status SetImage(const Value& value, const std::string& folder, Policy& policy) {
  if (value.text.empty()) return value.where.Error("an image needs a path or a reference");
  const std::string path = AbsolutePath(value.text, folder);
  const std::string untagged = AbsolutePath(value.text.substr(0, value.text.rfind(':')), folder);
  // A project's folder called `node` must not be taken for the image node:22.
  const bool is_path = value.text[0] == '.' || access(path.c_str(), F_OK) == 0 ||
                       access((untagged + "/index.json").c_str(), F_OK) == 0 ||
                       (absl::EndsWith(untagged, ".tar") && access(untagged.c_str(), F_OK) == 0);
  policy.image = {is_path ? path : value.text, value.where};
  return absl::OkStatus();
}

absl::Status CheckTier(const Policy& policy) {
  if ((policy.root || policy.disks) && policy.tier != TierName::kMicrovm)
    return Error(policy.root ? "root" : "--disks", " needs the microvm tier, not ",
                 NameIn(kTierNames, policy.tier));
  if (!policy.threat) return absl::OkStatus();
  const auto least = static_cast<TierName>(*policy.threat);
  if (policy.tier == TierName::kWasm ? least != TierName::kProcess : policy.tier < least) {
    return Error("the threat ", NameIn(kSeverityNames, *policy.threat), " needs the ",
                 NameIn(kTierNames, least), " tier, not ", NameIn(kTierNames, policy.tier));
  }
  if (*policy.threat != Threat::kCritical) return absl::OkStatus();
  constexpr const char* kClosed = "the threat critical allows no egress";
  if (!policy.egress.empty()) return policy.egress.back().where.Error(kClosed);
  if (policy.asks) return Error(kClosed, ", so there is nothing to ask about");
  if (!policy.host_ports.empty() || !policy.network.published.empty())
    return Error(kClosed, ", so no port can be shared with the host");
  return absl::OkStatus();
}

absl::Status SetWorkspaceMode(const Value& value, Policy& policy) {
  ASSIGN_OR_RETURN(const size_t mode, AsYaml(value).Choice("workspace mode", kWorkspaceModeNames));
  policy.workspace_mode = static_cast<WorkspaceMode>(mode);
  return absl::OkStatus();
}

absl::Status AddMount(const Value& value, const std::string& folder, Policy& policy) {
  absl::string_view path = value.text;
  const bool writable = absl::ConsumeSuffix(&path, ":rw");
  if (!writable) absl::ConsumeSuffix(&path, ":ro");
  if (path.empty()) return value.where.Error("a mount needs a path");
  AddMountPath(path, writable, value.where, folder, policy);
  return absl::OkStatus();
}

absl::Status AddEnv(const Value& value, Policy& policy) {
  const size_t equals = value.text.find('=');
  EnvRequest request{value.text.substr(0, equals), std::nullopt};
  if (request.name.empty() || request.name.find_first_of(" \t*$") != std::string::npos) {
    return value.where.Error(Quoted(request.name), " is not the name of an environment variable");
  }
  if (equals != std::string::npos) request.value = value.text.substr(equals + 1);
  policy.env.push_back(std::move(request));
  return absl::OkStatus();
}

absl::Status ParseSandbox(const Yaml& node, const std::string& folder, Policy& policy) {
  RETURN_IF_ERROR(node.ExpectKeys("sandbox", kSandboxKeys));
  // First, so that a tier beside it counts whatever their order.
  if (const Yaml* given = node.Find("threat")) {
    ASSIGN_OR_RETURN(const Value value, ValueOf(*given, "threat"));
    RETURN_IF_ERROR(SetThreat(value, policy));
  }
  for (const auto& [key, given] : node.entries) {
    if (key->text == "mounts") {
      for (const Yaml* mount : given->AsList()) RETURN_IF_ERROR(ParseMount(*mount, folder, policy));
    } else if (key->text == "state") {
      for (const Yaml* entry : given->AsList()) RETURN_IF_ERROR(ParseState(*entry, policy));
    } else if (key->text == "settings") {
      RETURN_IF_ERROR(ParseToolSettings(*given, policy));
    } else if (key->text == "etc") {
      RETURN_IF_ERROR(ParseEtc(*given, policy));
    } else if (bool* setting = SwitchOf(key->text, policy)) {
      ASSIGN_OR_RETURN(*setting, given->Flag(key->text));
    } else if (key->text == "add_hosts") {
      for (const Yaml* entry : given->AsList())
        RETURN_IF_ERROR(ParseAddedHost(*entry, policy.network));
    } else if (key->text == "publish" || key->text == "host_ports") {
      for (const Yaml* entry : given->AsList()) {
        ASSIGN_OR_RETURN(const Value port, ValueOf(*entry, "a port"));
        RETURN_IF_ERROR(key->text == "publish" ? policy.network.Publish(port)
                                               : AddHostPort(port, policy));
      }
    } else if (key->text == "oom_kill") {
      ASSIGN_OR_RETURN(const size_t choice, given->Choice(key->text, kOomKillNames));
      policy.oom_kill = static_cast<OomKill>(choice);
    } else if (key->text == "env") {
      for (const Yaml* entry : given->AsList()) RETURN_IF_ERROR(ParseEnv(*entry, policy));
    } else {
      ASSIGN_OR_RETURN(const Value value, ValueOf(*given, key->text));
      if (key->text == "resolver") RETURN_IF_ERROR(policy.network.SetResolver(value));
      if (key->text == "ask_timeout") RETURN_IF_ERROR(SetAskTimeout(value, policy));
      if (key->text == "tier") RETURN_IF_ERROR(SetTier(value, policy));
      if (key->text == "image") RETURN_IF_ERROR(SetImage(value, folder, policy));
      if (key->text == "workspace") RETURN_IF_ERROR(SetWorkspaceMode(value, policy));
    }
  }
  return absl::OkStatus();
}

void DropRulesAgainstRoot(Policy& policy) {
  const std::set<std::string> of_root = {"escape-mount",          "escape-namespace",
                                         "user-namespace-probe",  "browser-sandbox",
                                         "escape-join-namespace", "host-credential-files"};
  std::erase_if(policy.rules, [&](const Rule& rule) {
    return policy.root && rule.built_in && !rule.of_node && of_root.contains(rule.id);
  });
}

}  // namespace picket
