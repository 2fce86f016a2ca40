#include "agent/containers/kubernetes/api_server.h"

#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "absl/strings/ascii.h"
#include "base/channel.h"
#include "base/child.h"
#include "base/files.h"

namespace picket {

absl::StatusOr<std::unique_ptr<ApiRequest>> ApiRequest::Start(EventLoop& loop,
                                                              const KubernetesConfig& config,
                                                              const std::string& path,
                                                              const Json& body, Handlers handlers) {
  const std::optional<std::string> curl = FindSystemProgram("curl");
  if (!curl) return Error("curl is not installed");
  // Read each time, since the kubelet renews it.
  ASSIGN_OR_RETURN(const std::string token, ReadFile(config.credentials + "/token"));
  ASSIGN_OR_RETURN(
      const Fd headers,
      MemoryFile("picket-headers",
                 absl::StrCat("Authorization: Bearer ", absl::StripAsciiWhitespace(token),
                              "\nContent-Type: application/json\n")));
  ASSIGN_OR_RETURN(const Fd input, MemoryFile("picket-body", ToLine(body)));
  ASSIGN_OR_RETURN(auto output, SocketPair(SOCK_STREAM));
  std::unique_ptr<ApiRequest> request(new ApiRequest(loop, std::move(handlers)));
  ASSIGN_OR_RETURN(request->errors_, MemoryFile("picket-errors", ""));
  std::vector<std::string> command = {"curl",
                                      "--disable",
                                      "--globoff",
                                      "--silent",
                                      "--show-error",
                                      "--fail",
                                      "--no-buffer",
                                      "--connect-timeout",
                                      "20",
                                      "--keepalive-time",
                                      "10",
                                      "--max-time",
                                      body.is_null() ? "900" : "30",
                                      "--cacert",
                                      config.credentials + "/ca.crt",
                                      "--header",
                                      "@/dev/fd/3",
                                      config.server + path};
  if (!body.is_null()) command.insert(command.end(), {"--data-binary", "@/dev/fd/0"});
  request->pid_ = fork();
  RETURN_IF_ERROR(Check(request->pid_, "cannot start curl"));
  if (request->pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (PrepareForExec(
            std::array{input.get(), output.second.get(), request->errors_.get(), headers.get()})
            .ok())
      Exec(*curl, command, {}).IgnoreError();
    _exit(1);
  }
  request->output_ = std::move(output.first);
  RETURN_IF_ERROR(loop.Watch(request->output_.get(), [self = request.get()] { self->Read(); }));
  return request;
}

ApiRequest::~ApiRequest() {
  loop_.Forget(output_.get());
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  WaitFor(pid_);
}

void ApiRequest::Read() {
  std::array<char, 1 << 16> buffer;
  const ssize_t size = read(output_.get(), buffer.data(), buffer.size());
  for (const char byte : std::span(buffer).first(std::max<ssize_t>(size, 0))) {
    if (byte != '\n') {
      line_ += byte;
    } else {
      handlers_.on_object(Json::parse(std::exchange(line_, {}), nullptr, false));
    }
  }
  if (size > 0) return;
  loop_.Forget(output_.get());
  const int status = WaitFor(std::exchange(pid_, 0));
  const std::string errors = ReadFile(PathOfFd(errors_.get())).value_or("");
  std::exchange(handlers_.on_end, nullptr)(status == 0 ? absl::OkStatus()
                                                       : Error(absl::StripAsciiWhitespace(errors)));
}

}  // namespace picket
