#include "gateway/model/event_framer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/bounded_json.h"
#include "base/text.h"

namespace picket {

namespace {

constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

void EventFramer::Add(absl::string_view bytes) {
  buffer_.erase(0, std::exchange(start_, 0));
  buffer_.append(bytes.data(), bytes.size());
}

std::string EventFramer::TakeRest() {
  scanned_ = 0;
  return std::exchange(buffer_, {}).substr(std::exchange(start_, 0));
}

// An event ends with a blank line, and a line with CR, LF or both.
size_t EventFramer::FindEventEnd() {
  for (const absl::string_view text = rest(); scanned_ < text.size();) {
    const char byte = text[scanned_++];
    if (std::exchange(follows_return_, byte == '\r') && byte == '\n') continue;
    if (!std::exchange(is_line_start_, byte == '\r' || byte == '\n') || !is_line_start_) continue;
    if (follows_return_ && text.substr(scanned_, 1) == "\n") {
      follows_return_ = false;
      scanned_++;
    }
    return scanned_;
  }
  return 0;
}

size_t EventFramer::FindItemEnd() {
  for (const absl::string_view text = rest(); scanned_ < text.size();) {
    const char byte = text[scanned_++];
    if (is_in_string_) {
      is_in_string_ = is_escaped_ || byte != '"';
      is_escaped_ = !is_escaped_ && byte == '\\';
      continue;
    }
    is_in_string_ = byte == '"';
    depth_ += byte == '{' ? 1 : 0;
    if (byte == '}' && --depth_ <= 0) return scanned_;
  }
  return 0;
}

absl::StatusOr<Json> EventFramer::Parse(absl::string_view raw) {
  absl::ConsumePrefix(&raw, kByteOrderMark);
  if (form_ == Form::kWhole) return ParseBoundedJson(raw);
  if (form_ == Form::kList) {
    const size_t item = std::min(raw.find_first_not_of("[,] \t\r\n"), raw.size());
    before_item_ = std::string(raw.substr(0, item));
    return item == raw.size() ? Json() : ParseBoundedJson(raw.substr(item));
  }
  std::string data;
  for (const absl::string_view line :
       absl::StrSplit(raw, absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
    const absl::string_view field = line.substr(0, line.find(':'));
    if (field == "data")
      absl::StrAppend(&data, line.substr(std::min(line.size(), field.size() + 1)), "\n");
    // A client might take it for JSON in some other form.
    else if (!field.empty() && field != "event" && field != "id" && field != "retry")
      return Error("it is neither JSON nor a stream of events");
  }
  const absl::string_view text = absl::StripAsciiWhitespace(data);
  if (text == "[DONE]") return Json(std::string(text));
  if (text.empty()) return Json();
  absl::StatusOr<Json> parsed = ParseBoundedJson(text);
  return !parsed.ok() || parsed->is_object() ? std::move(parsed)
                                             : Error("an event is not an object");
}

absl::StatusOr<std::optional<ApiEvent>> EventFramer::Next(bool at_end) {
  if (form_ == Form::kUndecided) {
    scanned_ = std::min(rest().find_first_not_of("\xef\xbb\xbf \t\r\n", scanned_), rest().size());
    if (scanned_ == rest().size()) return std::nullopt;
    const char first = rest()[std::exchange(scanned_, 0)];
    form_ = first == '{' ? Form::kWhole : (first == '[' ? Form::kList : Form::kEvents);
  }
  size_t size =
      form_ == Form::kEvents ? FindEventEnd() : (form_ == Form::kList ? FindItemEnd() : 0);
  if ((size > 0 ? size : rest().size()) > kLargestApiEvent)
    return Error("an event is past the limit of ", kLargestApiEvent >> 20, " MiB");
  if (size == 0 && at_end) size = rest().size();
  if (size == 0) return std::nullopt;
  ApiEvent event{.raw = std::string(rest().substr(0, size))};
  ASSIGN_OR_RETURN(event.data, Parse(event.raw));
  start_ += size;
  scanned_ = 0;
  return event;
}

std::string EventFramer::Write(const ApiEvent& event) const {
  if (!event.raw.empty()) return event.raw;
  const std::string text = event.data.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (form_ != Form::kEvents) return before_item_ + text;
  const std::string type = TextOf(event.data, "type");
  return absl::StrCat(type.empty() ? "" : absl::StrCat("event: ", Printable(type), "\n"),
                      "data: ", text, "\n\n");
}

}  // namespace picket
