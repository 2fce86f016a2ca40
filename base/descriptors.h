// Sends descriptors along with bytes over a Unix socket. Header-only and free of other libraries,
// because the sandbox's init uses it too.
#ifndef PICKET_BASE_DESCRIPTORS_H_
#define PICKET_BASE_DESCRIPTORS_H_

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <vector>

namespace picket {

inline constexpr size_t kMaxPassedFds = 128;
inline constexpr size_t kControlBytes =
    CMSG_SPACE(kMaxPassedFds * sizeof(int)) + CMSG_SPACE(sizeof(ucred));

inline ssize_t SendWithFds(int socket, const void* bytes, size_t size, std::span<const int> fds) {
  iovec data{const_cast<void*>(bytes), size};
  alignas(cmsghdr) std::array<char, kControlBytes> control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  if (fds.size() > kMaxPassedFds) {
    errno = ETOOMANYREFS;
    return -1;
  }
  if (!fds.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(fds.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(header), fds.data(), fds.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

struct Received {
  ssize_t size = 0;
  std::vector<int> fds;  // the receiver's to close
  pid_t sender = 0;      // known where the socket has SO_PASSCRED
};

inline Received ReceiveWithFds(int socket, void* bytes, size_t size, int flags = 0) {
  iovec data{bytes, size};
  alignas(cmsghdr) std::array<char, kControlBytes> control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  Received received;
  received.size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
  if (received.size < 0) return received;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr;
       header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_type == SCM_RIGHTS) {
      received.fds.resize((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
      std::memcpy(received.fds.data(), CMSG_DATA(header), received.fds.size() * sizeof(int));
    } else if (header->cmsg_type == SCM_CREDENTIALS) {
      std::memcpy(&received.sender, CMSG_DATA(header), sizeof(pid_t));
    }
  }
  return received;
}

}  // namespace picket

#endif  // PICKET_BASE_DESCRIPTORS_H_
