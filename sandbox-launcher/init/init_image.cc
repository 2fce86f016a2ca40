#include "sandbox-launcher/init/init_image.h"

#include <sys/stat.h>

#include "base/files.h"
#include "sandbox-launcher/user_rights.h"

asm(".section .rodata\n"
    "picket_init_start: .incbin \"" PICKET_INIT_FILE
    "\"\n"
    "picket_init_end:\n"
    ".previous");
extern "C" __attribute__((visibility("hidden"))) const char picket_init_start[], picket_init_end[];

namespace picket {

absl::StatusOr<std::string> UnpackInit(const std::string& folder) {
  const std::string_view image(picket_init_start, picket_init_end);
  // The first page holds the build ID, so two builds never share a name.
  std::string path = absl::StrCat(folder, "/init-",
                                  absl::Hex(std::hash<std::string_view>()(image.substr(0, 4096))));
  const RootRights root;
  struct stat info{};
  if (stat(path.c_str(), &info) != 0 || static_cast<size_t>(info.st_size) != image.size())
    RETURN_IF_ERROR(ReplaceFile(path, {image.data(), image.size()}, 0555));
  return path;
}

}  // namespace picket
