// Writes the fields of a JSON object, without its braces, so that runs of them can be joined.
#ifndef PICKET_AUDIT_TRAIL_FIELDS_H_
#define PICKET_AUDIT_TRAIL_FIELDS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/json_fields.h"

namespace picket {

// A text field that a record may lack. It then reads as empty.
struct OptionalText : absl::string_view {
  using absl::string_view::string_view;
  OptionalText(absl::string_view text) : absl::string_view(text) {}  // NOLINT(*-explicit-*)
  static OptionalText IfNotEmpty(absl::string_view text) {
    return text.empty() ? OptionalText() : OptionalText(text);
  }
  bool has_value() const { return data() != nullptr; }
  absl::string_view operator*() const { return *this; }
};

using TextList = absl::InlinedVector<absl::string_view, 8>;

// A list field that is written only if it has items.
struct OptionalList : TextList {
  OptionalList() = default;
  OptionalList(TextList items) : TextList(std::move(items)) {}  // NOLINT(*-explicit-*)
  bool has_value() const { return !empty(); }
  const TextList& operator*() const { return *this; }
};

// A flag that is written only if it is true.
struct OptionalFlag {
  OptionalFlag(bool value = false) : set(value) {}  // NOLINT(*-explicit-*)
  explicit operator bool() const { return set; }
  bool has_value() const { return set; }
  bool operator*() const { return set; }
  bool set;
};

class Fields {
 public:
  // Appends each field of a struct that has PICKET_FIELDS and holds its texts as views.
  template <typename T>
  Fields& Add(const T& object) {
    ForEachField(object, [this](std::string_view name, const auto& field) {
      this->Add({name.data(), name.size()}, field);
    });
    return *this;
  }

  template <typename T>
  Fields& Add(absl::string_view name, const T& value) {
    if constexpr (OptionalField<T>) {
      if (value.has_value()) Add(name, *value);
    } else if constexpr (std::is_same_v<T, absl::string_view>) {
      Text(name, value);
    } else if constexpr (std::is_same_v<T, TextList>) {
      Texts(name, value);
    } else if constexpr (std::is_same_v<T, bool>) {
      Name(name) += value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      absl::StrAppend(&Name(name), value);
    } else {
      // The object's opening brace takes the place of its first field's comma.
      const size_t start = Name(name).size();
      Add(value).text_.replace(start, 1, "{") += '}';
    }
    return *this;
  }

  // Bytes that are not UTF-8 go into a sibling field, as with ToLine.
  Fields& Text(absl::string_view name, absl::string_view bytes);
  Fields& Append(const Fields& fields);
  Fields& AppendJson(const Json& object);

  // The fields that follow `first`, with which these must begin.
  Fields After(const Fields& first) const {
    Fields rest;
    rest.text_ = text_.substr(first.text_.size());
    return rest;
  }
  void Clear() { text_.clear(); }
  // The JSON text, in which each field has a comma before it.
  const std::string& text() const { return text_; }

 private:
  std::string& Name(absl::string_view name);
  void Texts(absl::string_view name, absl::Span<const absl::string_view> items);
  // Appends a JSON string. Returns false, and appends nothing, for bytes that are not UTF-8.
  bool Quote(absl::string_view bytes);

  std::string text_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_FIELDS_H_
