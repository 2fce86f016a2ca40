#include "gateway/model/model_state.h"

#include <algorithm>

#include "gateway/http/redactor.h"

namespace picket {

RecordScrubber::RecordScrubber(std::span<const Secret> secrets)
    : hidden_(RedactedFormsOf(secrets)) {
  for (const Secret& secret : secrets) {
    if (secret.value.empty()) continue;
    // A value that is too short to take out of a reply is still kept out of the trail.
    if (secret.value.size() < kShortestRedacted) hidden_.push_back(secret.value);
    const std::string quoted =
        Json(secret.value).dump(-1, ' ', true, Json::error_handler_t::replace);
    if (quoted.size() > secret.value.size() + 2)
      hidden_.push_back(quoted.substr(1, quoted.size() - 2));
  }
}

std::string RecordScrubber::Redacted(absl::string_view text) const {
  return hidden_.empty() ? std::string(text) : Redactor(hidden_).Finish(text);
}

Json RecordScrubber::Redacted(const Json& value) const {
  if (hidden_.empty()) return value;
  if (value.is_primitive()) {
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    std::string redacted = Redacted(absl::string_view(text));
    return redacted == text ? value : Json(std::move(redacted));
  }
  Json copy(value.type());
  if (value.is_array()) {
    for (const Json& item : value) copy.push_back(Redacted(item));
    return copy;
  }
  Json::object_t::Container& entries = copy.get_ref<Json::object_t&>();
  entries.reserve(value.size());
  for (const auto& [key, item] : value.get_ref<const Json::object_t&>())
    entries.emplace_back(Redacted(absl::string_view(key)), Redacted(item));
  return copy;
}

bool RecordScrubber::Cut(std::string& text, size_t size) {
  if (text.size() <= size) return false;
  while (size > 0 && (static_cast<uint8_t>(text[size]) & 0xc0) == 0x80) --size;
  text.resize(size);
  return true;
}

uint16_t RepeatCounter::Count(const std::string& digest) {
  constexpr size_t kLongestCycle = 16;
  for (auto& [known, count] : recent_) {
    if (known == digest) return count = std::min(count + 1, int{UINT16_MAX});
  }
  for (auto& [known, count] : recent_) count = 0;
  if (recent_.size() == kLongestCycle) recent_.pop_front();
  recent_.emplace_back(digest, 0);
  return 0;
}

absl::Status MemoryShare::Take(size_t bytes) {
  if (own_ + bytes > kMostOfOne) return Error("it is past the limit of ", kMostOfOne >> 20, " MiB");
  if (total_ + bytes > kMostOfAll)
    return Error("the open exchanges are past the limit of ", kMostOfAll >> 20, " MiB");
  own_ += bytes;
  total_ += bytes;
  return absl::OkStatus();
}

bool ModelState::IsNew(absl::string_view key) {
  constexpr size_t kMostRemembered = 1 << 18;
  if (seen.size() == kMostRemembered) seen.clear();
  return seen.insert(absl::Hash<absl::string_view>()(key)).second;
}

}  // namespace picket
