#include "audit/trail/fields.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace picket {

void Fields::Name(absl::string_view name) {
  text_.append(",\"").append(name.data(), name.size()).append("\":");
}

void Fields::Quote(absl::string_view text) {
  thread_local rapidjson::StringBuffer buffer;
  buffer.Clear();
  rapidjson::Writer<rapidjson::StringBuffer>(buffer).String(text.empty() ? "" : text.data(),
                                                            text.size());
  text_.append(buffer.GetString(), buffer.GetSize());
}

Fields& Fields::Text(absl::string_view name, absl::string_view bytes) {
  if (!IsUtf8(bytes)) return AppendJson({{std::string(name), std::string(bytes)}});
  Name(name);
  Quote(bytes);
  return *this;
}

Fields& Fields::Texts(absl::string_view name, absl::Span<const absl::string_view> items) {
  if (!std::all_of(items.begin(), items.end(), IsUtf8)) {
    return AppendJson({{std::string(name), std::vector<std::string>(items.begin(), items.end())}});
  }
  Name(name);
  text_ += '[';
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text_ += ',';
    Quote(items[i]);
  }
  text_ += ']';
  return *this;
}

Fields& Fields::Word(absl::string_view name, absl::string_view word) {
  absl::StrAppend(&text_, ",\"", name, "\":\"", word, "\"");
  return *this;
}

Fields& Fields::Words(absl::string_view name, absl::Span<const absl::string_view> words) {
  absl::StrAppend(&text_, ",\"", name, "\":[");
  for (size_t i = 0; i < words.size(); ++i)
    absl::StrAppend(&text_, i == 0 ? "\"" : ",\"", words[i], "\"");
  text_ += ']';
  return *this;
}

Fields& Fields::Number(absl::string_view name, uint64_t number) {
  Name(name);
  absl::StrAppend(&text_, number);
  return *this;
}

Fields& Fields::Flag(absl::string_view name, bool flag) {
  Name(name);
  text_ += flag ? "true" : "false";
  return *this;
}

Fields& Fields::Object(absl::string_view name, const Fields& fields) {
  Name(name);
  text_.append("{").append(fields.text_, std::min<size_t>(1, fields.text_.size())).append("}");
  return *this;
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
