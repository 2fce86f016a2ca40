// Typed messages for a Channel. Each is a struct with PICKET_FIELDS and a name, `kOp`, and the
// messages that one side can receive are a std::variant, so that the compiler checks its handlers.
#ifndef PICKET_BASE_MESSAGE_H_
#define PICKET_BASE_MESSAGE_H_

#include <string>
#include <variant>

#include "base/json_fields.h"

namespace picket {

// The `Reply` of a request that only succeeds or fails.
struct Done {};

template <typename T>
concept Message = requires { T::kOp; };

template <Message T>
Json Encode(const T& message) {
  Json json = ToJson(message);
  json["op"] = T::kOp;
  return json;
}

template <typename... Kinds>
Json Encode(const std::variant<Kinds...>& message) {
  return std::visit([](const auto& kind) { return Encode(kind); }, message);
}

// Fails for a message that is not in the variant, or is malformed.
template <typename Variant, size_t kIndex = 0>
absl::StatusOr<Variant> Decode(const Json& json) {
  if constexpr (kIndex == std::variant_size_v<Variant>) {
    return absl::UnimplementedError("a message is of an unknown kind");
  } else {
    using Kind = std::variant_alternative_t<kIndex, Variant>;
    if (FieldOf(json, "op") != Kind::kOp) return Decode<Variant, kIndex + 1>(json);
    Kind message{};
    if (const absl::Status read = ReadJson(json, message); !read.ok())
      return Error("in the message ", Kind::kOp, ", ", read.message());
    return Variant(std::move(message));
  }
}

}  // namespace picket

#endif  // PICKET_BASE_MESSAGE_H_
