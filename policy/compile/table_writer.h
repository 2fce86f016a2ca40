// The bytes of match tables, as they are laid out.
#ifndef PICKET_POLICY_COMPILE_TABLE_WRITER_H_
#define PICKET_POLICY_COMPILE_TABLE_WRITER_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "bpf/abi.h"

namespace picket {

class TableWriter {
 public:
  // Everything starts on a multiple of eight bytes, padded with zeros. Returns the offset.
  uint32_t AddBytes(const void* data, size_t size) {
    const uint32_t offset = Reserve(size);
    if (size > 0) std::memcpy(&bytes_[offset], data, size);
    return offset;
  }

  uint32_t Reserve(size_t size) {
    const size_t offset = bytes_.size();
    bytes_.resize(offset + (size + 7) / 8 * 8);
    return static_cast<uint32_t>(offset);
  }

  template <typename T>
  uint32_t Add(const T& value) {
    return AddBytes(&value, sizeof(T));
  }

  template <typename T>
  pk_list AddList(const std::vector<T>& items) {
    return {AddBytes(items.data(), items.size() * sizeof(T)), static_cast<uint32_t>(items.size())};
  }

  template <typename T>
  void Set(uint32_t offset, const T& value) {
    std::memcpy(&bytes_[offset], &value, sizeof(T));
  }

  size_t size() const { return bytes_.size(); }
  std::vector<uint8_t> Finish() && { return std::move(bytes_); }

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_TABLE_WRITER_H_
