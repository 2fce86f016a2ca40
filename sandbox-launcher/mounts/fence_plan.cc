#include "sandbox-launcher/mounts/fence_plan.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/files.h"
#include "policy/compile/pattern.h"
#include "policy/parse/rule.h"

namespace picket {
namespace {

// Each mount slows the start.
constexpr size_t kMostPlaces = 256;

// What a pattern without wildcards, or with only a final `**`, stands for.
struct Place {
  std::string path;
  bool whole_tree = false;
};

std::optional<Place> PlaceOf(const Pattern& pattern, const Anchors& anchors) {
  Place place;
  if (pattern.anchor != PK_AT_ROOT)
    place.path = pattern.anchor == PK_AT_HOME ? anchors.home : anchors.workspace;
  for (const Segment& segment : pattern.segments) {
    if (std::exchange(place.whole_tree, segment.deep)) return std::nullopt;
    if (segment.deep) continue;
    place.path += '/';
    for (const GlobToken& token : segment.tokens) {
      if (token.type != GlobToken::Type::kByte) return std::nullopt;
      place.path += token.byte;
    }
  }
  if (place.path.empty()) place.path = "/";
  return place;
}

struct Places {
  std::vector<Place> found;
  bool complete = true;  // no pattern was left out
};

Places PlacesOf(const Clause& clause, const Anchors& anchors) {
  const Condition* paths = clause.Find(Field::kPath);
  if (paths == nullptr) return {{{"/", true}}};
  if (paths->all.size() > 1) return {.complete = false};
  Places places;
  for (const Value& value : paths->all[0]) {
    for (const Pattern& pattern : ParsePathPattern(value.text).value_or(std::vector<Pattern>())) {
      const std::optional<Place> place = PlaceOf(pattern, anchors);
      if (place) places.found.push_back(*place);
      places.complete &= place.has_value();
    }
  }
  return places;
}

bool HasOnly(const Clause& clause, const std::set<Field>& fields) {
  return std::all_of(
      clause.conditions.begin(), clause.conditions.end(),
      [&fields](const Condition& condition) { return fields.contains(condition.field); });
}

class Planner {
 public:
  Planner(const std::vector<PlannedMount>& mounts, const Anchors& anchors, const Policy& policy)
      : mounts_(mounts), anchors_(anchors), has_image_(policy.image) {}

  void Add(Rule& rule) {
    if (rule.kind != PK_FILE || !rule.blocks() || rule.rate || rule.ignore_case ||
        rule.of_runtime || !HasOnly(rule.match, {Field::kPath, Field::kAccess}))
      return;
    const uint32_t accesses = AccessesOf(rule);
    const Places places = PlacesOf(rule.match, anchors_);
    if ((accesses & PK_READ) != 0) {
      // A decoy is read-only too.
      if (rule.except.empty() && Cover(places)) rule.fenced = accesses;
    } else if (accesses == PK_CHANGE || rule.require == Strength::kPrevented) {
      // A mount refuses every kind of change, which a rule on some kinds has to ask for.
      if (Seal(places, rule.except)) rule.fenced = accesses;
    }
  }

  std::vector<Fence> Finish() {
    for (const PlannedMount& mount : mounts_) {
      if (mount.writable && IsSealed(mount.path)) edges_.insert(mount.path);
    }
    std::map<std::string, Fence::Type> types;
    for (const std::string& path : edges_)
      types[path] = IsSealed(path) ? Fence::Type::kReadOnly : Fence::Type::kWritable;
    for (const std::string& path : covered_) types[path] = Fence::Type::kDecoy;
    std::vector<Fence> fences;
    std::set<std::string> pinned;
    for (const auto& [path, type] : types) {
      if (IsBelowDecoy(path)) continue;
      const PlannedMount* mount = MountOf(path);
      for (std::string above = ParentOf(path);
           IsWritable(path) && above.size() > mount->path.size(); above = ParentOf(above)) {
        if (pinned.insert(above).second) fences.push_back({Fence::Type::kPinned, above});
      }
      fences.push_back({type, path});
    }
    return fences;
  }

 private:
  struct Sealed {
    std::vector<std::string> tops;
    std::vector<std::string> holes;
  };

  const PlannedMount* MountOf(const std::string& path) const {
    const auto mount =
        std::find_if(mounts_.rbegin(), mounts_.rend(),
                     [&path](const PlannedMount& each) { return IsWithin(path, each.path); });
    return mount == mounts_.rend() ? nullptr : &*mount;
  }

  bool IsWritable(const std::string& path) const {
    const PlannedMount* mount = MountOf(path);
    // A fence that allows writing must not lift what the host has made read-only.
    struct statvfs host{};
    return mount != nullptr && mount->writable &&
           (mount->type != PlannedMount::Type::kHost || statvfs(path.c_str(), &host) != 0 ||
            (host.f_flag & ST_RDONLY) == 0);
  }

  // Only what is there from the start, and is all that the pattern means, can be mounted on.
  bool CanMount(const Place& place) const {
    const PlannedMount* mount = MountOf(place.path);
    if (edges_.size() + covered_.size() >= kMostPlaces) return false;
    if (mount != nullptr && mount->type != PlannedMount::Type::kHost)
      return place.whole_tree && mount->path == place.path;
    if (mount == nullptr && has_image_) return false;
    const bool shown = mount != nullptr || std::any_of(kSystemFolders.begin(), kSystemFolders.end(),
                                                       [&place](const char* folder) {
                                                         return IsWithin(place.path, folder);
                                                       });
    struct stat info{};
    return shown && RealPath(place.path) == place.path && lstat(place.path.c_str(), &info) == 0 &&
           (S_ISREG(info.st_mode) || (S_ISDIR(info.st_mode) && place.whole_tree));
  }

  // These two fence what they can, and return whether that is all.
  bool Cover(const Places& places) {
    bool complete = places.complete;
    for (const Place& place : places.found) {
      const bool possible = CanMount(place) && !IsWithin(anchors_.workspace, place.path);
      if (possible) covered_.insert(place.path);
      complete &= possible;
    }
    return complete;
  }

  bool Seal(const Places& places, const std::vector<Clause>& exceptions) {
    Sealed sealed;
    for (const Clause& except : exceptions) {
      const Places holes = PlacesOf(except, anchors_);
      if (!holes.complete || !HasOnly(except, {Field::kPath})) return false;
      for (const Place& hole : holes.found) {
        if (IsWritable(hole.path) && (!hole.whole_tree || !CanMount(hole))) return false;
        if (hole.whole_tree) sealed.holes.push_back(hole.path);
      }
    }
    bool complete = places.complete;
    for (const Place& place : places.found) {
      const bool possible = !IsWritable(place.path) || CanMount(place);
      if (possible && (place.whole_tree || IsWritable(place.path)))
        sealed.tops.push_back(place.path);
      complete &= possible;
    }
    if (sealed.tops.empty()) return complete;
    for (const std::vector<std::string>& paths : {sealed.tops, sealed.holes})
      std::copy_if(paths.begin(), paths.end(), std::inserter(edges_, edges_.end()),
                   [this](const std::string& path) { return IsWritable(path); });
    sealed_.push_back(std::move(sealed));
    return complete;
  }

  bool IsSealed(const std::string& path) const {
    const auto holds = [&path](const std::string& folder) { return IsWithin(path, folder); };
    return std::any_of(sealed_.begin(), sealed_.end(), [&holds](const Sealed& rule) {
      return std::any_of(rule.tops.begin(), rule.tops.end(), holds) &&
             std::none_of(rule.holes.begin(), rule.holes.end(), holds);
    });
  }

  bool IsBelowDecoy(const std::string& path) const {
    return std::any_of(covered_.begin(), covered_.end(), [&path](const std::string& top) {
      return path != top && IsWithin(path, top);
    });
  }

  const std::vector<PlannedMount>& mounts_;
  const Anchors& anchors_;
  const bool has_image_;
  std::vector<Sealed> sealed_;
  std::set<std::string> edges_;  // where writing may begin or cease to be allowed
  std::set<std::string> covered_;
};

}  // namespace

std::vector<Fence> PlanFences(const std::vector<PlannedMount>& mounts, const Anchors& anchors,
                              Policy& policy) {
  if (CanRefuse(policy.hooks) && !policy.root) return {};
  Planner planner(mounts, anchors, policy);
  for (Rule& rule : policy.rules) planner.Add(rule);
  return planner.Finish();
}

void AddPolicyFileRule(const MountPlan& mount_plan, Policy& policy) {
  AnyOf paths;
  for (const std::string& file : policy.files) {
    const std::string path = RealPath(file).value_or("");
    const PlannedMount* mount = mount_plan.MountOf(path);
    if (mount != nullptr && mount->writable && mount->type == PlannedMount::Type::kHost)
      paths.push_back({EscapeGlob(path), {}});
  }
  if (paths.empty()) return;
  // Without `chmod`, for which seccomp would refuse extended attributes on every file.
  AnyOf accesses = {{"write", {}}, {"create", {}}, {"delete", {}}, {"rename", {}}};
  policy.rules.push_back(
      {.id = "picket:policy-file",
       .built_in = true,
       .fenced = PK_CHANGE,
       .kind = PK_FILE,
       .match = {{{Field::kPath, {std::move(paths)}}, {Field::kAccess, {std::move(accesses)}}}},
       .action = PK_DENY,
       .severity = "high",
       .reason = "A run's policy is read-only to its workload."});
}

}  // namespace picket
