#include "audit/analysis/family.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

namespace picket {

namespace {

// A workload decides how many there are. The dead are kept a while, since a gateway's records lag.
constexpr size_t kMaxMembers = 1 << 16;
constexpr size_t kMaxExited = 256;
constexpr int kMaxGenerations = 64;

// The parent of a process that was born before its trail began.
std::shared_ptr<const Family::Member> RebuildParent(const RecordedEvent& deed) {
  std::shared_ptr<Family::Member> parent;
  for (const Program& program :
       std::span(deed.forebears).last(std::min<size_t>(deed.forebears.size(), kMaxGenerations)))
    parent = std::make_shared<Family::Member>(Family::Member{.program = program, .parent = parent});
  parent->command_line = absl::StrJoin(deed.parent_args, " ");
  return parent;
}

}  // namespace

Family::Member& Family::Track(const RecordedEvent& deed) {
  const Event& event = deed.event;
  if (members_.size() > kMaxMembers) members_.erase(members_.begin());
  if (event.kind == PK_EXIT) exited_.emplace_back(deed.process);
  if (exited_.size() > kMaxExited) {
    members_.erase(exited_.front());
    exited_.pop_front();
  }
  const auto parent = event.kind == PK_FORK ? members_.find(deed.parent_process) : members_.end();
  const std::shared_ptr<Member> elder = parent == members_.end() ? nullptr : parent->second;
  std::shared_ptr<Member>& known = members_[deed.process];
  if (elder) {
    known = std::make_shared<Member>(*elder);
    if (known->lineage) known->lineage = Descend(*known->lineage);
    // Past that depth the eldest are forgotten.
    known->parent = ++known->generation < kMaxGenerations
                        ? elder
                        : std::make_shared<Member>(Member{elder->program, elder->command_line});
    known->generation %= kMaxGenerations;
  }
  if (!known) known = std::make_shared<Member>(Member{event.program});
  if (deed.type == "process") {
    known->program = event.program;
    known->lineage.reset();
    if (!event.args.empty()) {
      known->command_line = absl::StrJoin(event.args, " ");
      known->cwd = deed.cwd;
    }
    if (!deed.forebears.empty()) {
      known->parent = RebuildParent(deed);
      known->generation = 0;
    }
  }
  if (event.kind != PK_EXEC) return *known;
  // Its children keep what it was.
  if (!deed.refused) known = std::make_shared<Member>(*known);
  Member& member = deed.refused ? attempt_ = *known : *known;
  member.program = event.program;
  member.command_line = absl::StrJoin(event.args, " ");
  member.cwd = deed.cwd;
  return member;
}

std::vector<Program> Family::AncestorsOf(const Member& member) {
  std::vector<Program> ancestors;
  for (const Member* elder = member.parent.get(); elder != nullptr; elder = elder->parent.get())
    ancestors.push_back(elder->program);
  std::ranges::reverse(ancestors);
  return ancestors;
}

}  // namespace picket
