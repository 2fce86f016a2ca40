#include <unistd.h>

#include <map>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "audit/trail/pieces.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "policy/parse/egress.h"
#include "policy/parse/load.h"
#include "policy/parse/rule.h"
#include "policy/parse/settings.h"
#include "sandbox-launcher/acting_user.h"
#include "sandbox-launcher/inherited.h"
#include "sandbox-launcher/launch.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/output_file.h"
#include "sandbox-launcher/service/client.h"

namespace picket {

namespace {

struct RunFlags {
  std::vector<std::string> policies, mounts, env, labels, command;
  std::vector<std::string> allowed, added_hosts, published, host_ports;
  std::string resolver;
  std::string tier, threat, image, name, workspace, workspace_mode, mode, audit, result;
  std::map<std::string, std::string> limits;
  bool keep = false, ssh_agent = false, undo = false, no_undo = false;
  bool quiet = false, root = false, disks = false, allow_emulation = false;
};

absl::Status ParseFlags(const Invocation& invocation, RunFlags& flags) {
  return Options("run", "Run a command in a sandbox, watched and enforced.")
      .Repeated("--policy", flags.policies, "FILE", "Rules and settings; repeats, merged in order")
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
      .Repeated("--add-host", flags.added_hosts, "NAME:IP",
                "Resolve an allowed name to this address")
      .Value("--resolver", flags.resolver, "IP[:PORT]", "Default: the host's")
      .Repeated("--publish", flags.published, "[HOST_PORT:]PORT",
                "Put a port of the sandbox on the host's loopback")
      .Repeated("--host-port", flags.host_ports, "PORT",
                "Put a port of the host's loopback on the sandbox's")
      .Value("--timeout", flags.limits["timeout"], "DURATION", "Default: none")
      .Value("--cpu-time", flags.limits["cpu_time"], "DURATION", "Default: none")
      .Value("--memory", flags.limits["memory"], "SIZE", "Default: half of the host's")
      .Value("--cpus", flags.limits["cpus"], "NUMBER", "Default: all")
      .Value("--pids", flags.limits["pids"], "NUMBER", "Processes and threads; default: 4096")
      .Value("--disk", flags.limits["disk"], "SIZE",
             "Growth of the writable folders; default: no limit")
      .Value("--upload", flags.limits["upload"], "SIZE", "Bytes that may leave; default: no limit")
      .Value("--mode", flags.mode, "MODE", "enforce, or audit to record what rules would do")
      .Flag("-q,--quiet", flags.quiet, "Print only errors")
      .Value("--audit", flags.audit, "FILE", "Copy the trail here")
      .Value("--result", flags.result, "FILE", "Write the outcome here, as JSON")
      .Words(flags.command)
      .Parse(invocation);
}

Value FromFlag(const std::string& flag, const std::string& text) {
  return {text, {std::make_shared<std::string>(flag)}};
}

absl::StatusOr<Policy> PolicyOf(const RunFlags& flags, const Caller& caller) {
  std::optional<Mode> mode;
  if (!flags.mode.empty()) {
    ASSIGN_OR_RETURN(const size_t index,
                     AsYaml(FromFlag("--mode", flags.mode)).Choice("mode", kModeNames));
    mode = static_cast<Mode>(index);
  }
  ASSIGN_OR_RETURN(Policy policy, LoadPolicy(flags.policies, mode));
  if (!flags.threat.empty()) RETURN_IF_ERROR(SetThreat(FromFlag("--threat", flags.threat), policy));
  if (!flags.image.empty())
    RETURN_IF_ERROR(SetImage(FromFlag("--image", flags.image), CurrentFolder(), policy));
  if (!flags.tier.empty()) RETURN_IF_ERROR(SetTier(FromFlag("--tier", flags.tier), policy));
  policy.root |= flags.root;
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
  for (const std::string& host : flags.allowed)
    RETURN_IF_ERROR(AddEgress(FromFlag("--allow", host), policy));
  for (const std::string& port : flags.host_ports)
    RETURN_IF_ERROR(AddHostPort(FromFlag("--host-port", port), policy));
  for (const auto& [limit, text] : flags.limits) {
    if (!text.empty())
      RETURN_IF_ERROR(SetLimit(
          limit, FromFlag(limit == "cpu_time" ? "--cpu-time" : "--" + limit, text), policy.limits));
  }
  return policy;
}

absl::StatusOr<NetworkOptions> NetworkOf(const RunFlags& flags) {
  NetworkOptions network;
  for (const std::string& host : flags.added_hosts)
    RETURN_IF_ERROR(network.AddHost(FromFlag("--add-host", host)));
  for (const std::string& port : flags.published)
    RETURN_IF_ERROR(network.Publish(FromFlag("--publish", port)));
  if (!flags.resolver.empty())
    RETURN_IF_ERROR(network.SetResolver(FromFlag("--resolver", flags.resolver)));
  return network;
}

// Those that are opened before the launch.
std::vector<std::string> NamedPaths(const RunFlags& flags) {
  std::vector<std::string> paths = flags.policies;
  paths.insert(paths.end(), {".", flags.workspace});
  return paths;
}

absl::StatusOr<LaunchRequest> RequestOf(const RunFlags& flags, const Caller& caller) {
  LaunchRequest request{
      .caller = caller,
      .command = flags.command,
      .name = flags.name,
      .quiet = flags.quiet,
      .workspace = {flags.keep, flags.ssh_agent, !flags.workspace.empty(), flags.workspace},
      .descriptors = InheritableFds(getpid())};
  const ActingUser acting(caller, RefusesRoot(NamedPaths(flags)));
  if (flags.keep && flags.name.empty())
    return Error("--keep needs --name, by which the next run finds what was kept");
  ASSIGN_OR_RETURN(request.policy, PolicyOf(flags, caller));
  ASSIGN_OR_RETURN(request.network, NetworkOf(flags));
  for (const PublishedPort& port : request.network.published)
    request.policy.published_ports.push_back(port.sandbox);
  ASSIGN_OR_RETURN(request.anchors, ChooseAnchors(caller, flags.workspace));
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

// The folders in which a workload, in this run or an earlier one, could leave a link.
std::vector<std::string> SharedFolders(const RunFlags& flags,
                                       const absl::StatusOr<LaunchRequest>& request) {
  if (!request.ok()) return {AbsolutePath(flags.workspace, CurrentFolder())};
  std::vector<std::string> folders = {request->anchors.workspace,
                                      AbsolutePath(flags.workspace, CurrentFolder())};
  for (const MountRequest& mount : request->policy.mounts) {
    if (mount.writable)
      folders.push_back(ExpandMountPath(mount.path, request->caller, request->anchors));
  }
  return folders;
}

absl::Status Deliver(const OutputFile& file, const absl::StatusOr<Fd>& content,
                     const Caller& caller) {
  return content.ok() ? file.Fill(*content, caller) : content.status();
}

int Run(const RunFlags& flags, absl::StatusOr<LaunchRequest> request, const Caller& caller) {
  const std::vector<std::string> shared = SharedFolders(flags, request);
  const auto reserve = [&](const std::string& flag,
                           const std::string& path) -> std::optional<OutputFile> {
    if (path.empty()) return std::nullopt;
    const ActingUser acting(caller, RefusesRoot({path}));
    absl::StatusOr<OutputFile> file =
        FromFlag(flag, path).where.Place(OutputFile::Reserve(path, shared));
    if (file.ok()) return *std::move(file);
    if (request.ok()) request = file.status();
    return std::nullopt;
  };
  const std::optional<OutputFile> result_file = reserve("--result", flags.result);
  const std::optional<OutputFile> audit_file = reserve("--audit", flags.audit);

  RunResult result = request.ok() ? Launch(*std::move(request)) : FailedStart(request.status());
  if (result.error) Say(*result.error);

  const ActingUser acting(caller, RefusesRoot({flags.result, flags.audit}));
  const auto note = [&result](const absl::Status& delivered) {
    if (!delivered.ok()) Say(delivered.message());
    result.AddFailure(delivered);
  };
  if (audit_file && result.trail) note(Deliver(*audit_file, OpenWholeRun(*result.trail), caller));
  if (result_file)
    note(Deliver(*result_file, MemoryFile("picket-result", ToLine(DescribeResult(result)) + "\n"),
                 caller));
  return result.status.value_or(0);
}

}  // namespace

int RunCommand(const Invocation& invocation) {
  RunFlags flags;
  const absl::Status parsed = ParseFlags(invocation, flags);
  if (absl::IsCancelled(parsed)) return 0;
  if (!parsed.ok()) return Run(flags, parsed, invocation.caller);
  if (!NeedsElevation(invocation))
    return Run(flags, RequestOf(flags, invocation.caller), invocation.caller);
  const absl::StatusOr<int> elevated = RunElevated(invocation.caller, invocation.arguments);
  return elevated.ok() ? *elevated : Run(flags, elevated.status(), invocation.caller);
}

}  // namespace picket
