#include "audit/trail/absent_pieces.h"

#include <algorithm>
#include <map>

#include "audit/trail/pieces.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

std::string AbsentPieces::Describe() const {
  const auto others = [](size_t count) {
    return count > 1 ? absl::StrCat(" and ", Counted(count - 1, "other piece"), " of this run were")
                     : " of this run was";
  };
  std::string text;
  if (!missing.empty())
    text = absl::StrCat("the piece ", Printable(missing[0]), others(missing.size()),
                        " removed, and not by retention");
  if (!deleted.empty())
    absl::StrAppend(&text, text.empty() ? "" : "; ", "the piece ", Printable(deleted[0].trail),
                    others(deleted.size()), " ", deleted[0].Describe());
  return text;
}

AbsentPieces FindAbsentPieces(const StateFolder& state, const std::string& trail,
                              const Verification& verification, const TrustedKeys* keys) {
  constexpr size_t kMostSought = 100'000;
  const int64_t number = PieceNumberOf(trail);
  const bool is_on_node = RealPath(ParentOf(trail)) == RealPath(state.trails());
  std::vector<std::string> absent;
  int64_t earlier = number - 1;
  for (; earlier >= 0 && absent.size() < kMostSought && !FindStored(PathOfPiece(trail, earlier));
       --earlier)
    absent.push_back(NameOf(PathOfPiece(trail, earlier)));
  if (earlier < 0 && !is_on_node) absent.clear();
  std::ranges::reverse(absent);
  if (const std::string next = PathOfPiece(trail, number + 1);
      is_on_node && verification.next == NameOf(next) && !FindStored(next) &&
      std::ranges::none_of(PiecesOf(trail), [number](const std::string& piece) {
        return PieceNumberOf(piece) > number;
      }))
    absent.push_back(verification.next);
  if (absent.empty()) return {};

  // A copy of a state folder has its own log.
  const StateFolder home = is_on_node ? state : StateFolder(ParentOf(trail) + "/..");
  std::map<std::string, Deletion> recorded;
  for (const Deletion& deletion : ReadDeletions(home, SandboxOfTrail(trail)))
    recorded[deletion.trail] = deletion;
  AbsentPieces pieces;
  for (const std::string& name : absent) {
    if (const auto found = recorded.find(name);
        found != recorded.end() &&
        (keys == nullptr || std::ranges::any_of(keys->all(), std::bind_front(&Deletion::IsSignedBy,
                                                                             &found->second)))) {
      pieces.deleted.push_back(found->second);
    } else {
      pieces.missing.push_back(name);
    }
  }
  return pieces;
}

}  // namespace picket
