#include "audit/trail/record.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <forward_list>

#include "absl/strings/escaping.h"

namespace picket {

namespace {

using simdjson::dom::element;

// Fills the structs of records.h from a parsed line.
class RecordDecoder {
 public:
  // With `exact`, a field's `_base64` sibling replaces its text.
  explicit RecordDecoder(bool exact) : exact_(exact) {}

  // Whether the record has a `_base64` sibling.
  bool saw_binary() const { return saw_binary_; }

  void Decode(const element& root, size_t type, RecordContent& content) {
    Decode(root, type, content, std::make_index_sequence<kRecordTypes.size()>());
  }

  // Reads `value` into the first field of `object` that has this name. False if there is none.
  template <typename T>
  bool ReadField(std::string_view name, const element& value, T& object) {
    if constexpr (std::is_empty_v<T>) {
      return false;
    } else {
      const auto fields = object.FieldRefs();
      return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        return ((IsNamed<T, kIndex>(name) && (Read(value, std::get<kIndex>(fields)), true)) || ...);
      }(std::make_index_sequence<T::kFieldNames.size()>());
    }
  }

 private:
  // Each key meets dozens of names. With a constant length the comparison is inlined.
  template <typename T, size_t kIndex>
  static bool IsNamed(std::string_view name) {
    constexpr std::string_view kName = T::kFieldNames[kIndex];
    return name.size() == kName.size() && std::memcmp(name.data(), kName.data(), kName.size()) == 0;
  }

  template <size_t... kIndex>
  void Decode(const element& root, size_t type, RecordContent& content,
              std::index_sequence<kIndex...> /*types*/) {
    ((type == kIndex ? Decode(root, content.body.emplace<kIndex>(), content) : void()), ...);
  }

  template <typename R>
  void Decode(const element& root, R& body, RecordContent& content) {
    ForEachKey(root, [&](std::string_view name, const element& value) {
      if constexpr (std::is_same_v<R, EndRecord>) {
        if (name == "reason") Read(value, body.reason_name);
        if (name == "signature") Read(value, body.signature);
      }
      if (!ReadField(name, value, body) && !ReadField(name, value, content.judgement) &&
          absl::string_view(name.data(), name.size()) == ProcessFields::kName)
        Read(value, content.process);
    });
  }

  template <typename Visit>
  void ForEachKey(const element& value, Visit visit) {
    constexpr std::string_view kSibling = "_base64";
    simdjson::dom::object object;
    if (value.get(object) != simdjson::SUCCESS) return;
    for (const auto [name, field] : object) {
      const bool is_sibling = name.ends_with(kSibling);
      saw_binary_ |= is_sibling;
      if (is_sibling && !exact_) continue;
      in_base64_ = is_sibling;
      visit(is_sibling ? name.substr(0, name.size() - kSibling.size()) : name, field);
    }
  }

  // Returns false where the value has another type than the field.
  template <typename T>
  bool Read(const element& value, T& field) {
    if constexpr (std::is_base_of_v<absl::string_view, T>) {
      std::string_view text;
      if (value.get(text) != simdjson::SUCCESS) return false;
      field = T(text.data(), text.size());
      if (in_base64_ && absl::Base64Unescape(field, &decoded_.emplace_front()))
        field = T(decoded_.front());
    } else if constexpr (std::is_same_v<T, std::string> || NamedEnum<T>) {
      absl::string_view text;
      return Read(value, text) && ReadJson(std::string(text), field).ok();
    } else if constexpr (std::is_same_v<T, Json>) {
      field = Json::parse(simdjson::minify(value), nullptr, false);
    } else if constexpr (std::is_same_v<T, OptionalFlag>) {
      return Read(value, field.set);
    } else if constexpr (std::is_same_v<T, bool>) {
      return value.get(field) == simdjson::SUCCESS;
    } else if constexpr (std::is_integral_v<T>) {
      int64_t number = 0;
      if (value.get(number) != simdjson::SUCCESS) return false;
      field = static_cast<T>(number);
    } else if constexpr (requires { field.reset(); }) {
      if (!Read(value, field.emplace())) field.reset();
    } else if constexpr (HasFields<T>) {
      ForEachKey(value,
                 [&](std::string_view name, const element& item) { ReadField(name, item, field); });
      return value.is_object();
    } else if constexpr (requires { typename T::mapped_type; }) {
      ForEachKey(value, [&](std::string_view name, const element& item) {
        Read(item, field[std::string(name)]);
      });
    } else {
      simdjson::dom::array items;
      if (value.get(items) != simdjson::SUCCESS) return false;
      field.clear();
      for (const element item : items) {
        typename T::value_type read{};
        if (!Read(item, read)) continue;
        if constexpr (requires { typename T::key_type; }) {
          field.insert(std::move(read));
        } else {
          field.push_back(std::move(read));
        }
      }
    }
    return true;
  }

  const bool exact_;
  bool saw_binary_ = false;
  bool in_base64_ = false;
  std::forward_list<std::string> decoded_;  // holds what views of decoded bytes point to
};

struct DecodedRecord {
  DecodedRecord(const element& root, size_t type, bool exact) : decoder(exact) {
    decoder.Decode(root, type, content);
  }
  RecordDecoder decoder;
  RecordContent content;
};

}  // namespace

struct Record::Parsed {
  simdjson::dom::parser parser;
  element root;
  std::optional<DecodedRecord> shown;
  std::optional<DecodedRecord> exact;
};

Record::Record() : parsed_(std::make_unique<Parsed>()) {}
Record::~Record() = default;

absl::Status Record::Parse(absl::string_view line) {
  parsed_->shown.reset();
  parsed_->exact.reset();
  header_ = {};
  type_ = 0;
  line_.assign(line.data(), line.size());
  const simdjson::error_code error = parsed_->parser.parse(line_).get(parsed_->root);
  if (error != simdjson::SUCCESS) return Error("not JSON: ", simdjson::error_message(error));
  if (simdjson::dom::object object; parsed_->root.get(object) == simdjson::SUCCESS) {
    RecordDecoder decoder(false);
    size_t missing = RecordHeader::kFieldNames.size();
    for (const auto [name, value] : object) {
      if (decoder.ReadField(name, value, header_) && --missing == 0) break;
    }
  }
  if (header_.type.empty() || !header_.seq) return Error("not a record of a trail");
  const auto* const known = std::ranges::find(kRecordTypes, header_.type);
  if (known != kRecordTypes.end()) type_ = known - kRecordTypes.begin();
  return absl::OkStatus();
}

const RecordContent& Record::content() const {
  return (parsed_->shown ? *parsed_->shown : parsed_->shown.emplace(parsed_->root, type_, false))
      .content;
}

const RecordContent& Record::exact() const {
  const RecordContent& shown = content();
  if (!parsed_->shown || !parsed_->shown->decoder.saw_binary()) return shown;
  return (parsed_->exact ? *parsed_->exact : parsed_->exact.emplace(parsed_->root, type_, true))
      .content;
}

const NetworkFields* Record::network() const {
  return std::visit(
      []<typename R>(const R& body) -> const NetworkFields* {
        if constexpr (std::is_base_of_v<NetworkFields, R>) return &body;
        return nullptr;
      },
      content().body);
}

Json Record::ToJson() const { return Json::parse(line_, nullptr, false); }

}  // namespace picket
