// Converts structs that have PICKET_FIELDS to JSON values, and back.
#ifndef PICKET_BASE_JSON_FIELDS_H_
#define PICKET_BASE_JSON_FIELDS_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/json.h"
#include "base/reflect.h"
#include "base/status.h"

namespace picket {

// Is sent as binary data, not as a list of numbers.
using Bytes = std::vector<uint8_t>;

// A field of such a type may be left out. Every other field is required.
template <typename T>
concept OptionalField = requires(T field) { field.has_value(); };

// An enumeration is written by name where `NamesOf(E)` lists its names, and otherwise as a number.
template <typename E>
concept NamedEnum = std::is_enum_v<E> && requires(E value) { NamesOf(value); };

template <typename T>
Json ToJson(const T& value) {
  if constexpr (std::is_same_v<T, Bytes>) {
    return Json::binary(value);
  } else if constexpr (NamedEnum<T>) {
    return std::string(NamesOf(value).at(static_cast<size_t>(value)));
  } else if constexpr (HasFields<T> || std::is_empty_v<T>) {
    Json object = Json::object();
    ForEachField(value, [&object]<typename Field>(std::string_view name, const Field& field) {
      if constexpr (!OptionalField<Field>) {
        object[std::string(name)] = ToJson(field);
      } else if (field) {
        object[std::string(name)] = ToJson(*field);
      }
    });
    return object;
  } else if constexpr (requires { typename T::mapped_type; }) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object[key] = ToJson(item);
    return object;
  } else if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string> ||
                       std::is_same_v<T, Json>) {
    return value;
  } else {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(ToJson(item));
    return list;
  }
}

// Fails, naming the field, where one is missing, of another type or out of range. Fields that the
// struct does not have are passed over, so that a newer sender can add some.
template <typename T>
absl::Status ReadJson(const Json& json, T& value) {
  const auto wrong = [] { return Error("is missing or malformed"); };
  if constexpr (std::is_same_v<T, Json>) {
    value = json;
  } else if constexpr (OptionalField<T>) {
    if (!json.is_null()) return ReadJson(json, value.emplace());
  } else if constexpr (std::is_same_v<T, Bytes>) {
    if (!json.is_binary()) return wrong();
    value = json.get_binary();
  } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, bool>) {
    if (std::is_same_v<T, bool> ? !json.is_boolean() : !json.is_string()) return wrong();
    json.get_to(value);
  } else if constexpr (NamedEnum<T>) {
    const auto& names = NamesOf(value);
    const auto found = std::ranges::find(names, json.is_string() ? json.get<std::string>() : "");
    if (found == names.end()) return wrong();
    value = static_cast<T>(found - names.begin());
  } else if constexpr (std::is_enum_v<T>) {
    std::underlying_type_t<T> number{};
    RETURN_IF_ERROR(ReadJson(json, number));
    value = static_cast<T>(number);
  } else if constexpr (std::is_integral_v<T>) {
    if (json.is_number_unsigned()
            ? !std::in_range<T>(json.get<uint64_t>())
            : !json.is_number_integer() || !std::in_range<T>(json.get<int64_t>()))
      return wrong();
    json.get_to(value);
  } else if constexpr (HasFields<T> || std::is_empty_v<T>) {
    absl::Status status;
    ForEachField(value, [&](std::string_view name, auto& field) {
      const std::string key(name);
      if (const absl::Status read = ReadJson(FieldOf(json, key.c_str()), field); !read.ok())
        status.Update(Error(key, " ", read.message()));
    });
    return status;
  } else if constexpr (requires { typename T::mapped_type; }) {
    if (!json.is_object()) return wrong();
    for (const auto& [key, item] : json.items()) RETURN_IF_ERROR(ReadJson(item, value[key]));
  } else {
    if (!json.is_array()) return wrong();
    for (const Json& item : json) {
      typename T::value_type read{};
      RETURN_IF_ERROR(ReadJson(item, read));
      value.insert(value.end(), std::move(read));
    }
  }
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<T> FromJson(const Json& json) {
  T value{};
  RETURN_IF_ERROR(ReadJson(json, value));
  return value;
}

}  // namespace picket

#endif  // PICKET_BASE_JSON_FIELDS_H_
