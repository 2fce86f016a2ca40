// The wasm tier: Wasmer runs a WASI module, as the process tier's workload.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "audit/trail/run_result.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/pattern.h"
#include "sandbox-launcher/init/denial_hook.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/tiers/escape_rules.h"
#include "sandbox-launcher/tiers/process.h"

namespace picket {
namespace {

constexpr const char* kRuntimeFolder = "/.picket-wasm";

// The caller's own will do, since it runs only as the workload.
std::optional<std::string> FindWasmer(const Caller& caller) {
  if (const std::optional<std::string> installed = FindSystemProgram("wasmer"))
    return RealPath(*installed);
  for (const absl::string_view folder : absl::StrSplit(caller.Variable("PATH").value_or(""), ':')) {
    const std::string path = absl::StrCat(folder, "/wasmer");
    if (absl::StartsWith(folder, "/") && access(path.c_str(), X_OK) == 0) return RealPath(path);
  }
  return std::nullopt;
}

// Wasmer would take anything else for the name of a package to download.
absl::StatusOr<std::string> FindModule(const std::string& name, const MountPlan& mount_plan) {
  const std::optional<std::string> path =
      RealPath(AbsolutePath(name, mount_plan.anchors.workspace));
  if (!path)
    return WithExitStatus(Error("the module ", Quoted(name), " was not found"), kStatusNotFound);
  if (!mount_plan.Shows(*path))
    return WithExitStatus(
        Error(Quoted(name), " was not found in the sandbox; to make it visible: --mount ",
              CommandLine({ParentOf(*path)})),
        kStatusNotFound);
  std::string magic(4, ' ');
  ASSIGN_OR_RETURN(const Fd file, OpenWithoutLinks(AT_FDCWD, *path, O_RDONLY | O_NONBLOCK));
  if (pread(file.get(), magic.data(), magic.size(), 0) < 0 || magic != std::string("\0asm", 4))
    return WithExitStatus(
        Error(Quoted(name), " is not a WebAssembly module, and the wasm tier runs nothing else"),
        kStatusCannotRun);
  return *path;
}

absl::Status Show(const std::string& source, const std::string& path, MountPlan& mount_plan) {
  ASSIGN_OR_RETURN(Fd tree, CloneHostTree(source, false));
  mount_plan.mounts.push_back({.path = path, .tree = std::move(tree)});
  return absl::OkStatus();
}

class WasmTier : public ProcessTier {
 public:
  absl::Status Adapt(Policy& policy) const override {
    if (policy.image)
      return policy.image->where.Error("the wasm tier runs a module, and takes no image");
    // Prepare knows the paths, and replaces these.
    AddEscapeRules({.is_workload = true}, policy);
    return absl::OkStatus();
  }

  absl::Status CheckAvailable(const Caller& caller) const override {
    if (FindWasmer(caller)) return ProcessTier::CheckAvailable(caller);
    return Error(
        "the wasm tier needs Wasmer 7 or later; install it (scripts/install-packages tiers, "
        "or conda-forge's package wasmer), and put it on the PATH");
  }

  absl::Status Prepare(const TierPlan& plan) override {
    MountPlan& mount_plan = plan.mount_plan;
    std::erase_if(mount_plan.mounts, std::mem_fn(&PlannedMount::is_linked_file));
    // Wasmer opens no file that is read-only.
    std::erase_if(mount_plan.mounts,
                  [](const PlannedMount& mount) { return mount.path == kDenialsFolder; });
    std::erase_if(plan.policy.env,
                  [](const EnvRequest& variable) { return variable.name == kDenialsVariable; });
    std::vector<std::string>& arguments = plan.workload.arguments;
    ASSIGN_OR_RETURN(const std::string module, FindModule(arguments[0], mount_plan));
    module_exec_ = {.program = {module, AbsolutePath(arguments[0], mount_plan.anchors.workspace)},
                    .args = arguments};
    anchors_ = mount_plan.anchors;
    // Under the module's name, which rules on `program` then match.
    runtime_ = absl::StrCat(kRuntimeFolder, "/bin/", NameOf(module));
    std::vector<std::string> command = {runtime_,          "run",   "--quiet",
                                        "--disable-cache", "--net", "--forward-host-env"};
    RuntimeHabits habits{
        .programs = {EscapeGlob(runtime_)},
        .files = {"/{dev,etc,proc,sys,lib*,.picket-wasm}/**", "/usr/{,local/}lib*/**",
                  "/usr/share/{ca-certificates,zoneinfo}/**", EscapeGlob(module)},
        .is_workload = true};
    for (const PlannedMount& mount : mount_plan.mounts) {
      // Wasmer makes a /dev of its own.
      if (mount.type == PlannedMount::Type::kHidden || mount.path == module ||
          IsWithin(mount.path, "/dev"))
        continue;
      if (absl::StrContains(mount.path, ':') ||
          (mount.tree.valid() && !std::filesystem::is_directory(mount.path)))
        return Error("a module can be given only folders, with no colon in their paths, so not ",
                     mount.path);
      // It refuses a folder inside another, where it would be seen anyway.
      const auto holds = [&mount](const PlannedMount& other) {
        return other.path != mount.path && IsWithin(mount.path, other.path);
      };
      if (std::ranges::any_of(mount_plan.mounts, holds)) continue;
      command.push_back(absl::StrCat("--volume=", mount.path, ":", mount.path));
      habits.files.push_back(EscapeGlob(mount.path) + "/**");
    }
    command.insert(command.end(), {"--cwd=" + mount_plan.anchors.workspace, module, "--"});
    arguments.erase(arguments.begin());
    arguments.insert(arguments.begin(), command.begin(), command.end());
    plan.reporter.Tell(absl::StrCat(
        "Wasmer reaches only writable files, by absolute paths such as ",
        mount_plan.anchors.workspace, "; what the module writes by a relative path is not kept"));
    std::erase_if(plan.policy.rules, [](const Rule& rule) { return rule.id == kEscapeRule; });
    own_rules_ = plan.policy.rules.size();
    AddEscapeRules(habits, plan.policy);
    return ShowWasmer(FindWasmer(plan.caller).value_or(""), mount_plan);
  }

  bool RunsCommands() const override { return false; }
  std::optional<Json> DescribeRuntime() const override { return Json{{"name", "wasmer"}}; }

  // The kernel sees Wasmer's exec, not the module's, so each exec rule is settled here.
  std::vector<Rule> SensorRules(const Policy& policy) const override {
    std::vector<Rule> rules = RulesInForce(policy);
    const absl::StatusOr<Tables> tables = Compile(rules);
    if (!tables.ok()) return rules;
    const auto evaluator = Evaluator::Create(*tables, anchors_);
    if (!evaluator.ok()) return rules;
    const std::vector<size_t> hits = (*evaluator)->Judge(module_exec_).rules;
    for (size_t i = 0; i < own_rules_; ++i) {
      if (rules[i].kind != PK_EXEC) continue;
      const bool hit = std::binary_search(hits.begin(), hits.end(), i);
      rules[i].match = {};
      rules[i].except.clear();
      if (!hit) rules[i].except = {ClauseOf(Field::kProgram, {EscapeGlob(runtime_)})};
    }
    return rules;
  }

 private:
  // A packaged build finds its libraries beside its folder.
  absl::Status ShowWasmer(const std::string& wasmer, MountPlan& mount_plan) const {
    if (IsWithin(wasmer, mount_plan.anchors.workspace))
      return Error(wasmer, " is in the workspace, where a workload could have put it");
    RETURN_IF_ERROR(Show(wasmer, runtime_, mount_plan));
    const std::optional<std::string> libraries = RealPath(ParentOf(wasmer) + "/../lib");
    if (!libraries || IsWithin(*libraries, "/usr")) return absl::OkStatus();
    return Show(*libraries, absl::StrCat(kRuntimeFolder, "/lib"), mount_plan);
  }

  std::string runtime_;
  Event module_exec_;
  Anchors anchors_;
  size_t own_rules_ = 0;
};

}  // namespace

std::unique_ptr<Tier> MakeWasmTier() { return std::make_unique<WasmTier>(); }

}  // namespace picket
