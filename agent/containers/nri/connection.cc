#include "agent/containers/nri/connection.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "agent/api/control_socket.h"
#include "base/files.h"
#include "base/proto.h"
#include "base/text.h"

namespace picket {

namespace {

constexpr uint32_t kPluginChannel = 1;
constexpr uint32_t kRuntimeChannel = 2;
constexpr uint8_t kTtrpcRequest = 1;
constexpr uint8_t kTtrpcResponse = 2;
constexpr size_t kTtrpcHeaderBytes = 10;
constexpr size_t kMostTtrpcBytes = (4 << 20) + kTtrpcHeaderBytes;

std::string TwoNumbers(uint32_t first, uint32_t second) {
  const std::array<uint32_t, 2> numbers = {htobe32(first), htobe32(second)};
  return {reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)};
}

std::pair<uint32_t, uint32_t> TwoNumbersOf(const std::string& header) {
  std::array<uint32_t, 2> numbers{};
  std::memcpy(numbers.data(), header.data(), sizeof(numbers));
  return {be32toh(numbers[0]), be32toh(numbers[1])};
}

}  // namespace

absl::StatusOr<NriConnection> NriConnection::Open(const std::string& socket) {
  ASSIGN_OR_RETURN(Fd end, ConnectTo(socket));
  NriConnection connection(std::move(end));
  // Plugins are called in the order of their indexes, and this one must see what the others did.
  const std::string plugin = ProtoWriter().Text(1, "picket").Text(2, "99").bytes();
  RETURN_IF_ERROR(connection.Send(kRuntimeChannel, 1, kTtrpcRequest,
                                  ProtoWriter()
                                      .Text(1, "nri.pkg.api.v1alpha1.Runtime")
                                      .Text(2, "RegisterPlugin")
                                      .Text(3, plugin)
                                      .bytes()));
  return connection;
}

absl::StatusOr<NriConnection::Request> NriConnection::Receive() {
  while (true) {
    if (requests_.size() >= kTtrpcHeaderBytes) {
      const auto [size, stream] = TwoNumbersOf(requests_);
      if (size > kMostTtrpcBytes) return Error("the runtime sent too long a message");
      if (requests_.size() >= kTtrpcHeaderBytes + size) {
        const ProtoMessage message(absl::string_view(requests_).substr(kTtrpcHeaderBytes, size));
        Request request{stream, message.Text(2), message.Text(3)};
        requests_.erase(0, kTtrpcHeaderBytes + size);
        return request;
      }
    }
    ASSIGN_OR_RETURN(const std::string header, Read(2 * sizeof(uint32_t)));
    const auto [channel, size] = TwoNumbersOf(header);
    if (size > kMostTtrpcBytes) return Error("the runtime sent too long a frame");
    ASSIGN_OR_RETURN(const std::string frame, Read(size));
    if (channel == kPluginChannel) requests_ += frame;
  }
}

absl::StatusOr<std::string> NriConnection::Read(size_t size) const {
  std::string bytes(size, '\0');
  if (size > 0 &&
      recv(socket_.get(), bytes.data(), size, MSG_WAITALL) != static_cast<ssize_t>(size))
    return Error("the runtime has closed the connection");
  return bytes;
}

absl::Status NriConnection::Reply(const Request& request,
                                  const absl::StatusOr<std::string>& payload) const {
  // On some other codes the runtime would drop the plugin, and start the container.
  constexpr int kFailedPrecondition = 9;
  ProtoWriter status;
  if (!payload.ok())
    status.Number(1, kFailedPrecondition)
        .Text(2, "picket: " + Printable(payload.status().message()));
  return Send(kPluginChannel, request.stream, kTtrpcResponse,
              ProtoWriter().Text(1, status.bytes()).Text(2, payload.value_or("")).bytes());
}

absl::Status NriConnection::Send(uint32_t channel, uint32_t stream, uint8_t type,
                                 const std::string& message) const {
  // The runtime fails on a frame that is longer than its buffer.
  constexpr size_t kMostFrameBytes = 4096;
  const std::string whole =
      TwoNumbers(message.size(), stream) + std::string{static_cast<char>(type), 0} + message;
  for (size_t sent = 0; sent < whole.size(); sent += kMostFrameBytes) {
    const std::string frame = whole.substr(sent, kMostFrameBytes);
    RETURN_IF_ERROR(WriteAll(socket_.get(), TwoNumbers(channel, frame.size()) + frame));
  }
  return absl::OkStatus();
}

}  // namespace picket
