#include "audit/trail/fields.h"

#include <vector>

#include "absl/strings/str_format.h"
#include "base/text.h"

namespace picket {

std::string& Fields::Name(absl::string_view name) {
  return text_.append(",\"").append(name.data(), name.size()).append("\":");
}

// Trails spell \u escapes in capitals, which nlohmann's writer cannot.
bool Fields::Quote(absl::string_view bytes) {
  constexpr absl::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr absl::string_view kLetters = "\"\\bfnrt";
  const auto needs_escape = [](uint8_t byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  // This loop has no early exit, so that the compiler can vectorize it.
  uint8_t escapes = 0;
  uint8_t all_bits = 0;
  for (const char byte : bytes) {
    escapes |= static_cast<uint8_t>(needs_escape(byte));
    all_bits |= static_cast<uint8_t>(byte);
  }
  if (all_bits > 0x7f && !IsUtf8(bytes)) return false;
  text_ += '"';
  if (escapes == 0) {
    text_.append(bytes.data(), bytes.size());
  } else {
    for (const char byte : bytes) {
      if (!needs_escape(byte)) {
        text_ += byte;
      } else if (const size_t index = kEscaped.find(byte); index != absl::string_view::npos) {
        text_.append({'\\', kLetters[index]});
      } else {
        absl::StrAppendFormat(&text_, "\\u%04X", byte);
      }
    }
  }
  text_ += '"';
  return true;
}

Fields& Fields::Text(absl::string_view name, absl::string_view bytes) {
  const size_t start = text_.size();
  Name(name);
  if (Quote(bytes)) return *this;
  text_.resize(start);
  return AppendJson({{std::string(name), std::string(bytes)}});
}

void Fields::Texts(absl::string_view name, absl::Span<const absl::string_view> items) {
  const size_t start = text_.size();
  Name(name) += '[';
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text_ += ',';
    if (Quote(items[i])) continue;
    text_.resize(start);
    AppendJson({{std::string(name), std::vector<std::string>(items.begin(), items.end())}});
    return;
  }
  text_ += ']';
}

Fields& Fields::Append(const Fields& fields) {
  text_ += fields.text_;
  return *this;
}

Fields& Fields::AppendJson(const Json& object) {
  if (object.empty()) return *this;
  const std::string line = ToLine(object);
  text_.append(",").append(line, 1, line.size() - 2);
  return *this;
}

}  // namespace picket
