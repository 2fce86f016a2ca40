// Checks a trail's chain and its signatures.
#ifndef PICKET_AUDIT_VERIFY_H_
#define PICKET_AUDIT_VERIFY_H_

#include <optional>
#include <string>

#include "audit/node_key.h"
#include "audit/trail_reader.h"

namespace picket {

struct Verification {
  // "whole", "cut", or what is wrong: "edited", "removed", "reordered", "inserted", "rewritten",
  // "other-key" or "damaged".
  std::string state;
  std::string detail;          // in words, and safe to print
  std::optional<int64_t> seq;  // of the first record that is wrong
  size_t line = 0;
  int64_t records = 0;
  int64_t signed_records = 0;
  int64_t gaps = 0;
  int64_t lost = 0;
};

// Fails only where the file cannot be opened.
absl::StatusOr<Verification> VerifyTrail(const std::string& path, const PublicKey& key);

}  // namespace picket

#endif  // PICKET_AUDIT_VERIFY_H_
