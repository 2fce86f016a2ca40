#include "sandbox-launcher/network/trust.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>

#include "base/files.h"
#include "base/json.h"
#include "bpf/abi.h"
#include "gateway/tls/authority.h"
#include "policy/compile/model_hosts.h"
#include "sandbox-launcher/mounts/etc.h"
#include "sandbox-launcher/network/certificates.h"
#include "sandbox-launcher/network/java_stores.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

constexpr size_t kMaxBundleBytes = 8 << 20;
constexpr const char* kExtraAuthoritiesVariable = "NODE_EXTRA_CA_CERTS";

// Each names a bundle that takes the place of a tool's own.
constexpr std::array kBundleVariables = {"SSL_CERT_FILE",
                                         "AWS_CA_BUNDLE",
                                         "BUNDLE_SSL_CA_CERT",
                                         "CARGO_HTTP_CAINFO",
                                         "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
                                         "CODEX_CA_CERTIFICATE",
                                         "CURL_CA_BUNDLE",
                                         "DENO_CERT",
                                         "GIT_SSL_CAINFO",
                                         "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                         "HEX_CACERTS_PATH",
                                         "HTTPLIB2_CA_CERTS",
                                         "NIX_SSL_CERT_FILE",
                                         "PERL_LWP_SSL_CA_FILE",
                                         "PIP_CERT",
                                         "REQUESTS_CA_BUNDLE"};

bool OpensTls(const Policy& policy) {
  return (!WatchedHosts(policy).empty() && (!policy.egress.empty() || policy.asks)) ||
         std::any_of(policy.egress.begin(), policy.egress.end(),
                     std::mem_fn(&EgressEntry::restricts_http)) ||
         std::any_of(policy.rules.begin(), policy.rules.end(),
                     [](const Rule& rule) { return rule.kind == PK_HTTP; });
}

// The caller's variables that name authorities, with their files or folders.
std::map<std::string, std::string> NamedAuthorities(const Caller& caller) {
  std::vector<std::string> names(kBundleVariables.begin(), kBundleVariables.end());
  names.insert(names.end(), {kExtraAuthoritiesVariable, "NPM_CONFIG_CAFILE", "npm_config_cafile",
                             "SSL_CERT_DIR"});
  std::map<std::string, std::string> named;
  for (const std::string& name : names) {
    if (std::string path = caller.Variable(name).value_or(""); !path.empty()) named[name] = path;
  }
  return named;
}

// Of a file, or of each file in a folder.
absl::Status AddAuthoritiesAt(const std::string& path, CertificateSet& set) {
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode)) {
    for (const std::string& name : ListFolder(path))
      set.AddPem(ReadFile(AbsolutePath(name, path), kMaxBundleBytes).value_or(""));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string pem, ReadFile(path, kMaxBundleBytes));
  return set.AddPem(pem) > 0 ? absl::OkStatus() : Error(path, " holds no PEM certificate");
}

// `root` is an image, or the host's own.
void AddSystemBundle(const std::string& root, CertificateSet& set) {
  const Fd top = Open(root, O_PATH).value_or(Fd());
  for (const char* bundle : kSystemBundles) {
    const Fd file = FindInRoot(top, bundle);
    if (struct stat info{};
        fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode) &&
        set.AddPem(ReadFile(PathOfFd(file.get()), kMaxBundleBytes).value_or("")) > 0)
      return;
  }
}

// Those that an administrator has added to the host's bundle, which an image knows nothing of.
bool HostHasOwnAuthorities() {
  return std::ranges::any_of(
      std::array{"/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors",
                 "/etc/ca-certificates/trust-source/anchors"},
      [](const char* folder) { return !ListFolder(folder).empty(); });
}

// Chromium and Chrome read neither the system's bundle nor a variable.
void AddBrowserPolicies(const std::string& pem, MountPlan& mount_plan) {
  CertificateSet added;
  added.AddPem(pem);
  Json listed = Json::array();
  for (const std::string& der : added.all()) listed.push_back(absl::Base64Escape(der));
  for (const char* browser : {"chromium", "opt/chrome", "opt/chrome_for_testing"})
    mount_plan.etc[absl::StrCat(browser, "/policies/managed/picket.json")] =
        Json{{"CACertificates", listed}}.dump();
}

void SetTrustVariables(const Caller& caller, std::vector<EnvRequest>& variables) {
  std::vector<EnvRequest> trust = {{kExtraAuthoritiesVariable, kAddedAuthoritiesFile}};
  for (const char* name : kBundleVariables) trust.push_back({name, kAllAuthoritiesFile});
  const std::map<std::string, std::string> named = NamedAuthorities(caller);
  // A policy's own setting wins, unless it names a file that is in the bundle already.
  std::erase_if(variables, [&](const EnvRequest& given) {
    const std::string path = given.value.value_or(caller.Variable(given.name).value_or(""));
    return std::ranges::count(trust, given.name, &EnvRequest::name) > 0 &&
           (path.empty() ||
            std::ranges::any_of(named, [&path](const auto& each) { return each.second == path; }));
  });
  variables.insert(variables.begin(), trust.begin(), trust.end());
}

}  // namespace

absl::Status PlanTrust(const Caller& caller, const Policy& policy, GatewayPlan& plan,
                       MountPlan& mount_plan, std::vector<EnvRequest>& variables,
                       std::vector<std::string>& warnings) {
  const bool opens_tls = !plan.secrets.empty() || OpensTls(policy);
  const std::map<std::string, std::string> named = NamedAuthorities(caller);
  const bool has_image = !mount_plan.image.empty();
  if (!opens_tls && named.empty() && !(has_image && HostHasOwnAuthorities()))
    return absl::OkStatus();

  CertificateSet trusted;
  AddSystemBundle("/", trusted);
  CertificateSet added;
  {
    const UserRights rights(caller);
    // Often a dozen variables name one bundle.
    std::map<std::string, absl::Status> results = {{"/etc/ssl/certs", absl::OkStatus()}};
    for (const auto& [name, paths] : named) {
      for (const std::string& path : name == "SSL_CERT_DIR"
                                         ? std::vector<std::string>(absl::StrSplit(paths, ':'))
                                         : std::vector{paths}) {
        if (!results.contains(path)) results[path] = AddAuthoritiesAt(path, added);
        const absl::Status& read = results[path];
        if (read.ok()) continue;
        if (opens_tls && name == "SSL_CERT_FILE") return Error(name, ": ", read.message());
        warnings.push_back(absl::StrCat(name, ": ", read.message()));
      }
    }
  }
  for (const std::string& der : added.all()) trusted.Add(der);
  mount_plan.java_stores = ReadJavaStores(caller, mount_plan, trusted);
  if (opens_tls) {
    plan.trusted = trusted.ToPem();
    ASSIGN_OR_RETURN(const Authority authority, Authority::Create());
    plan.authority = authority.ToPem();
    mount_plan.added_authorities = authority.CertificatePem();
    trusted.AddPem(mount_plan.added_authorities);
  }
  // The gateway does not trust an image's authorities with the caller's secrets.
  if (has_image) {
    AddSystemBundle(mount_plan.image, trusted);
    for (std::string& store : ReadImageJavaStores(mount_plan.image, trusted))
      mount_plan.java_stores.push_back(std::move(store));
  }
  mount_plan.added_authorities += added.ToPem();
  mount_plan.all_authorities = trusted.ToPem();
  if (policy.nested_namespaces) AddBrowserPolicies(mount_plan.added_authorities, mount_plan);
  SetTrustVariables(caller, variables);
  return absl::OkStatus();
}

}  // namespace picket
