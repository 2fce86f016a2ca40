// Sets of certificates, and the forms in which tools store them.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_CERTIFICATES_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_CERTIFICATES_H_

#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace picket {

// Keeps the order in which they came, and each only once.
class CertificateSet {
 public:
  void Add(std::string der);
  // Each of these returns how many certificates it found, new or not.
  size_t AddPem(absl::string_view pem);
  // Reads JKS, and PKCS #12 that is not encrypted: the two forms of Java's `cacerts`.
  size_t AddJavaStore(absl::string_view store);

  // As DER.
  const std::vector<std::string>& all() const { return all_; }
  std::string ToPem() const;
  // As JKS, which every Java reads, with the customary password.
  std::string ToJavaStore() const;

 private:
  std::vector<std::string> all_;
  std::set<std::string> known_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_CERTIFICATES_H_
