#include "agent/containers/kubernetes/api_server.h"

#include <absl/strings/match.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "base/channel.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {
namespace {

void FetchIntoSocket(const HttpClient::Request& request, const Fd& socket,
                     std::promise<HttpClient::Result> result) {
  result.set_value(HttpClient::Fetch(
      request, [&socket](absl::string_view piece) { return WriteAll(socket.get(), piece).ok(); }));
  // A close would go unnoticed while a forked child has a copy of the descriptor.
  shutdown(socket.get(), SHUT_WR);
}

// Adds what to do about a refusal, and the message of the Status object that came with it.
absl::Status ExplainApiRefusal(const HttpClient::Result& result, const std::string& permission) {
  std::string text(result.outcome.message());
  if (result.status == 401) text += "; it rejects the service account's token";
  if (result.status == 403) text += "; the service account needs the permission to " + permission;
  const std::string said = TextOf(Json::parse(result.body, nullptr, false), "message");
  return said.empty() ? Error(text) : Error(text, " (", Printable(said), ")");
}

absl::StatusOr<HttpClient::Request> HttpRequestOf(const KubernetesConfig& config,
                                                  const ApiRequest::Spec& spec) {
  ASSIGN_OR_RETURN(const std::string token, ReadFile(config.credentials + "/token"));
  HttpClient::Request http{
      .url = config.server + spec.path,
      .headers = {absl::StrCat("Authorization: Bearer ", absl::StripAsciiWhitespace(token)),
                  absl::StrCat("Content-Type: application/",
                               spec.is_patch ? "merge-patch+json" : "json")},
      .timeout = absl::Seconds(absl::StrContains(spec.path, "watch=true") ? 900 : 60),
      .ca_file = config.credentials + "/ca.crt",
      .is_direct = true,
      .method = spec.is_patch ? "PATCH" : ""};
  if (!spec.body.is_null()) http.body = ToLine(spec.body);
  return http;
}

}  // namespace

absl::StatusOr<Json> ApiRequest::Call(const KubernetesConfig& config, const Spec& spec) {
  ASSIGN_OR_RETURN(HttpClient::Request http, HttpRequestOf(config, spec));
  http.longest_body = SIZE_MAX;
  const HttpClient::Result result = HttpClient::Fetch(http);
  if (result.status >= 400) return ExplainApiRefusal(result, spec.permission);
  RETURN_IF_ERROR(result.outcome);
  return Json::parse(result.body, nullptr, false);
}

absl::StatusOr<std::unique_ptr<ApiRequest>> ApiRequest::Start(EventLoop& loop,
                                                              const KubernetesConfig& config,
                                                              Spec spec) {
  ASSIGN_OR_RETURN(HttpClient::Request http, HttpRequestOf(config, spec));
  ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
  std::unique_ptr<ApiRequest> request(new ApiRequest(loop, std::move(spec)));
  std::promise<HttpClient::Result> result;
  request->result_ = result.get_future();
  request->response_ = std::move(ends.first);
  RETURN_IF_ERROR(loop.Watch(request->response_.get(), [self = request.get()] { self->Read(); }));

  // The thread inherits this mask, and so takes no signal that is meant for the main loop.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const absl::Cleanup restore = [&before] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  try {
    std::thread(FetchIntoSocket, std::move(http), std::move(ends.second), std::move(result))
        .detach();
  } catch (const std::system_error& error) {
    return Error("cannot start a thread: ", error.what());
  }
  return request;
}

void ApiRequest::Read() {
  std::array<char, 1 << 16> buffer;
  const ssize_t size = recv(response_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size < 0) return;
  for (const char byte : std::span(buffer).first(size)) {
    if (byte != '\n') {
      line_ += byte;
    } else {
      spec_.on_object(Json::parse(std::exchange(line_, {}), nullptr, false));
    }
  }
  if (size > 0) return;
  loop_.Forget(response_.get());
  HttpClient::Result result = result_.get();
  if (result.status >= 400) result.outcome = ExplainApiRefusal(result, spec_.permission);
  std::exchange(spec_.on_end, nullptr)(result);
}

}  // namespace picket
