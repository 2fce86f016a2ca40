#include "gateway/tls/authority.h"

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <cstdlib>
#include <vector>

#include "policy/address.h"

namespace picket {

namespace {

using Extensions = std::vector<std::pair<int, std::string>>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;

Authority::Key NewKey() { return {EVP_EC_gen("P-256"), EVP_PKEY_free}; }

template <typename Writer>
std::string Written(Writer write) {
  const Buffer buffer(BIO_new(BIO_s_mem()), BIO_free);
  write(buffer.get());
  char* text = nullptr;
  const long size = BIO_get_mem_data(buffer.get(), &text);
  return {text, text + size};
}

// Makes a certificate, which is self-signed if there is no issuer. Strict verifiers want both key
// identifiers.
absl::StatusOr<Authority::Certificate> Sign(const std::string& name, EVP_PKEY* key,
                                            Extensions extensions, X509* issuer,
                                            EVP_PKEY* issuer_key) {
  constexpr long kDay = 24 * 3600;
  Authority::Certificate made(X509_new(), X509_free);
  X509* certificate = made.get();
  if (issuer == nullptr) issuer = certificate;
  uint64_t serial = 0;
  arc4random_buf(&serial, sizeof(serial));
  bool ok = key != nullptr && X509_set_version(certificate, X509_VERSION_3) == 1 &&
            ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) == 1 &&
            X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay) != nullptr &&
            X509_gmtime_adj(X509_getm_notAfter(certificate), 365 * kDay) != nullptr &&
            X509_NAME_add_entry_by_NID(
                X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1 &&
            X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
            X509_set_pubkey(certificate, key) == 1;
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  extensions.insert(extensions.end(), {{NID_subject_key_identifier, "hash"},
                                       {NID_authority_key_identifier, "keyid:always"}});
  for (const auto& [id, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str());
    ok = ok && extension != nullptr && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
  }
  if (ok && X509_sign(certificate, issuer_key, EVP_sha256()) > 0) return made;
  return Error("cannot make a certificate");
}

}  // namespace

absl::StatusOr<Authority> Authority::Create() {
  Authority authority;
  authority.key_ = NewKey();
  ASSIGN_OR_RETURN(
      authority.certificate_,
      Sign(absl::StrCat("Picket sandbox CA ", absl::Hex(arc4random())), authority.key_.get(),
           {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
            {NID_key_usage, "critical,keyCertSign,cRLSign"}},
           nullptr, authority.key_.get()));
  return authority;
}

absl::StatusOr<Authority> Authority::FromPem(const std::string& pem) {
  const Buffer buffer(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  Authority authority;
  authority.key_ = {PEM_read_bio_PrivateKey(buffer.get(), nullptr, nullptr, nullptr),
                    EVP_PKEY_free};
  authority.certificate_ = {PEM_read_bio_X509(buffer.get(), nullptr, nullptr, nullptr), X509_free};
  authority.host_key_ = NewKey();
  if (!authority.key_ || !authority.certificate_)
    return Error("cannot read the sandbox's authority");
  return authority;
}

std::string Authority::ToPem() const {
  return Written([this](BIO* out) {
           PEM_write_bio_PrivateKey(out, key_.get(), nullptr, nullptr, 0, nullptr, nullptr);
         }) +
         CertificatePem();
}

std::string Authority::CertificatePem() const {
  return Written([this](BIO* out) { PEM_write_bio_X509(out, certificate_.get()); });
}

absl::StatusOr<Authority::Certificate> Authority::Issue(const std::string& host) const {
  const bool is_address = Address::Parse(host).has_value();
  // The host goes into a list in OpenSSL's syntax.
  if (!is_address && !IsHostName(host)) return Error("no certificate can have that name");
  return Sign(host.substr(0, ub_common_name), host_key_.get(),
              {{NID_basic_constraints, "critical,CA:FALSE"},
               {NID_key_usage, "critical,digitalSignature"},
               {NID_ext_key_usage, "serverAuth"},
               {NID_subject_alt_name, (is_address ? "IP:" : "DNS:") + host}},
              certificate_.get(), key_.get());
}

}  // namespace picket
