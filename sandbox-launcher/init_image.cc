#include "sandbox-launcher/init_image.h"

asm(".section .rodata\n"
    "picket_init_start: .incbin \"" PICKET_INIT_FILE
    "\"\n"
    "picket_init_end:\n"
    ".previous");

extern "C" __attribute__((visibility("hidden"))) const char picket_init_start[], picket_init_end[];

namespace picket {

absl::string_view InitImage() {
  return {picket_init_start, static_cast<size_t>(picket_init_end - picket_init_start)};
}

}  // namespace picket
