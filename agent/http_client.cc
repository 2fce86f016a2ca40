#include "agent/http_client.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"

namespace picket {
namespace {

struct Libcurl {
  template <typename Function>
  Function* Find(const char* name) {
    void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
    complete &= symbol != nullptr;
    return reinterpret_cast<Function*>(symbol);
  }

  void* library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  bool complete = true;
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define PICKET_CURL_FUNCTION(name) \
  decltype(curl_##name)* name = Find<decltype(curl_##name)>("curl_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  PICKET_CURL_FUNCTION(global_init);
  PICKET_CURL_FUNCTION(easy_init);
  PICKET_CURL_FUNCTION(easy_setopt);
  PICKET_CURL_FUNCTION(easy_perform);
  PICKET_CURL_FUNCTION(easy_getinfo);
  PICKET_CURL_FUNCTION(easy_strerror);
  PICKET_CURL_FUNCTION(easy_cleanup);
  PICKET_CURL_FUNCTION(slist_append);
  PICKET_CURL_FUNCTION(slist_free_all);
#undef PICKET_CURL_FUNCTION
};

// Returns null if the library cannot be loaded.
const Libcurl* LoadLibcurl() {
  static const Libcurl* const kLoaded = []() -> const Libcurl* {
    static Libcurl curl;
    if (!curl.complete) return nullptr;
    // A request may be under way when the agent exits, so libcurl's OpenSSL must not free its state
    // then.
    if (auto* init = curl.Find<decltype(OPENSSL_init_crypto)>("OPENSSL_init_crypto"))
      init(OPENSSL_INIT_NO_ATEXIT, nullptr);
    return curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? &curl : nullptr;
  }();
  return kLoaded;
}

absl::Status LibcurlIsMissing(absl::string_view user) {
  return Error(user, " needs libcurl.so.4; install it (apt-get install libcurl4)");
}

struct CurlTransfer {
  static size_t OnBody(char* data, size_t /*one*/, size_t size, void* self) {
    // The body of an error is quoted in logs.
    constexpr size_t kLongestErrorBody = 4096;
    auto& [curl, handle, on_body, longest_body, result] = *static_cast<CurlTransfer*>(self);
    curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &result.status);
    if (result.status < 400 && on_body) return on_body({data, size}) ? size : 0;
    const size_t longest = result.status < 400 ? longest_body : kLongestErrorBody;
    result.body.append(data, std::min(size, longest - result.body.size()));
    return size;
  }

  const Libcurl& curl;
  CURL* handle;
  const HttpClient::BodySink& on_body;
  size_t longest_body;
  HttpClient::Result result;
};

}  // namespace

absl::Status HttpClient::LoadFor(const AgentConfig& config) {
  const auto output = std::ranges::find_if(config.outputs, &OutputConfig::is_http);
  const bool has_output = output != config.outputs.end();
  const bool has_kubernetes = config.containers && config.containers->kubernetes;
  if ((!has_output && !has_kubernetes) || LoadLibcurl() != nullptr) return absl::OkStatus();
  return LibcurlIsMissing(has_output ? "the output " + output->name() : "kubernetes");
}

HttpClient::Result HttpClient::Fetch(const Request& request, const BodySink& on_body) {
  const Libcurl* curl = LoadLibcurl();
  if (curl == nullptr) return {LibcurlIsMissing("an HTTP request")};
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

  std::array<char, CURL_ERROR_SIZE> error{};
  CurlTransfer transfer{*curl, curl->easy_init(), on_body, request.longest_body};
  curl_slist* headers = nullptr;
  const absl::Cleanup release = [&] {
    curl->easy_cleanup(transfer.handle);
    curl->slist_free_all(headers);
  };
  for (const std::string& header : request.headers)
    headers = curl->slist_append(headers, header.c_str());
  CURLcode code = CURLE_OK;
  const auto set = [&](CURLoption option, auto value) {
    if (code == CURLE_OK) code = curl->easy_setopt(transfer.handle, option, value);
  };
  set(CURLOPT_ERRORBUFFER, error.data());
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_HTTPHEADER, headers);
  set(CURLOPT_USERAGENT, "picket");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT, static_cast<long>(absl::ToInt64Seconds(request.timeout)));
  set(CURLOPT_CONNECTTIMEOUT, 20L);
  // A watch is silent for minutes, so only keep-alives reveal a server that has gone.
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_TCP_KEEPIDLE, 10L);
  set(CURLOPT_TCP_KEEPINTVL, 10L);
  set(CURLOPT_WRITEFUNCTION, &CurlTransfer::OnBody);
  set(CURLOPT_WRITEDATA, &transfer);
  if (request.body) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
    set(CURLOPT_POSTFIELDS, request.body->data());
  }
  if (!request.method.empty()) set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.is_direct) set(CURLOPT_PROXY, "");
  if (!request.cert_file.empty()) {
    set(CURLOPT_SSLCERT, request.cert_file.c_str());
    set(CURLOPT_SSLKEY, request.key_file.c_str());
  }
  if (!request.ca_file.empty()) {
    set(CURLOPT_CAINFO, request.ca_file.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  } else if (const char* bundle = std::getenv("CURL_CA_BUNDLE")) {
    // libcurl reads the proxy variables itself, but not these three.
    set(CURLOPT_CAINFO, bundle);
  } else {
    if (const char* file = std::getenv("SSL_CERT_FILE")) set(CURLOPT_CAINFO, file);
    if (const char* folder = std::getenv("SSL_CERT_DIR")) set(CURLOPT_CAPATH, folder);
  }
  if (code == CURLE_OK) code = curl->easy_perform(transfer.handle);

  Result& result = transfer.result;
  curl_off_t seconds = 0;
  curl->easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &result.status);
  curl->easy_getinfo(transfer.handle, CURLINFO_RETRY_AFTER, &seconds);
  result.retry_after = absl::Seconds(std::clamp<curl_off_t>(seconds, 0, 300));
  if (result.status >= 400) {
    result.outcome = Error("the server answered with status ", result.status);
  } else if (code != CURLE_OK) {
    result.outcome = Error(error[0] != '\0' ? error.data() : curl->easy_strerror(code));
  }
  return result;
}

}  // namespace picket
