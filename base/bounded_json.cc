#include "base/bounded_json.h"

#include <absl/container/flat_hash_map.h>
#include <simdjson.h>

namespace picket {

namespace {

constexpr int kDeepestJson = 200;
constexpr size_t kMostJsonValues = 1'000'000;

// Returns false past a limit.
bool ConvertJson(simdjson::dom::element from, int depth, size_t& values, Json& to) {
  using Type = simdjson::dom::element_type;
  if (depth > kDeepestJson || ++values > kMostJsonValues) return false;
  const Type type = from.type();
  if (type == Type::STRING) to = std::string(from.get_string().value_unsafe());
  if (type == Type::INT64) to = from.get_int64().value_unsafe();
  if (type == Type::UINT64) to = from.get_uint64().value_unsafe();
  if (type == Type::DOUBLE) to = from.get_double().value_unsafe();
  if (type == Type::BOOL) to = from.get_bool().value_unsafe();
  if (type == Type::ARRAY) {
    to = Json::array();
    const simdjson::dom::array items = from.get_array().value_unsafe();
    for (const simdjson::dom::element item : items) {
      if (!ConvertJson(item, depth + 1, values, to.emplace_back())) return false;
    }
  }
  if (type != Type::OBJECT) return true;
  const simdjson::dom::object fields = from.get_object().value_unsafe();
  if (fields.size() > kMostJsonValues) return false;
  // The library searches the whole object for each new key, and copies it all to grow.
  Json::object_t::Container& entries = (to = Json::object()).get_ref<Json::object_t&>();
  entries.reserve(fields.size());
  absl::flat_hash_map<std::string_view, size_t> positions;
  for (const auto [key, field] : fields) {
    const auto [known, is_new] = positions.try_emplace(key, entries.size());
    if (is_new) entries.emplace_back(key, nullptr);
    Json& value = entries[known->second].second = nullptr;
    if (!ConvertJson(field, depth + 1, values, value)) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<Json> ParseBoundedJson(absl::string_view text) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.parse(text.empty() ? "" : text.data(), text.size()).get(root) != simdjson::SUCCESS)
    return Error("it is not JSON");
  Json value;
  if (size_t values = 0; !ConvertJson(root, 0, values, value))
    return Error("its JSON is past the limit of ", kDeepestJson, " levels or ", kMostJsonValues,
                 " values");
  return value;
}

}  // namespace picket
