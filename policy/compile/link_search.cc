#include "policy/compile/link_search.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <set>
#include <span>

#include "absl/strings/str_split.h"
#include "base/files.h"
#include "policy/compile/pattern.h"

namespace picket {

namespace {

class LinkSearch {
 public:
  LinkSearch(Policy& policy, const Anchors& anchors, FileTrees& files)
      : files_(files),
        anchors_(anchors),
        is_pod_(policy.tier == TierName::kPod),
        has_image_(policy.image) {
    for (Rule& rule : policy.rules) {
      if (rule.of_runtime ||
          (rule.kind != PK_FILE && rule.kind != PK_CONNECT && rule.kind != PK_LISTEN))
        continue;
      for (Condition& condition : rule.match.conditions) {
        if (condition.field != Field::kPath) continue;
        for (AnyOf& values : condition.all) AddGlobs(rule, values, false);
      }
      for (Clause& except : rule.except) {
        const Condition* path = except.Find(Field::kPath);
        if (path != nullptr && except.conditions.size() == 1 && path->all.size() == 1)
          AddGlobs(rule, except.conditions[0].all[0], true);
      }
    }
  }

  std::vector<AddedPattern> Run() && {
    for (const MountedTree& tree : files_.trees()) {
      if (tree.searched) Enqueue({tree.path, StatesAt(tree.path)});
    }
    for (; !queue_.empty() && HasBudget(); queue_.pop_front()) Search(queue_.front());
    return std::move(added_);
  }

 private:
  // One alternative of a pattern, with its anchor spelt out.
  struct Glob {
    const Rule* rule;
    AnyOf* values;
    Location where;
    bool excepts;
    // The baseline is in every policy, and must not make every start read the whole workspace.
    bool shallow;
    std::vector<Segment> written;
    std::vector<Segment> segments;  // the same, but heeding `ignore_case`
  };
  // A glob, and how many of its segments a path has used up.
  using State = std::pair<size_t, size_t>;
  using States = std::set<State>;
  struct Folder {
    std::string path;
    States states;
    size_t depth = 0;
  };

  void AddGlobs(const Rule& rule, AnyOf& values, bool excepts) {
    const bool shallow = !excepts && rule.where.file && *rule.where.file == "picket:baseline";
    for (const Value& value : values) {
      for (Pattern& pattern : ParsePathPattern(value.text).value_or(std::vector<Pattern>())) {
        if (pattern.anchor != PK_AT_ROOT) {
          const std::vector<Segment> top =
              SegmentsOf(pattern.anchor == PK_AT_HOME ? anchors_.home : anchors_.workspace);
          pattern.segments.insert(pattern.segments.begin(), top.begin(), top.end());
        }
        std::vector<Segment> written = pattern.segments;
        if (rule.ignore_case) IgnoreCase(pattern);
        globs_.push_back({&rule, &values, value.where, excepts, shallow, std::move(written),
                          std::move(pattern.segments)});
      }
    }
  }

  static std::vector<Segment> SegmentsOf(const std::string& path) {
    std::vector<Segment> segments;
    for (const absl::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
      Segment& segment = segments.emplace_back();
      for (const char byte : name) segment.tokens.push_back({.byte = byte});
    }
    return segments;
  }

  bool HasBudget() const {
    constexpr size_t kMostWorkInPod = 20'000;
    return !is_pod_ || entries_ + files_.steps() < first_step_ + kMostWorkInPod;
  }

  bool IsDone(const State& state) const {
    return state.second == globs_[state.first].segments.size();
  }
  bool IsDeep(const State& state) const {
    return !IsDone(state) && globs_[state.first].segments[state.second].deep;
  }

  // `**` also matches nothing.
  void Enter(State state, States& states) const {
    for (states.insert(state); IsDeep(state); states.insert(state)) state.second++;
  }

  States Step(const States& states, absl::string_view name, bool ends_shallow = false) const {
    States next;
    for (const State& state : states) {
      const Glob& glob = globs_[state.first];
      if (IsDeep(state)) {
        if (!ends_shallow || !glob.shallow) Enter(state, next);
      } else if (!IsDone(state) && Matches(glob.segments[state.second], name)) {
        Enter({state.first, state.second + 1}, next);
      }
    }
    return next;
  }

  States StatesAt(const std::string& path) const {
    States states;
    for (size_t glob = 0; glob < globs_.size(); ++glob) Enter({glob, 0}, states);
    for (const absl::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty()))
      states = Step(states, name);
    return states;
  }

  // Drops the states of rules that except the path itself or, for a folder, all that is in it.
  void DropExcepted(States& states, bool is_folder) const {
    std::set<const Rule*> excepted;
    for (const State& state : states) {
      const bool holds =
          is_folder ? IsDeep(state) && IsDone({state.first, state.second + 1}) : IsDone(state);
      if (holds && globs_[state.first].excepts) excepted.insert(globs_[state.first].rule);
    }
    std::erase_if(states,
                  [&](const State& state) { return excepted.contains(globs_[state.first].rule); });
  }

  void Enqueue(Folder folder) {
    DropExcepted(folder.states, true);
    if (std::ranges::any_of(folder.states, [this](const State& state) {
          return !IsDone(state) && !globs_[state.first].excepts;
        }))
      queue_.push_back(std::move(folder));
  }

  void Search(const Folder& folder) {
    Fd opened = files_.Open(folder.path, O_RDONLY | O_DIRECTORY);
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(opened.get()), closedir);
    if (!entries) return;
    const int fd = opened.Release();
    for (const dirent* entry = nullptr; HasBudget() && (entry = readdir(entries.get())) != nullptr;
         ++entries_) {
      const absl::string_view name = entry->d_name;
      mode_t type = DTTOIF(entry->d_type);
      if (struct stat info{};
          type == 0 && fstatat(fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
        type = info.st_mode;
      if (S_ISLNK(type)) {
        Follow(AbsolutePath(name, folder.path), Step(folder.states, name));
      } else if (S_ISDIR(type) && name != "." && name != "..") {
        Enqueue({AbsolutePath(name, folder.path), Step(folder.states, name, folder.depth > 0),
                 folder.depth + 1});
      }
    }
  }

  // Elsewhere, the sandbox has nothing of the host's.
  bool IsVisible(const std::string& path) const {
    if (IsKernelPath(path)) return false;
    return is_pod_ || has_image_ || IsWithin(path, "/usr") || IsWithin(path, "/opt") ||
           std::ranges::any_of(files_.trees(), [&path](const MountedTree& tree) {
             return tree.path != "/" && (IsWithin(path, tree.path) || IsWithin(tree.path, path));
           });
  }

  void Follow(const std::string& link, States states) {
    // A glob that begins with `**` is in these two states everywhere.
    const auto says_nothing = [this](const State& state) {
      return globs_[state.first].excepts || (state.second <= 1 && IsDeep({state.first, 0}));
    };
    if (std::ranges::all_of(states, says_nothing)) return;
    const std::optional<std::string> target = files_.Resolve(link).path;
    if (!target || !IsVisible(*target)) return;
    struct stat info{};
    const bool exists = fstat(files_.Open(*target, O_PATH).get(), &info) == 0;
    const bool is_file = exists && !S_ISDIR(info.st_mode);
    DropExcepted(states, S_ISDIR(info.st_mode));
    const States covered = StatesAt(*target);
    States onward;
    bool fresh = false;
    for (const State& state : states) {
      const Glob& glob = globs_[state.first];
      if (!glob.excepts && (covered.contains(state) || (is_file && !IsDone(state)))) continue;
      onward.insert(state);
      const State before{state.first, state.second - 1};
      const bool implied =
          !is_file && state.second > 0 && IsDeep(before) && states.contains(before);
      if (glob.excepts || implied) continue;
      std::string text = EscapeGlob(*target);
      for (const Segment& segment : std::span(glob.written).subspan(state.second))
        absl::StrAppend(&text, "/", GlobOf(segment));
      if (!known_.emplace(glob.values, text).second) continue;
      added_.push_back({glob.values, {std::move(text), glob.where}});
      fresh = true;
    }
    const auto holds_target = [&target](const MountedTree& tree) {
      return (tree.searched || tree.path != "/") && IsWithin(*target, tree.path);
    };
    if (fresh && !is_file && std::ranges::any_of(files_.trees(), holds_target))
      Enqueue({*target, std::move(onward)});
  }

  FileTrees& files_;
  const Anchors& anchors_;
  const bool is_pod_;
  const bool has_image_;
  const size_t first_step_ = files_.steps();
  size_t entries_ = 0;
  std::vector<Glob> globs_;
  std::deque<Folder> queue_;  // breadth first, so that a bounded search sees the top
  std::set<std::pair<const AnyOf*, std::string>> known_;
  std::vector<AddedPattern> added_;
};

}  // namespace

std::vector<AddedPattern> SearchForLinks(Policy& policy, const Anchors& anchors, FileTrees& files) {
  if (std::ranges::none_of(files.trees(), &MountedTree::searched)) return {};
  return LinkSearch(policy, anchors, files).Run();
}

}  // namespace picket
