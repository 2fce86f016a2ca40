// A certificate authority that lasts for one sandbox.
#ifndef PICKET_GATEWAY_TLS_AUTHORITY_H_
#define PICKET_GATEWAY_TLS_AUTHORITY_H_

#include <openssl/types.h>

#include <memory>
#include <string>

#include "base/status.h"

namespace picket {

class Authority {
 public:
  using Key = std::shared_ptr<EVP_PKEY>;
  using Certificate = std::shared_ptr<X509>;

  static absl::StatusOr<Authority> Create();
  // Restores an authority from the output of ToPem.
  static absl::StatusOr<Authority> FromPem(const std::string& pem);

  std::string ToPem() const;
  std::string CertificatePem() const;

  // Issues a certificate for a name or an address, whose key is host_key().
  absl::StatusOr<Certificate> Issue(const std::string& host) const;
  EVP_PKEY* host_key() const { return host_key_.get(); }

 private:
  Key key_;
  Key host_key_;
  Certificate certificate_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TLS_AUTHORITY_H_
