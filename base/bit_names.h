// Sets that are kept as the bits of a number.
#ifndef PICKET_BASE_BIT_NAMES_H_
#define PICKET_BASE_BIT_NAMES_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"

namespace picket {

// The names of the bits that are set.
template <typename List>
absl::InlinedVector<absl::string_view, 8> NamesOfBits(uint64_t bits, const List& names) {
  absl::InlinedVector<absl::string_view, 8> set;
  for (size_t bit = 0; bit < names.size() && bits >> bit != 0; ++bit) {
    if ((bits >> bit & 1) != 0) set.emplace_back(names[bit]);
  }
  return set;
}

}  // namespace picket

#endif  // PICKET_BASE_BIT_NAMES_H_
