#include "gateway/secrets.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "policy/address.h"

namespace picket {

namespace {

// Starring out or holding back anything shorter would garble or stall ordinary replies.
constexpr size_t kShortestScrubbed = 8;
constexpr size_t kShortestHeldBack = 4;
constexpr size_t kMostScrubbed = 256;

std::optional<std::string> BasicCredentials(absl::string_view value) {
  std::string decoded;
  if (!absl::StartsWithIgnoreCase(value, "Basic ") ||
      !absl::Base64Unescape(value.substr(6), &decoded))
    return std::nullopt;
  return decoded;
}

bool IsCredentialHeader(const std::string& name) {
  return absl::EqualsIgnoreCase(name, "Authorization") || absl::EndsWithIgnoreCase(name, "key") ||
         absl::EndsWithIgnoreCase(name, "token");
}

}  // namespace

bool HasSecretFor(std::span<const Secret> secrets, const std::string& host) {
  for (const Secret& secret : secrets) {
    for (const std::string& pattern : secret.hosts) {
      if (HostMatches(pattern, host)) return true;
    }
  }
  return false;
}

bool SecretKeeper::IsFor(const Secret& secret) const {
  return !trusted_host_.empty() && HasSecretFor({&secret, 1}, trusted_host_);
}

const Secret* SecretKeeper::MisplacedIn(absl::string_view text) const {
  for (const Secret& secret : secrets_) {
    if (memmem(text.data(), text.size(), secret.stand_in.data(), secret.stand_in.size()) !=
            nullptr &&
        !IsFor(secret))
      return &secret;
  }
  return nullptr;
}

const Secret* SecretKeeper::MisplacedIn(const HttpHead& request) const {
  if (secrets_.empty()) return nullptr;
  std::string text = request.AsRequest();
  for (const auto& [name, value] : request.fields) text += BasicCredentials(value).value_or("");
  return MisplacedIn(text);
}

const Secret* SecretKeeper::MisplacedInNext(absl::string_view piece) {
  if (secrets_.empty() || piece.empty()) return nullptr;
  const size_t overlap = secrets_[0].stand_in.size();
  upload_tail_.append(piece.data(), std::min(piece.size(), overlap));
  const Secret* across = MisplacedIn(upload_tail_);
  if (piece.size() > overlap) upload_tail_ = std::string(piece.substr(piece.size() - overlap));
  upload_tail_.erase(0, upload_tail_.size() - std::min(upload_tail_.size(), overlap));
  return across != nullptr ? across : MisplacedIn(piece);
}

void SecretKeeper::NoteSent(const std::string& value) {
  if (value.size() < kShortestScrubbed ||
      std::find(sent_.begin(), sent_.end(), value) != sent_.end())
    return;
  if (sent_.size() == kMostScrubbed) sent_.erase(sent_.begin());
  sent_.push_back(value);
}

bool SecretKeeper::SwapIn(std::string& text, std::vector<std::string>& names) {
  bool swapped = false;
  for (const Secret& secret : secrets_) {
    if (!IsFor(secret) || absl::StrReplaceAll({{secret.stand_in, secret.value}}, &text) == 0)
      continue;
    swapped = true;
    NoteSent(secret.value);
    if (std::find(names.begin(), names.end(), secret.name) == names.end())
      names.push_back(secret.name);
  }
  return swapped;
}

std::vector<std::string> SecretKeeper::Swap(HttpHead& request) {
  std::vector<std::string> names;
  if (absl::EqualsIgnoreCase(request.method, "TRACE")) return names;  // its reply is the request
  bool may_be_echoed = false;
  for (auto& [name, value] : request.fields) {
    bool swapped = SwapIn(value, names);
    if (std::optional<std::string> credentials = BasicCredentials(value);
        credentials && SwapIn(*credentials, names)) {
      value = "Basic " + absl::Base64Escape(*credentials);
      NoteSent(value.substr(6));
      swapped = true;
    }
    may_be_echoed |= swapped && !IsCredentialHeader(name);
  }
  // A compressed echo could not be starred out.
  if (may_be_echoed) request.Remove("Accept-Encoding");
  return names;
}

std::string SecretKeeper::Scrub(absl::string_view piece, bool ends_message) {
  std::string text = absl::StrCat(std::exchange(held_back_, {}), piece);
  size_t held = 0;
  for (const std::string& value : sent_) {
    for (size_t at = text.find(value); at != std::string::npos;
         at = text.find(value, at + value.size()))
      text.replace(at, value.size(), value.size(), '*');
    for (size_t size = std::min(value.size(), text.size());
         !ends_message && size > held && size >= kShortestHeldBack; --size) {
      if (absl::EndsWith(text, absl::string_view(value).substr(0, size))) held = size;
    }
  }
  held_back_ = text.substr(text.size() - held);
  text.resize(text.size() - held);
  return text;
}

}  // namespace picket
