// The public keys by which trails are verified.
#ifndef PICKET_AUDIT_TRAIL_TRUSTED_KEYS_H_
#define PICKET_AUDIT_TRAIL_TRUSTED_KEYS_H_

#include <string>
#include <vector>

#include "audit/trail/node_key.h"

namespace picket {

class TrustedKeys {
 public:
  // Each source is 64 hex digits, a file of one or more keys, or a folder of such files. Without
  // any, they are this node's key and those that it has had.
  static absl::StatusOr<TrustedKeys> Read(const std::vector<std::string>& sources,
                                          const StateFolder& state);

  // Null where that key is not among them.
  const PublicKey* Find(const std::string& hex) const;
  // There is at least one.
  const std::vector<PublicKey>& all() const { return keys_; }

 private:
  absl::Status AddFile(const std::string& path);
  absl::Status AddText(absl::string_view text, const std::string& source);

  std::vector<PublicKey> keys_;
};

// The files of this node's public keys, with the current one first.
std::vector<std::string> KeyFilesOf(const StateFolder& state);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_TRUSTED_KEYS_H_
