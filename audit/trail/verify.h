// Checks a trail's chain and its signatures.
#ifndef PICKET_AUDIT_TRAIL_VERIFY_H_
#define PICKET_AUDIT_TRAIL_VERIFY_H_

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/trail_reader.h"
#include "audit/trail/trusted_keys.h"

namespace picket {

enum class TrailState {
  kWhole,
  kCut,
  kUnseen,    // whole, but the start of its command was never recorded
  kRedacted,  // whole, but some records stand in for others whose hashes they give
  kEdited,
  kRemoved,
  kReordered,
  kInserted,
  kRewritten,
  kOtherKey,
  kDamaged,
  // The rest come from looking beyond one file, which the commands do.
  kReplaced,
  kMissingPiece,
  kRunning,
  kPartial,
};

// The state as `picket verify` prints it.
inline const char* StateName(TrailState state) {
  constexpr std::array kNames = {"whole",   "cut",       "unseen",        "redacted",  "edited",
                                 "removed", "reordered", "inserted",      "rewritten", "other-key",
                                 "damaged", "replaced",  "missing-piece", "running",   "partial"};
  return kNames.at(static_cast<size_t>(state));
}

struct Verification {
  TrailState state = TrailState::kDamaged;
  std::string detail;          // in words, and safe to print
  std::optional<int64_t> seq;  // of the first record that is wrong
  size_t line = 0;
  int64_t records = 0;
  int64_t signed_records = 0;
  int64_t gaps = 0;
  int64_t lost = 0;
  int64_t redacted = 0;
  std::string key;                       // that has signed it
  std::string next;                      // the piece that its end names
  std::string previous_hash;             // what its start gives as `previous.record`
  std::vector<std::string> last_hashes;  // the next piece must give one of these

  // Whether its records are as they were written, as far as they go.
  bool IsIntact() const {
    return state == TrailState::kWhole || state == TrailState::kCut ||
           state == TrailState::kUnseen || state == TrailState::kRedacted;
  }
};

// Checks a trail while something else reads it.
class TrailCheck {
 public:
  // Without keys, it takes the one that the trail names, which shows damage but not forgery.
  explicit TrailCheck(const TrustedKeys* keys = nullptr);
  ~TrailCheck();

  void Add(const Record& record, size_t line);
  // As TrailReader::ForEach, after which the result is ready.
  absl::Status ForEach(TrailReader& reader,
                       const std::function<absl::Status(const Record&)>& visit);
  const Verification& result() const { return result_; }

 private:
  class Verifier;
  std::unique_ptr<Verifier> verifier_;
  Verification result_;
};

// Fails only where the file cannot be opened.
absl::StatusOr<Verification> VerifyTrail(const std::string& path, const TrustedKeys& keys);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_VERIFY_H_
