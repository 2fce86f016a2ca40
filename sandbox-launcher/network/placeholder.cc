#include "sandbox-launcher/network/placeholder.h"

#include <openssl/hmac.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "absl/strings/escaping.h"
#include "base/files.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

constexpr size_t kPlaceholderKeyBytes = 32;

absl::StatusOr<std::string> LoadPlaceholderKey(const StateFolder& state) {
  const RootRights root;
  const std::string path = state.path() + "/placeholder.key";
  if (access(path.c_str(), F_OK) != 0) {
    std::string key(kPlaceholderKeyBytes, '\0');
    arc4random_buf(key.data(), key.size());
    const std::string draft = absl::StrCat(path, ".", getpid());
    RETURN_IF_ERROR(ReplaceFile(draft, key, 0600));
    // Of two runs that start together, the first one's stays.
    std::ignore = link(draft.c_str(), path.c_str());
    unlink(draft.c_str());
  }
  ASSIGN_OR_RETURN(std::string key, ReadFile(path));
  if (key.size() != kPlaceholderKeyBytes)
    return Error(path, " is damaged; delete it, and Picket makes new placeholders");
  return key;
}

}  // namespace

absl::StatusOr<std::string> PlaceholderFor(const Caller& caller, const std::string& secret) {
  constexpr size_t kBytes = 20;
  ASSIGN_OR_RETURN(const std::string key, LoadPlaceholderKey(caller.state));
  const std::string owner = absl::StrCat(caller.uid, " ", secret);
  std::array<unsigned char, EVP_MAX_MD_SIZE> code{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(owner.data()), owner.size(), code.data(),
           nullptr) == nullptr)
    return Error("cannot compute a placeholder");
  return "picket-" + absl::BytesToHexString({reinterpret_cast<const char*>(code.data()), kBytes});
}

}  // namespace picket
