#include "base/json.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "base/text.h"

namespace picket {

namespace {

bool IsBinary(const Json& value) {
  return value.is_string() && !IsUtf8(value.get_ref<const std::string&>());
}

Json Encoded(const Json& value) { return absl::Base64Escape(value.get_ref<const std::string&>()); }

void AddSiblings(Json& value) {
  if (!value.is_structured()) return;
  for (Json& child : value) AddSiblings(child);
  if (!value.is_object()) return;
  Json siblings = Json::object();
  for (const auto& [key, child] : value.items()) {
    if (IsBinary(child)) {
      siblings[key + "_base64"] = Encoded(child);
    } else if (child.is_array() && std::any_of(child.begin(), child.end(), IsBinary)) {
      for (const Json& item : child)
        siblings[key + "_base64"].push_back(item.is_string() ? Encoded(item) : item);
    }
  }
  value.update(siblings);
}

void RestoreBytes(const Json& encoded, Json& value) {
  if (std::string bytes;
      encoded.is_string() && absl::Base64Unescape(encoded.get_ref<const std::string&>(), &bytes))
    value = bytes;
  if (!encoded.is_array() || !value.is_array() || encoded.size() != value.size()) return;
  for (size_t i = 0; i < value.size(); ++i) RestoreBytes(encoded[i], value[i]);
}

void FoldSiblings(Json& value) {
  if (!value.is_structured()) return;
  for (Json& child : value) FoldSiblings(child);
  std::vector<std::string> folded;
  for (const auto& [key, child] : value.items()) {
    if (const auto sibling = value.find(key + "_base64"); sibling != value.end()) {
      RestoreBytes(*sibling, child);
      folded.push_back(sibling.key());
    }
  }
  for (const std::string& key : folded) value.erase(key);
}

}  // namespace

Json FromLine(const std::string& line) {
  Json value = Json::parse(line, nullptr, false);
  if (value.is_discarded()) return nullptr;
  FoldSiblings(value);
  return value;
}

std::string ToLine(Json value) {
  AddSiblings(value);
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const Json& FieldOf(const Json& object, const char* key) {
  static const Json kNull;
  const auto field = object.find(key);
  return field == object.end() ? kNull : *field;
}

std::string TextOf(const Json& object, const char* key, const std::string& otherwise) {
  const Json& field = FieldOf(object, key);
  return field.is_string() ? field.get<std::string>() : otherwise;
}

int64_t NumberOf(const Json& object, const char* key, int64_t otherwise) {
  const Json& field = FieldOf(object, key);
  return field.is_number_integer() ? field.get<int64_t>() : otherwise;
}

std::vector<std::string> TextsOf(const Json& object, const char* key) {
  std::vector<std::string> texts;
  for (const Json& item : FieldOf(object, key)) {
    if (item.is_string()) texts.push_back(item);
  }
  return texts;
}

}  // namespace picket
