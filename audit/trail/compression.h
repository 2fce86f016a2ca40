// Compresses trails that have ended, and opens them again.
#ifndef PICKET_AUDIT_TRAIL_COMPRESSION_H_
#define PICKET_AUDIT_TRAIL_COMPRESSION_H_

#include <stop_token>
#include <string>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

inline constexpr absl::string_view kCompressedSuffix = ".zst";

bool IsCompressed(const std::string& trail);

// Replaces the file by a zstd one with the same owner, access list and time, and returns its path.
// After a failure, or a stop, the plain file is as it was.
absl::StatusOr<std::string> CompressTrail(const std::string& trail, const std::stop_token& stop);

// Opens the file or, if it has been compressed since it was named, what became of it.
absl::StatusOr<Fd> OpenTrailFile(const std::string& trail);

// The last whole record of a plain or a compressed trail. Empty if there is none.
std::string LastRecordOf(const std::string& trail);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_COMPRESSION_H_
