#include "policy/links.h"

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "policy/pattern.h"

namespace picket {

namespace {

class Resolver {
 public:
  explicit Resolver(const Anchors& anchors) : anchors_(anchors) {}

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
    if (literal.empty() || (!trust_workspace && IsWithin(literal, anchors_.workspace)))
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
    const std::string joined = AbsolutePath(NameOf(path), Real(ParentOf(path)));
    char first = 0;
    const bool is_link = readlink(joined.c_str(), &first, 1) > 0;
    return known_[path] = is_link ? RealPath(joined).value_or(joined) : joined;
  }

  const Anchors& anchors_;
  absl::flat_hash_map<std::string, std::string> known_;
};

}  // namespace

void ResolveLinks(Policy& policy, const Anchors& anchors) {
  Resolver resolver(anchors);
  for (Rule& rule : policy.rules) {
    resolver.paths_are_files = rule.kind != PK_HTTP;
    resolver.Extend(rule.match, false);
    for (Clause& except : rule.except) resolver.Extend(except, true);
  }
}

}  // namespace picket
