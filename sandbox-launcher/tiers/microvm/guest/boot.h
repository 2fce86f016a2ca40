// Picket as a guest's first process: turns a bare kernel into a host for one sandbox.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_BOOT_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_BOOT_H_

namespace picket {

inline constexpr const char* kGuestCommand = "--guest";
// In the initramfs, named so that they sort in the order of loading.
inline constexpr const char* kGuestModules = "/modules";

[[noreturn]] void RunGuest();

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_BOOT_H_
