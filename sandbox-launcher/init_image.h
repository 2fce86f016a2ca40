// The sandbox's init, compiled into the program.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_IMAGE_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_IMAGE_H_

#include "absl/strings/string_view.h"

namespace picket {

absl::string_view InitImage();

}

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_IMAGE_H_
