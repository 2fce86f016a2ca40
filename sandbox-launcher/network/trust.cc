#include "sandbox-launcher/network/trust.h"

#include <algorithm>
#include <functional>

#include "base/files.h"
#include "bpf/abi.h"
#include "gateway/tls/authority.h"
#include "sandbox-launcher/mounts/etc.h"
#include "sandbox-launcher/network/credentials.h"

namespace picket {
namespace {

constexpr size_t kMaxBundleBytes = 8 << 20;

bool OpensTls(const Policy& policy) {
  return std::any_of(policy.egress.begin(), policy.egress.end(),
                     std::mem_fn(&EgressEntry::restricts_http)) ||
         std::any_of(policy.rules.begin(), policy.rules.end(),
                     [](const Rule& rule) { return rule.kind == PK_HTTP; });
}

absl::StatusOr<std::string> CallersAuthorities(const Caller& caller, const std::string& path) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(const std::string pem, ReadAsCaller(caller, path, kMaxBundleBytes));
  std::string certificates = CertificatesIn(pem);
  if (certificates.empty()) return Error(path, " holds no PEM certificate");
  return certificates;
}

}  // namespace

absl::Status PlanTrust(const Caller& caller, const Policy& policy, GatewayPlan& plan,
                       MountPlan& mount_plan, std::vector<EnvRequest>& variables) {
  if (plan.secrets.empty() && !OpensTls(policy)) return absl::OkStatus();
  const std::string own_file = caller.Variable("SSL_CERT_FILE").value_or("");
  const absl::StatusOr<std::string> own = CallersAuthorities(caller, own_file);
  if (!own.ok()) return Error("SSL_CERT_FILE: ", own.status().message());
  for (const char* bundle : kSystemBundles) {
    if (plan.trusted.empty())
      plan.trusted = CertificatesIn(ReadFile(bundle, kMaxBundleBytes).value_or(""));
  }
  plan.trusted += *own;

  ASSIGN_OR_RETURN(const Authority authority, Authority::Create());
  plan.authority = authority.ToPem();
  mount_plan.added_authorities = authority.CertificatePem() + *own;
  mount_plan.all_authorities = authority.CertificatePem() + plan.trusted;

  std::vector<EnvRequest> trust = {{"NODE_EXTRA_CA_CERTS", kAddedAuthoritiesFile}};
  for (const char* name :
       {"SSL_CERT_FILE", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE", "DENO_CERT",
        "GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE"})
    trust.push_back({name, kAllAuthoritiesFile});
  for (const EnvRequest& variable : trust) {
    // The user's own setting wins, unless it names the file that is in the bundle already.
    std::erase_if(variables, [&](const EnvRequest& given) {
      return given.name == variable.name &&
             given.value.value_or(caller.Variable(given.name).value_or("")) == own_file;
    });
  }
  variables.insert(variables.begin(), trust.begin(), trust.end());
  return absl::OkStatus();
}

}  // namespace picket
