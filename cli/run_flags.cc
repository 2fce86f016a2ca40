#include "cli/run_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/parse/egress.h"
#include "policy/parse/load.h"
#include "policy/parse/quantity.h"
#include "policy/parse/rule.h"
#include "policy/parse/settings.h"
#include "sandbox-launcher/acting_user.h"
#include "sandbox-launcher/inherited.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {
namespace {

// Those that the flags name, or else the user's default, if they have one.
std::vector<std::string> PolicySources(const RunFlags& flags, const Caller& caller) {
  if (!flags.policies.empty()) return flags.policies;
  const std::string folder = caller.Variable("XDG_CONFIG_HOME").value_or("");
  const std::string file =
      (folder.starts_with('/') ? folder : caller.home + "/.config") + "/picket/policy.yaml";
  // A link to nothing is a policy that cannot be read, not the lack of one.
  if (struct stat info{}; lstat(file.c_str(), &info) != 0) return {};
  if (!flags.quiet) Say("using your default policy, " + file);
  return {file};
}

// For a policy with `keep`, which a team shares, where --name gives none.
std::string NameForWorkspace(const std::string& workspace) {
  std::string name = NameOf(workspace).substr(0, 32);
  std::erase_if(name, [](char letter) { return !absl::ascii_isalnum(letter) && letter != '-'; });
  return absl::StrCat("kept-", name, "-", Sha256(workspace).substr(0, 8));
}

absl::Status AddNetworkFlags(const RunFlags& flags, Policy& policy) {
  for (const std::string& host : flags.allowed)
    RETURN_IF_ERROR(AddEgress(FromFlag("--allow", host), policy));
  for (const std::string& port : flags.host_ports)
    RETURN_IF_ERROR(AddHostPort(FromFlag("--host-port", port), policy));
  for (const std::string& host : flags.added_hosts)
    RETURN_IF_ERROR(policy.network.AddHost(FromFlag("--add-host", host)));
  for (const std::string& port : flags.published)
    RETURN_IF_ERROR(policy.network.Publish(FromFlag("--publish", port)));
  if (!flags.resolver.empty())
    RETURN_IF_ERROR(policy.network.SetResolver(FromFlag("--resolver", flags.resolver)));
  policy.asks |= flags.ask;
  if (flags.ask_timeout.empty()) return absl::OkStatus();
  if (!policy.asks) return Error("--ask-timeout needs --ask");
  return SetAskTimeout(FromFlag("--ask-timeout", flags.ask_timeout), policy);
}

absl::StatusOr<Policy> PolicyOf(const RunFlags& flags, const Caller& caller) {
  std::optional<Mode> mode;
  if (!flags.mode.empty()) {
    ASSIGN_OR_RETURN(const size_t index,
                     AsYaml(FromFlag("--mode", flags.mode)).Choice("mode", kModeNames));
    mode = static_cast<Mode>(index);
  }
  ASSIGN_OR_RETURN(Policy policy, LoadPolicy(PolicySources(flags, caller), mode));
  if (!flags.threat.empty()) RETURN_IF_ERROR(SetThreat(FromFlag("--threat", flags.threat), policy));
  if (!flags.image.empty())
    RETURN_IF_ERROR(SetImage(FromFlag("--image", flags.image), CurrentFolder(), policy));
  if (!flags.tier.empty()) RETURN_IF_ERROR(SetTier(FromFlag("--tier", flags.tier), policy));
  policy.root |= flags.root;
  policy.keep |= flags.keep;
  policy.ssh_agent |= flags.ssh_agent;
  policy.fails_on_violation |= flags.fail_on_violation;
  RETURN_IF_ERROR(AddNetworkFlags(flags, policy));
  if (flags.undo && flags.no_undo) return Error("--undo and --no-undo contradict each other");
  policy.undo = (policy.undo || flags.undo) && !flags.no_undo;
  policy.disks = flags.disks;
  policy.allows_emulation = flags.allow_emulation;
  if (!flags.workspace_mode.empty())
    RETURN_IF_ERROR(SetWorkspaceMode(FromFlag("--workspace-mode", flags.workspace_mode), policy));
  for (const std::string& mount : flags.mounts)
    RETURN_IF_ERROR(AddMount(FromFlag("--mount", mount), CurrentFolder(), policy));
  for (const std::string& variable : flags.env) {
    RETURN_IF_ERROR(AddEnv(FromFlag("--env", variable), policy));
    if (!policy.env.back().value && !caller.Variable(variable) && !flags.quiet) {
      Say(absl::StrCat("warning: --env ", variable,
                       " is not set; sudo drops most variables, so start picket without it"));
    }
  }
  for (const auto& [limit, text] : flags.limits) {
    if (!text.empty())
      RETURN_IF_ERROR(SetLimit(
          limit, FromFlag(limit == "cpu_time" ? "--cpu-time" : "--" + limit, text), policy.limits));
  }
  // A later `picket attach` brings the terminal, so a program must not take it for a dumb one.
  if (flags.detach && !flags.command.empty() && !caller.Variable("TERM"))
    policy.env.insert(policy.env.begin(), {"TERM", "xterm-256color"});
  return policy;
}

// Those that are opened before the launch.
std::vector<std::string> NamedPaths(const RunFlags& flags) {
  std::vector<std::string> paths = flags.policies;
  paths.insert(paths.end(), {".", flags.workspace});
  return paths;
}

}  // namespace

Value FromFlag(const std::string& flag, const std::string& text) {
  return {text, {std::make_shared<std::string>(flag)}};
}

absl::Status ParseRunFlags(const Invocation& invocation, bool creates, RunFlags& flags) {
  Options options(creates ? "create" : "run",
                  creates ? "Start a sandbox with no command, for `picket exec`, and print its ID."
                          : "Run a command in a sandbox, watched and enforced.");
  flags.detach = creates;
  if (!creates)
    options
        .Flag("-d,--detach", flags.detach, "Leave it going, and print its ID for `picket attach`")
        .Words(flags.command);
  return options
      .Repeated(
          "--policy", flags.policies, "FILE",
          "Rules and settings; repeats, merged in order. Default: ~/.config/picket/policy.yaml")
      .Value("--tier", flags.tier, "TIER",
             "process, container (the default), gvisor, microvm or wasm")
      .Value("--threat", flags.threat, "LEVEL", "low, medium, high or critical: picks the tier")
      .Value("--image", flags.image, "IMAGE",
             "An OCI layout, an archive, a root folder or a registry's reference")
      .Flag("--root", flags.root, "In a microVM: be root, to install packages and run containers")
      .Flag("--disks", flags.disks,
            "In a microVM: work on copies of the folders, written back at the end")
      .Flag("--allow-emulation", flags.allow_emulation,
            "Run a microVM without KVM, which is no security boundary")
      .Value("--name", flags.name, "ID", "The sandbox's ID")
      .Flag("--keep", flags.keep,
            "Keep the home folder and pending changes, for the next run of that name")
      .Flag("--undo", flags.undo, "Keep copies, so that `picket undo` can restore the workspace")
      .Flag("--no-undo", flags.no_undo, "Keep none, whatever the policy says")
      .Flag("--ssh-agent", flags.ssh_agent, "Let the workload sign with your SSH agent's keys")
      .Repeated("--label", flags.labels, "KEY=VALUE", "Recorded in the trail")
      .Value("--workspace", flags.workspace, "FOLDER", "Default: the current folder")
      .Value("--workspace-mode", flags.workspace_mode, "MODE",
             "direct (the default), review or read-only")
      .Repeated("--mount", flags.mounts, "PATH[:rw]", "Make a host path visible")
      .Repeated("--env", flags.env, "NAME[=VALUE]", "Set a variable, or pass yours")
      .Repeated("--allow", flags.allowed, "HOST[:PORT]",
                "Add to the egress; default ports: 80 and 443")
      .Flag("--ask", flags.ask, "Have any other connection wait for an answer in `picket watch`")
      .Value("--ask-timeout", flags.ask_timeout, "DURATION",
             "No answer by then is a denial; default: 1m")
      .Repeated("--add-host", flags.added_hosts, "NAME:IP",
                "Resolve an allowed name to this address")
      .Value("--resolver", flags.resolver, "IP[:PORT]", "Default: the host's")
      .Repeated("--publish", flags.published, "[HOST_PORT:]PORT",
                "Put a port of the sandbox on the host's loopback")
      .Repeated("--host-port", flags.host_ports, "PORT",
                "Put a port of the host's loopback on the sandbox's")
      .Value("--timeout", flags.limits["timeout"], "DURATION", "Default: none")
      .Value("--idle", flags.limits["idle"], "DURATION",
             "End a detached sandbox that has done nothing for so long")
      .Value("--owner", flags.owner, "PID", "End the sandbox when that process exits")
      .Value("--cpu-time", flags.limits["cpu_time"], "DURATION", "Default: none")
      .Value("--memory", flags.limits["memory"], "SIZE", "Default: half of the host's")
      .Value("--cpus", flags.limits["cpus"], "NUMBER", "Default: all")
      .Value("--pids", flags.limits["pids"], "NUMBER", "Processes and threads; default: 4096")
      .Value("--disk", flags.limits["disk"], "SIZE",
             "Growth of the writable folders; default: no limit")
      .Value("--upload", flags.limits["upload"], "SIZE", "Bytes that may leave; default: no limit")
      .Value("--tokens", flags.limits["tokens"], "NUMBER",
             "A model's input and output together; default: no limit")
      .Value("--mode", flags.mode, "MODE", "enforce, or audit to record what rules would do")
      .Flag("--fail-on-violation", flags.fail_on_violation,
            "Exit with 123 where a command succeeded, but broke a rule")
      .Flag("-q,--quiet", flags.quiet, "Print only errors")
      .Value("--audit", flags.audit, "FILE", "Copy the trail here")
      .Value("--result", flags.result, "FILE", "Write the outcome here, as JSON")
      .Parse(invocation);
}

absl::StatusOr<LaunchRequest> RequestOf(const RunFlags& flags, const Caller& caller) {
  LaunchRequest request{.caller = caller,
                        .command = flags.command,
                        .name = flags.name,
                        .quiet = flags.quiet,
                        .copies_trail = !flags.audit.empty(),
                        .workspace = {!flags.workspace.empty(), flags.workspace},
                        .descriptors = InheritableFds(getpid())};
  const ActingUser acting(caller, RefusesRoot(NamedPaths(flags)));
  if (flags.keep && flags.name.empty())
    return Error("--keep needs --name, by which the next run finds what was kept");
  ASSIGN_OR_RETURN(request.policy, PolicyOf(flags, caller));
  ASSIGN_OR_RETURN(request.anchors, ChooseAnchors(caller, flags.workspace));
  if (request.policy.keep && flags.name.empty())
    request.name = NameForWorkspace(request.anchors.workspace);
  if (!flags.detach && !flags.limits.at("idle").empty())
    return Error("--idle needs --detach, since a run in the foreground is never idle");
  if (!flags.owner.empty()) {
    ASSIGN_OR_RETURN(
        request.owner,
        FromFlag("--owner", flags.owner).where.Place(ParseCount(flags.owner, 1, 1 << 22)));
  }
  if (!flags.name.empty())
    RETURN_IF_ERROR(ReadIdentifier(AsYaml(FromFlag("--name", flags.name)), "the name").status());
  if (!flags.result.empty() && flags.result == flags.audit)
    return Error("--result and --audit name the same file");
  if (flags.name == "last")
    return Error("--name: \"last\" always means the newest trail; choose another");
  for (const std::string& label : flags.labels) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(label, absl::MaxSplits('=', 1));
    if (parts.first.empty() || !absl::StrContains(label, '=') || !IsUtf8(parts.first))
      return Error("--label: ", Quoted(label), " is not KEY=VALUE");
    request.labels[parts.first] = parts.second;
  }
  return request;
}

}  // namespace picket
