#include "audit/trail/node_key.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>

#include "absl/strings/escaping.h"
#include "base/files.h"

namespace picket {

namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Digest = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

template <size_t N>
std::string Hex(const std::array<uint8_t, N>& bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), N});
}

bool IsHex(absl::string_view text, size_t digits) {
  return text.size() == digits && std::ranges::all_of(text, absl::ascii_isxdigit);
}

std::string RetiredKeyOf(const StateFolder& state) { return state.private_key() + ".old"; }

template <typename Writer>
absl::Status SavePem(const std::string& path, mode_t mode, Writer write) {
  const Bio pem(BIO_new(BIO_s_mem()), BIO_free);
  if (write(pem.get()) != 1) return Error("cannot encode ", path);
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(pem.get(), &text);
  return ReplaceFile(path, {text, size}, mode);
}

}  // namespace

void Sha256(absl::string_view bytes, std::string& hex) {
  SHA256_CTX context;
  std::array<uint8_t, SHA256_DIGEST_LENGTH> hash{};
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(hash.data(), &context);
  hex.resize(2 * hash.size());
  boost::algorithm::hex_lower(hash, hex.data());
}

std::string Sha256(absl::string_view bytes) {
  std::string hex;
  Sha256(bytes, hex);
  return hex;
}

Sha256Stream::Sha256Stream() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  EVP_DigestInit(context_.get(), EVP_sha256());
}

void Sha256Stream::Add(absl::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256Stream::Finish() {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> hash{};
  EVP_DigestFinal(context_.get(), hash.data(), nullptr);
  return Hex(hash);
}

absl::StatusOr<std::string> Sha256OfFile(const Fd& file, absl::string_view name, const Fd& copy) {
  Sha256Stream digest;
  std::array<char, 64 << 10> buffer;
  for (ssize_t count = 0; (count = read(file.get(), buffer.data(), buffer.size())) != 0;) {
    RETURN_IF_ERROR(Check(count, "cannot read ", name));
    digest.Add({buffer.data(), static_cast<size_t>(count)});
    if (copy.valid())
      RETURN_IF_ERROR(WriteAll(copy.get(), {buffer.data(), static_cast<size_t>(count)}));
  }
  return digest.Finish();
}

absl::StatusOr<NodeKey> NodeKey::ReadOrMake(const std::string& path) {
  NodeKey node;
  const bool exists = access(path.c_str(), F_OK) == 0;
  if (exists) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
    const Bio pem(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
    node.key_.reset(PEM_read_bio_PrivateKey(pem.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  } else {
    node.key_.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  }
  EVP_PKEY* key = node.key_.get();
  std::array<uint8_t, 32> raw{};
  size_t size = raw.size();
  if (key == nullptr || EVP_PKEY_is_a(key, "ED25519") != 1 ||
      EVP_PKEY_get_raw_public_key(key, raw.data(), &size) != 1) {
    return Error(path,
                 " is not an Ed25519 private key; restore it, or remove it to have a new one made");
  }
  node.public_key_ = Hex(raw);
  if (!exists) {
    RETURN_IF_ERROR(SavePem(path, 0600, [key](BIO* pem) {
      return PEM_write_bio_PrivateKey(pem, key, nullptr, nullptr, 0, nullptr, nullptr);
    }));
  }
  return node;
}

absl::Status NodeKey::SavePublic(const std::string& path) const {
  return SavePem(path, 0644, [this](BIO* pem) { return PEM_write_bio_PUBKEY(pem, key_.get()); });
}

absl::StatusOr<NodeKey> NodeKey::Load(const StateFolder& state) {
  ASSIGN_OR_RETURN(NodeKey node, ReadOrMake(state.private_key()));
  RETURN_IF_ERROR(node.SavePublic(state.public_key()));
  if (access(RetiredKeyOf(state).c_str(), F_OK) != 0) return node;
  ASSIGN_OR_RETURN(NodeKey retired, ReadOrMake(RetiredKeyOf(state)));
  node.retired_ = std::make_shared<NodeKey>(std::move(retired));
  return node;
}

absl::Status NodeKey::Retire(const StateFolder& state) const {
  RETURN_IF_ERROR(MakeFolder(state.earlier_keys(), 0755));
  RETURN_IF_ERROR(SavePublic(absl::StrCat(state.earlier_keys(), "/", public_key_, ".pub")));
  if (access(RetiredKeyOf(state).c_str(), F_OK) == 0)
    return Error(
        "a trail is still open under the key before this one; restart the agent, and try again");
  return Check(rename(state.private_key().c_str(), RetiredKeyOf(state).c_str()), "cannot retire ",
               state.private_key());
}

void NodeKey::ForgetRetired(const StateFolder& state) { unlink(RetiredKeyOf(state).c_str()); }

absl::StatusOr<std::string> NodeKey::Sign(absl::string_view message) const {
  const Digest context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<uint8_t, 64> signature{};
  size_t size = signature.size();
  if (EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
      EVP_DigestSign(context.get(), signature.data(), &size,
                     reinterpret_cast<const uint8_t*>(message.data()), message.size()) != 1) {
    return Error("cannot sign the trail");
  }
  return Hex(signature);
}

absl::StatusOr<PublicKey> PublicKey::Parse(absl::string_view text, const std::string& source) {
  PublicKey key;
  const std::string raw = IsHex(text, 64) ? boost::algorithm::unhex(std::string(text)) : "";
  const Bio pem(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  key.key_.reset(raw.empty() ? PEM_read_bio_PUBKEY(pem.get(), nullptr, nullptr, nullptr)
                             : EVP_PKEY_new_raw_public_key(
                                   EVP_PKEY_ED25519, nullptr,
                                   reinterpret_cast<const uint8_t*>(raw.data()), raw.size()),
                 EVP_PKEY_free);
  std::array<uint8_t, 32> bytes{};
  size_t size = bytes.size();
  if (!key.key_ || EVP_PKEY_is_a(key.key_.get(), "ED25519") != 1 ||
      EVP_PKEY_get_raw_public_key(key.key_.get(), bytes.data(), &size) != 1)
    return Error(source, " is not an Ed25519 public key, such as `picket key` prints");
  key.hex_ = Hex(bytes);
  return key;
}

bool PublicKey::Verifies(absl::string_view message, absl::string_view signature) const {
  if (!IsHex(signature, 128) || absl::AsciiStrToLower(signature) != signature) return false;
  const std::string bytes = boost::algorithm::unhex(std::string(signature));
  const Digest context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
         EVP_DigestVerify(context.get(), reinterpret_cast<const uint8_t*>(bytes.data()),
                          bytes.size(), reinterpret_cast<const uint8_t*>(message.data()),
                          message.size()) == 1;
}

}  // namespace picket
