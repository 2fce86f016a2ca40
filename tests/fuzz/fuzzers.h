// What the files of the fuzzer share.
#ifndef PICKET_TESTS_FUZZ_FUZZERS_H_
#define PICKET_TESTS_FUZZ_FUZZERS_H_

#include <absl/strings/string_view.h>

#include <cstdlib>

namespace picket {

inline void Require(bool promise) {
  if (!promise) std::abort();
}

void FuzzModelReply(absl::string_view bytes);
void FuzzModelRequest(absl::string_view bytes);
void FuzzModelSocket(absl::string_view bytes);

}  // namespace picket

#endif  // PICKET_TESTS_FUZZ_FUZZERS_H_
