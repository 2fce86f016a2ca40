#include "sandbox-launcher/network/certificates.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <openssl/asn1.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include <array>
#include <memory>

#include "absl/strings/str_cat.h"

namespace picket {
namespace {

// Moves past a DER header, and returns the length of what it heads.
size_t SkipDerHeader(absl::string_view& bytes) {
  const auto* start = reinterpret_cast<const unsigned char*>(bytes.data());
  const unsigned char* at = start;
  long length = 0;
  int tag = 0;
  int kind = 0;
  constexpr int kMalformed = 0x80;
  if ((ASN1_get_object(&at, &length, &tag, &kind, static_cast<long>(bytes.size())) & kMalformed) !=
      0)
    return 0;
  bytes.remove_prefix(at - start);
  return length;
}

std::string BigEndian(uint64_t number, size_t size) {
  std::string bytes(size, '\0');
  for (size_t i = size; i-- > 0; number >>= 8) bytes[i] = static_cast<char>(number);
  return bytes;
}

}  // namespace

void CertificateSet::Add(std::string der) {
  if (known_.insert(der).second) all_.push_back(std::move(der));
}

size_t CertificateSet::AddPem(absl::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  size_t found = 0;
  unsigned char* bytes = nullptr;
  for (long size = 0; input && PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_X509,
                                                  input.get(), nullptr, nullptr) == 1;
       ++found) {
    Add({bytes, bytes + size});
    OPENSSL_free(bytes);
  }
  return found;
}

// By the mark before each certificate. OpenSSL cannot read JKS, and would add tens of milliseconds
// to a start for each PKCS #12 store, since it decodes every key.
size_t CertificateSet::AddJavaStore(absl::string_view store) {
  const bool is_jks = store.substr(0, 4) == "\xfe\xed\xfe\xed";
  const absl::string_view mark = is_jks ? absl::string_view("\0\5X.509", 7)
                                        : "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01";
  size_t found = 0;
  for (size_t at = store.find(mark); at != absl::string_view::npos; at = store.find(mark)) {
    store.remove_prefix(std::min(store.size(), at + mark.size() + (is_jks ? 4 : 0)));
    for (int wrappers = is_jks ? 0 : 2; wrappers > 0; --wrappers) SkipDerHeader(store);
    absl::string_view body = store;
    const size_t length = SkipDerHeader(body);
    if (length == 0) continue;
    Add(std::string(store.substr(0, store.size() - body.size() + length)));
    found++;
  }
  return found;
}

std::string CertificateSet::ToPem() const {
  std::string pem;
  for (const std::string& der : all_)
    absl::StrAppend(
        &pem, "-----BEGIN CERTIFICATE-----\n",
        absl::StrJoin(absl::StrSplit(absl::Base64Escape(der), absl::ByLength(64)), "\n"),
        "\n-----END CERTIFICATE-----\n");
  return pem;
}

std::string CertificateSet::ToJavaStore() const {
  constexpr uint32_t kVersion = 2;
  constexpr uint32_t kTrustedEntry = 2;
  const auto text = [](const std::string& value) { return BigEndian(value.size(), 2) + value; };
  std::string store = BigEndian(0xfeedfeed, 4) + BigEndian(kVersion, 4) + BigEndian(all_.size(), 4);
  for (size_t i = 0; i < all_.size(); ++i)
    absl::StrAppend(&store, BigEndian(kTrustedEntry, 4), text(absl::StrCat("picket-", i)),
                    BigEndian(0, 8), text("X.509"), BigEndian(all_[i].size(), 4), all_[i]);
  // The format ends with a digest of the password in UTF-16, a fixed phrase and all of the above.
  std::string digested;
  for (const char letter : absl::string_view("changeit")) digested += BigEndian(letter, 2);
  absl::StrAppend(&digested, "Mighty Aphrodite", store);
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(digested.data()), digested.size(), digest.data());
  return store.append(digest.begin(), digest.end());
}

}  // namespace picket
