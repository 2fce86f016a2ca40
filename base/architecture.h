// The processor that this build is for.
#ifndef PICKET_BASE_ARCHITECTURE_H_
#define PICKET_BASE_ARCHITECTURE_H_

namespace picket {

#ifdef __x86_64__
inline constexpr bool kIsX86 = true;
#else
inline constexpr bool kIsX86 = false;
#endif

// As OCI images name it.
inline constexpr const char* kArchitecture = kIsX86 ? "amd64" : "arm64";

}  // namespace picket

#endif  // PICKET_BASE_ARCHITECTURE_H_
