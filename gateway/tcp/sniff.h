// Tells from a client's first bytes what it speaks.
#ifndef PICKET_GATEWAY_TCP_SNIFF_H_
#define PICKET_GATEWAY_TCP_SNIFF_H_

#include "absl/strings/string_view.h"

namespace picket {

enum class Protocol { kUndecided, kTls, kHttp, kHttp2, kOther };

// Whatever a lenient server might take for a request counts as HTTP, and is then read strictly.
Protocol Sniff(absl::string_view bytes);

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_SNIFF_H_
