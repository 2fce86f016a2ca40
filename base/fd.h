// Owners of a file descriptor and of a memory mapping.
#ifndef PICKET_BASE_FD_H_
#define PICKET_BASE_FD_H_

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <utility>

#include "base/status.h"

namespace picket {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { Close(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }
  void Close() {
    if (valid()) close(Release());
  }

 private:
  int fd_ = -1;
};

// Takes the result of a call that returns a descriptor or sets errno.
template <typename... Parts>
absl::StatusOr<Fd> Own(long fd, const Parts&... what) {
  if (fd < 0) return ErrnoError(what...);
  return Fd(static_cast<int>(fd));
}

class Mapping {
 public:
  static absl::StatusOr<Mapping> Shared(int fd, size_t offset, size_t size,
                                        int protection = PROT_READ | PROT_WRITE) {
    void* address = mmap(nullptr, size, protection, MAP_SHARED, fd, static_cast<off_t>(offset));
    if (address == MAP_FAILED) return ErrnoError("cannot map shared memory");
    return Mapping(address, size);
  }

  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(address_, other.address_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping() {
    if (address_ != nullptr) munmap(address_, size_);
  }

  template <typename T>
  T* As() const {
    return static_cast<T*>(address_);
  }

 private:
  Mapping(void* address, size_t size) : address_(address), size_(size) {}

  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace picket

#endif  // PICKET_BASE_FD_H_
