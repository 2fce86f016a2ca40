#include "gateway/http/redactor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace picket {

namespace {

// The size of the longest tail of `text` that is the start, but not the whole, of `echo`.
size_t StartedEcho(absl::string_view text, absl::string_view echo) {
  text.remove_prefix(text.size() - std::min(text.size(), echo.size() - 1));
  for (size_t at = text.find(echo[0]); at != absl::string_view::npos;
       at = text.find(echo[0], at + 1)) {
    if (absl::StartsWith(echo, text.substr(at))) return text.size() - at;
  }
  return 0;
}

}  // namespace

std::vector<std::string> RedactedFormsOf(std::span<const Secret> secrets) {
  std::vector<std::string> echoes;
  for (const Secret& secret : secrets) {
    if (secret.value.size() < kShortestRedacted) continue;
    echoes.push_back(secret.value);
    for (size_t offset = 0; offset < 3; ++offset) {
      // Only the characters that have no bit of a neighbouring byte.
      const size_t first = (offset * 8 + 5) / 6;
      const size_t end = (offset + secret.value.size()) * 8 / 6;
      echoes.push_back(
          absl::Base64Escape(std::string(offset, '\0') + secret.value).substr(first, end - first));
    }
  }
  return echoes;
}

std::string Redactor::Add(absl::string_view piece) {
  held_.append(piece.data(), piece.size());
  starred_.append(piece.data(), piece.size());
  size_t tail = 0;
  for (const std::string& echo : echoes_) {
    for (size_t at = 0; at < held_.size(); ++at) {
      const void* found = memmem(&held_[at], held_.size() - at, echo.data(), echo.size());
      if (found == nullptr) break;
      at = static_cast<const char*>(found) - held_.data();
      starred_.replace(at, echo.size(), echo.size(), '*');
    }
    tail = std::max(tail, StartedEcho(held_, echo));
  }
  const size_t released = held_.size() - tail;
  held_ = held_.substr(released);
  std::string text = std::exchange(starred_, starred_.substr(released));
  text.resize(released);
  return text;
}

std::string Redactor::Finish(absl::string_view piece) {
  std::string text = Add(piece);
  held_.clear();
  return text.append(std::exchange(starred_, {}));
}

}  // namespace picket
