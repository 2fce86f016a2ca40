// What a request to a model's host is for, as far as its method and path tell.
#ifndef PICKET_GATEWAY_MODEL_ENDPOINT_H_
#define PICKET_GATEWAY_MODEL_ENDPOINT_H_

#include <string>

#include "gateway/model/reply_format.h"

namespace picket {

struct ModelEndpoint {
  enum class Type {
    kOther,     // it is a turn only if its body names a model, or its reply is a stream
    kCounting,  // names a model, but only counts tokens
    kTurn,
    kFetch,   // gets the reply of an earlier turn
    kUnread,  // makes a model work in a way that Picket does not read
  };

  static ModelEndpoint Of(const std::string& method, const std::string& path);

  Type type = Type::kOther;
  ModelApi api = ModelApi::kUnknown;
  std::string model;  // where the path names it
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_ENDPOINT_H_
