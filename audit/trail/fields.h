// Writes the fields of a JSON object, without its braces, so that runs of them can be joined.
#ifndef PICKET_AUDIT_TRAIL_FIELDS_H_
#define PICKET_AUDIT_TRAIL_FIELDS_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/json.h"

namespace picket {

class Fields {
 public:
  // Bytes that are not UTF-8 go into a sibling field, as with ToLine.
  Fields& Text(absl::string_view name, absl::string_view bytes);
  Fields& Texts(absl::string_view name, absl::Span<const absl::string_view> items);
  // For Picket's own names, which need no escaping.
  Fields& Word(absl::string_view name, absl::string_view word);
  Fields& Words(absl::string_view name, absl::Span<const absl::string_view> words);
  Fields& Number(absl::string_view name, uint64_t number);
  Fields& Flag(absl::string_view name, bool flag);
  Fields& Object(absl::string_view name, const Fields& fields);
  Fields& Append(const Fields& fields);
  Fields& AppendJson(const Json& object);

  void Clear() { text_.clear(); }
  // Each field with a comma before it.
  const std::string& text() const { return text_; }

 private:
  void Name(absl::string_view name);
  void Quote(absl::string_view text);

  std::string text_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_FIELDS_H_
