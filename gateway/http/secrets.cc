#include "gateway/http/secrets.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "policy/address.h"

namespace picket {

namespace {

std::optional<std::string> BasicCredentials(absl::string_view value) {
  std::string decoded;
  if (!absl::StartsWithIgnoreCase(value, "Basic ") ||
      !absl::Base64Unescape(value.substr(6), &decoded))
    return std::nullopt;
  return decoded;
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

bool SecretInjector::IsFor(const Secret& secret) const {
  return !trusted_host_.empty() && HasSecretFor({&secret, 1}, trusted_host_);
}

const Secret* SecretInjector::MisplacedIn(absl::string_view text) const {
  for (const Secret& secret : secrets_) {
    if (memmem(text.data(), text.size(), secret.placeholder.data(), secret.placeholder.size()) !=
            nullptr &&
        !IsFor(secret))
      return &secret;
  }
  return nullptr;
}

const Secret* SecretInjector::MisplacedIn(const HttpHead& request) const {
  if (secrets_.empty()) return nullptr;
  std::string text = request.AsRequest();
  for (const auto& [name, value] : request.fields) text += BasicCredentials(value).value_or("");
  return MisplacedIn(text);
}

const Secret* SecretInjector::MisplacedInNext(absl::string_view piece) {
  if (secrets_.empty() || piece.empty()) return nullptr;
  const size_t overlap = secrets_[0].placeholder.size();
  upload_tail_.append(piece.data(), std::min(piece.size(), overlap));
  const Secret* across = MisplacedIn(upload_tail_);
  if (piece.size() > overlap) upload_tail_ = std::string(piece.substr(piece.size() - overlap));
  upload_tail_.erase(0, upload_tail_.size() - std::min(upload_tail_.size(), overlap));
  return across != nullptr ? across : MisplacedIn(piece);
}

bool SecretInjector::SwapIn(std::string& text, std::vector<std::string>& names) const {
  bool swapped = false;
  for (const Secret& secret : secrets_) {
    if (!IsFor(secret) || absl::StrReplaceAll({{secret.placeholder, secret.value}}, &text) == 0)
      continue;
    swapped = true;
    if (std::find(names.begin(), names.end(), secret.name) == names.end())
      names.push_back(secret.name);
  }
  return swapped;
}

std::vector<std::string> SecretInjector::Swap(HttpHead& request) const {
  std::vector<std::string> names;
  if (absl::EqualsIgnoreCase(request.method, "TRACE")) return names;  // its reply is the request
  for (auto& [name, value] : request.fields) {
    SwapIn(value, names);
    if (std::optional<std::string> credentials = BasicCredentials(value);
        credentials && SwapIn(*credentials, names))
      value = "Basic " + absl::Base64Escape(*credentials);
  }
  return names;
}

}  // namespace picket
