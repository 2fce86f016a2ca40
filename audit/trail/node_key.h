// The node's Ed25519 key, which signs trails, and the hash that chains them.
#ifndef PICKET_AUDIT_TRAIL_NODE_KEY_H_
#define PICKET_AUDIT_TRAIL_NODE_KEY_H_

#include <openssl/types.h>

#include <memory>
#include <string>

#include "audit/trail/state_folder.h"
#include "base/fd.h"
#include "base/status.h"

namespace picket {

// In hex.
std::string Sha256(absl::string_view bytes);
// The same, reusing the memory of `hex`.
void Sha256(absl::string_view bytes, std::string& hex);

// The same for bytes that come in pieces.
class Sha256Stream {
 public:
  Sha256Stream();
  void Add(absl::string_view bytes);
  std::string Finish();

 private:
  std::shared_ptr<EVP_MD_CTX> context_;
};

// The same for the rest of a file, which it also writes to `copy` if that is valid.
absl::StatusOr<std::string> Sha256OfFile(const Fd& file, absl::string_view name,
                                         const Fd& copy = Fd());

class PublicKey {
 public:
  // PEM, or 64 hex digits. `source` names it in an error.
  static absl::StatusOr<PublicKey> Parse(absl::string_view text, const std::string& source);

  // `signature` is in hex, like the key's own name.
  bool Verifies(absl::string_view message, absl::string_view signature) const;
  const std::string& hex() const { return hex_; }

 private:
  std::shared_ptr<EVP_PKEY> key_;
  std::string hex_;
};

class NodeKey {
 public:
  // Makes the key on first use.
  static absl::StatusOr<NodeKey> Load(const StateFolder& state);

  // Has the next Load make a new key. The public half of this one is kept for good, and the private
  // half until ForgetRetired.
  absl::Status Retire(const StateFolder& state) const;
  static void ForgetRetired(const StateFolder& state);
  // The key before this one, for as long as a trail that it began may be open. Otherwise null.
  const NodeKey* retired() const { return retired_.get(); }

  // In hex.
  absl::StatusOr<std::string> Sign(absl::string_view message) const;

  // The public key's 32 bytes, in hex.
  const std::string& public_key() const { return public_key_; }

 private:
  // Without a file, makes a new one.
  static absl::StatusOr<NodeKey> ReadOrMake(const std::string& path);
  absl::Status SavePublic(const std::string& path) const;

  std::shared_ptr<EVP_PKEY> key_;
  std::string public_key_;
  std::shared_ptr<const NodeKey> retired_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_NODE_KEY_H_
