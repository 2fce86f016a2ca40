#include "policy/links.h"

#include <climits>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "policy/pattern.h"

namespace picket {

namespace {

class Resolver {
 public:
  Resolver(const Anchors& anchors, std::string image, bool shares_workspace)
      : anchors_(anchors), image_(std::move(image)), shares_workspace_(shares_workspace) {}

  void Extend(Clause& clause, bool excepts) {
    for (Condition& condition : clause.conditions) {
      const bool executable = condition.field <= Field::kAncestor;
      if (!executable && !(condition.field == Field::kPath && paths_are_files)) continue;
      for (AnyOf& values : condition.all) {
        for (size_t i = 0, count = values.size(); i < count; ++i) {
          // A link that an earlier run left in the workspace must not widen an exception to files.
          if (auto resolved = Resolve(values[i].text, !excepts || executable))
            values.push_back({*resolved, values[i].where});
        }
      }
    }
  }

  bool paths_are_files = true;

 private:
  std::optional<std::string> Resolve(absl::string_view pattern, bool trust_workspace) {
    const pk_anchor anchor = ConsumeAnchor(pattern);
    if (anchor == PK_AT_HOME || !absl::StartsWith(pattern, "/")) return std::nullopt;
    const size_t special = pattern.find_first_of("\\*?[{$");
    const size_t split = special == absl::string_view::npos ? absl::StripSuffix(pattern, "/").size()
                                                            : pattern.rfind('/', special);
    const std::string literal =
        absl::StrCat(anchor == PK_AT_WORKSPACE ? anchors_.workspace : "", pattern.substr(0, split));
    if (literal.empty() ||
        (!trust_workspace && !anchors_.workspace.empty() && IsWithin(literal, anchors_.workspace)))
      return std::nullopt;
    // These are the sandbox's own, and a link in the host's says nothing about them.
    if (IsWithin(literal, "/proc") || IsWithin(literal, "/dev")) return std::nullopt;
    const std::string real = Real(AbsolutePath(literal, "/"));
    if (real == literal) return std::nullopt;
    return absl::StrCat(EscapeGlob(real), pattern.substr(split));
  }

  // Resolves as much of the path as exists.
  std::string Real(const std::string& path) {
    if (path == "/") return path;
    if (const auto known = known_.find(path); known != known_.end()) return known->second;
    std::string joined = AbsolutePath(NameOf(path), Real(ParentOf(path)));
    std::string target(PATH_MAX, '\0');
    const std::string on_host =
        (shares_workspace_ && IsWithin(joined, anchors_.workspace) ? "" : image_) + joined;
    target.resize(std::max<ssize_t>(0, readlink(on_host.c_str(), target.data(), target.size())));
    // Noted first, which ends a loop of links.
    known_[path] = joined;
    if (target.empty()) return joined;
    const std::string real = Real(AbsolutePath(target, ParentOf(joined)));
    return known_[path] = real;
  }

  const Anchors& anchors_;
  const std::string image_;
  const bool shares_workspace_;  // with the host, at the same path
  absl::flat_hash_map<std::string, std::string> known_;
};

}  // namespace

absl::Status ResolveLinks(Policy& policy, const Anchors& anchors, const std::string& image) {
  Resolver resolver(anchors, image, policy.tier != TierName::kPod);
  for (Rule& rule : policy.rules) {
    if (rule.of_runtime) continue;
    resolver.paths_are_files = rule.kind != PK_HTTP;
    resolver.Extend(rule.match, false);
    for (Clause& except : rule.except) resolver.Extend(except, true);
  }
  return absl::OkStatus();
}

}  // namespace picket
