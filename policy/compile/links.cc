#include "policy/compile/links.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/link_search.h"
#include "policy/compile/pattern.h"
#include "policy/evaluate/user_rules.h"

namespace picket {

namespace {

// Whether the link at this path may have been made by a workload.
using IsUntrustedLink = std::function<bool(const std::string& link)>;

// Returns the mount's real path on the host, or nothing where the host lacks it.
std::optional<std::string> RealPathOfMount(absl::string_view path, const Anchors& anchors) {
  const pk_anchor anchor = ConsumeAnchor(path);
  if (anchor == PK_AT_ROOT) return RealPath(std::string(path));
  return RealPath(absl::StrCat(anchor == PK_AT_HOME ? anchors.home : anchors.workspace, path));
}

// The workspace counts even when it is read-only, since an earlier run may have written it.
IsUntrustedLink UntrustedLinksOnHost(const Policy& policy, const Anchors& anchors) {
  std::vector<std::string> writable;
  if (!anchors.workspace.empty()) writable.push_back(anchors.workspace);
  bool has_unplaced = false;
  for (const MountRequest& mount : policy.mounts) {
    if (!mount.writable) continue;
    const std::optional<std::string> real = RealPathOfMount(mount.path, anchors);
    if (real) writable.push_back(*real);
    // A mount's `~` is the caller's home, which the workload's need not be.
    has_unplaced |= !real && !mount.optional && absl::StartsWith(mount.path, "~");
  }
  return [writable, has_unplaced](const std::string& link) {
    const bool of_system =
        ParentOf(link) == "/" || IsWithin(link, "/usr") || IsWithin(link, "/etc");
    // A run in a subfolder of a repository may write its .git too.
    return (has_unplaced && !of_system) || absl::StrContains(link, "/.git/") ||
           std::ranges::any_of(writable, [&link](const auto& top) { return IsWithin(link, top); });
  };
}

// A pod can write all of its files but its read-only mounts. A link of its image is older than its
// root folder, which the runtime made for it; the kernel alone sets both times.
bool PodMayHaveMade(const std::string& link, FileTrees& files) {
  // A link such as /bin to /usr/bin is harmless, since it leads to the same programs.
  if (ParentOf(link) == "/" && AbsolutePath(files.TargetOf(link), "/") == "/usr" + link)
    return false;
  const Fd file = files.Open(link, O_PATH);
  if (struct statvfs mount{}; fstatvfs(file.get(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0)
    return false;
  struct statx own{};
  struct statx root{};
  constexpr unsigned kOfRoot = STATX_BTIME | STATX_MNT_ID;
  return statx(file.get(), "", AT_EMPTY_PATH, STATX_CTIME | STATX_MNT_ID, &own) != 0 ||
         statx(files.trees()[0].fd, "", AT_EMPTY_PATH, kOfRoot, &root) != 0 ||
         (root.stx_mask & kOfRoot) != kOfRoot || own.stx_mnt_id != root.stx_mnt_id ||
         std::tie(own.stx_ctime.tv_sec, own.stx_ctime.tv_nsec) >=
             std::tie(root.stx_btime.tv_sec, root.stx_btime.tv_nsec);
}

// Resolves the part of each pattern that comes before its first wildcard.
class PrefixResolver {
 public:
  PrefixResolver(const Anchors& anchors, FileTrees& files, IsUntrustedLink is_untrusted)
      : anchors_(anchors), files_(files), is_untrusted_(std::move(is_untrusted)) {}

  void Add(const Rule& rule, Clause& clause, bool excepts) {
    for (Condition& condition : clause.conditions) {
      const bool executable = condition.field <= Field::kAncestor;
      if (!executable && (condition.field != Field::kPath || rule.kind == PK_HTTP)) continue;
      for (AnyOf& values : condition.all) {
        for (const Value& value : values) {
          if (std::optional<std::string> resolved = Resolve(value, excepts))
            added.push_back({&values, {*std::move(resolved), value.where}});
        }
      }
    }
  }

  std::vector<AddedPattern> added;
  absl::Status status;

 private:
  std::optional<std::string> Resolve(const Value& value, bool excepts) {
    absl::string_view pattern = value.text;
    const pk_anchor anchor = ConsumeAnchor(pattern);
    if (anchor == PK_AT_HOME || !absl::StartsWith(pattern, "/")) return std::nullopt;
    const size_t special = pattern.find_first_of("\\*?[{$");
    const size_t split = special == absl::string_view::npos ? absl::StripSuffix(pattern, "/").size()
                                                            : pattern.rfind('/', special);
    const std::string literal =
        absl::StrCat(anchor == PK_AT_WORKSPACE ? anchors_.workspace : "", pattern.substr(0, split));
    const ResolvedPath real = files_.Resolve(literal);
    if (real.too_many_links)
      status.Update(value.where.Error(Quoted(literal), " is a chain of more than ", kMaxLinksInPath,
                                      " links, which Linux does not follow; remove the link ",
                                      Quoted(real.links[0]), ", or name its real path"));
    if (!real.path || real.links.empty() ||
        (excepts && std::ranges::any_of(real.links, is_untrusted_)))
      return std::nullopt;
    return absl::StrCat(EscapeGlob(*real.path), pattern.substr(split));
  }

  const Anchors& anchors_;
  FileTrees& files_;
  const IsUntrustedLink is_untrusted_;
};

// Appends the valid patterns that their conditions lack, and notes in `widened` where each went.
void AppendPatterns(std::vector<AddedPattern> patterns, bool is_pod, std::vector<AnyOf*>& widened) {
  // All pods' tables share one arena.
  constexpr size_t kMostBytesInPod = 32 << 10;
  // Shortest first, so that long targets cannot crowd out the links of a pod's image.
  std::ranges::sort(patterns, {}, [](const AddedPattern& added) {
    return std::pair(added.value.text.size(), absl::string_view(added.value.text));
  });
  std::map<const AnyOf*, std::set<std::string>> present;
  size_t bytes = 0;
  for (auto& [values, value] : patterns) {
    const auto [texts, fresh] = present.try_emplace(values);
    for (size_t i = 0; fresh && i < values->size(); ++i) texts->second.insert((*values)[i].text);
    if (!texts->second.insert(value.text).second) continue;
    bytes += value.text.size();
    if (is_pod && (bytes > kMostBytesInPod || !ParsePathPattern(value.text).ok())) continue;
    values->push_back(std::move(value));
    widened.push_back(values);
  }
}

// Takes back the newest of the added patterns until the policy is within its limits.
void KeepWithinLimits(Policy& policy, const Anchors& anchors, std::vector<AnyOf*> widened) {
  while (!widened.empty() &&
         !(Compile(RulesInForce(policy)).ok() && UserRules::Create(policy.rules, anchors).ok())) {
    for (const size_t kept = widened.size() / 2; widened.size() > kept; widened.pop_back())
      widened.back()->pop_back();
  }
}

}  // namespace

absl::Status ResolveLinks(Policy& policy, const Anchors& anchors, const std::string& image) {
  const bool is_pod = policy.tier == TierName::kPod;
  std::vector<Fd> opened;
  std::vector<MountedTree> trees;
  const auto add_tree = [&](const std::string& path, Fd tree, bool searched) {
    trees.push_back({path, tree.get(), searched});
    opened.push_back(std::move(tree));
  };
  // Without an image, a pod's policy is being checked or replayed, away from the pod's files.
  const bool in_pod = is_pod && !image.empty();
  add_tree("/", Open(image.empty() ? "/" : image, O_PATH).value_or(Fd()), in_pod);
  if (in_pod && anchors.workspace.size() > 1) {
    // A tree of its own, so that a bounded search comes to it early.
    Fd workspace = FileTrees(trees).Open(anchors.workspace, O_PATH | O_DIRECTORY);
    if (workspace.valid()) add_tree(anchors.workspace, std::move(workspace), true);
  }
  if (!is_pod) {
    for (const MountRequest& mount : policy.mounts) {
      if (const std::optional<std::string> real = RealPathOfMount(mount.path, anchors))
        add_tree(*real, Open(*real, O_PATH).value_or(Fd()), *real != "/");
    }
    if (!anchors.workspace.empty())
      add_tree(anchors.workspace, Open(anchors.workspace, O_PATH).value_or(Fd()), true);
  }
  FileTrees files(std::move(trees));

  const IsUntrustedLink in_pod_files = [&files](const auto& link) {
    return PodMayHaveMade(link, files);
  };
  PrefixResolver prefixes(anchors, files,
                          in_pod ? in_pod_files : UntrustedLinksOnHost(policy, anchors));
  for (Rule& rule : policy.rules) {
    if (rule.of_runtime) continue;
    prefixes.Add(rule, rule.match, false);
    for (Clause& except : rule.except) prefixes.Add(rule, except, true);
  }
  // No file can be opened through such a chain, so the rule loses nothing by it.
  if (!is_pod) RETURN_IF_ERROR(prefixes.status);
  std::vector<AnyOf*> widened;
  AppendPatterns(std::move(prefixes.added), is_pod, widened);
  AppendPatterns(SearchForLinks(policy, anchors, files), is_pod, widened);
  if (is_pod) KeepWithinLimits(policy, anchors, std::move(widened));
  return absl::OkStatus();
}

absl::Status ResolveLinksInTrees(Policy& policy, const Anchors& anchors,
                                 std::vector<MountedTree> trees) {
  ASSIGN_OR_RETURN(const Fd root, Open("/", O_PATH));
  if (!policy.image) trees.push_back({"/", root.get()});
  FileTrees files(std::move(trees));
  std::vector<AnyOf*> widened;
  AppendPatterns(SearchForLinks(policy, anchors, files), false, widened);
  return absl::OkStatus();
}

}  // namespace picket
