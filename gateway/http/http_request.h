// What a request asks for, in the form that rules judge.
#ifndef PICKET_GATEWAY_HTTP_HTTP_REQUEST_H_
#define PICKET_GATEWAY_HTTP_HTTP_REQUEST_H_

#include "gateway/http/http_reader.h"

namespace picket {

struct RequestSubject {
  std::string host;  // canonical; empty where HTTP/1.0 names none
  std::string method;
  std::string path;  // decoded, without its query or doubled slashes
  // Why a server might act on another method or path than these; empty if it would not.
  std::string ambiguity;
};

// Returns what rules judge of a request. Fails where it names no host, or two.
absl::StatusOr<RequestSubject> SubjectOf(const HttpHead& request);

std::string PercentDecoded(absl::string_view text);

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_HTTP_REQUEST_H_
