// Tests that have a network: a namespace with no route out, and the servers of tests/mocks/ in it.
#ifndef PICKET_TESTS_E2E_NETWORKED_H_
#define PICKET_TESTS_E2E_NETWORKED_H_

#include <string>

#include "base/fd.h"
#include "tests/e2e/harness.h"
#include "tests/support/scratch.h"

namespace picket {

inline constexpr const char* kPublicIp = "203.0.113.10";

// A run uses the mocks' resolver, and has `client` on its PATH and their authority in ca.crt.
class Networked : public EndToEnd {
 protected:
  void SetUp() override;
  void TearDown() override;

  // The mocks' folder.
  static const Scratch& Mocks();
  // One field, by JSON Pointer, of each thing of this kind that has reached the mocks in this test.
  static Words Seen(const std::string& kind, const std::string& field = "/kind");

  // Has Picket trust the mocks' authority, as a caller behind a company's own would.
  void TrustMocks() { variables_.push_back("SSL_CERT_FILE=" + Mocks().PathOf("ca.crt")); }

 private:
  Fd outside_;
};

class NetworkedOnEachTier : public Networked, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override;
};

}  // namespace picket

#endif  // PICKET_TESTS_E2E_NETWORKED_H_
