// The files of one run's trail. A long run goes on in further pieces, each a whole trail that names
// the one before it, and retention may have compressed any that has ended.
#ifndef PICKET_AUDIT_TRAIL_PIECES_H_
#define PICKET_AUDIT_TRAIL_PIECES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

// The file's name as it was written: without its folder, or a suffix that compression added.
std::string WrittenNameOf(const std::string& trail);
std::string SandboxOfTrail(const std::string& trail);

// The name of the run's first piece, which stands for the run.
std::string RunOf(const std::string& trail);
// From 0.
int64_t PieceNumberOf(const std::string& trail);
// The path at which that piece of the same run is written.
std::string PathOfPiece(const std::string& trail, int64_t number);

// `trail`, or the file that it has been compressed into.
std::optional<std::string> FindStored(const std::string& trail);
// Sorted, so that the pieces of a run are together and in order.
std::vector<std::string> TrailsIn(const std::string& folder);
// The stored pieces of the run that `trail` is a piece of.
std::vector<std::string> PiecesOf(const std::string& trail);

// Those pieces as plain text, end to end. A run of several is copied to a file without a name.
absl::StatusOr<Fd> OpenWholeRun(const std::string& trail);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_PIECES_H_
