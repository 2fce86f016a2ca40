#include "sandbox-launcher/git/git_credentials.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace picket {

namespace {

// A password, or a user's name so long that it is a token.
bool HasUrlWithLogin(absl::string_view text) {
  constexpr size_t kShortestToken = 20;
  for (size_t at = text.find("://"); at != std::string::npos; at = text.find("://")) {
    text.remove_prefix(at + 3);
    const absl::string_view authority = text.substr(0, text.find_first_of("/ \t\n"));
    const size_t end = authority.rfind('@');
    if (end != std::string::npos && (end >= kShortestToken || authority.find(':') < end))
      return true;
  }
  return false;
}

// A word that starts with `prefix`, and goes on with at least `length` characters of a token.
bool HasTokenAfter(absl::string_view text, absl::string_view prefix, size_t length,
                   bool starts_word) {
  for (size_t at = text.find(prefix); at != std::string::npos; at = text.find(prefix, at + 1)) {
    absl::string_view rest = text.substr(at + prefix.size());
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" \"'")));
    const auto* end = std::ranges::find_if_not(
        rest, [](char each) { return absl::ascii_isalnum(each) || each == '-' || each == '_'; });
    if (static_cast<size_t>(end - rest.begin()) >= length &&
        (!starts_word || at == 0 || !absl::ascii_isalnum(text[at - 1])))
      return true;
  }
  return false;
}

bool HoldsToken(const std::string& text) {
  constexpr std::array kIssuers = {"ghp_",  "gho_",  "ghs_", "ghu_", "github_pat_", "glpat-",
                                   "xoxb-", "xoxp-", "sk-",  "hf_",  "npm_"};
  constexpr std::array kLabels = {"bearer ",
                                  "authorization: basic ",
                                  "authorization: token ",
                                  "token=",
                                  "token:",
                                  "password=",
                                  "secret=",
                                  "api_key=",
                                  "apikey="};
  const std::string lower = absl::AsciiStrToLower(text);
  return HasUrlWithLogin(text) || absl::StrContains(text, "PRIVATE KEY") ||
         std::ranges::any_of(
             kIssuers, [&](const char* prefix) { return HasTokenAfter(text, prefix, 20, true); }) ||
         std::ranges::any_of(
             kLabels, [&](const char* label) { return HasTokenAfter(lower, label, 6, false); });
}

}  // namespace

std::string ShortGitKey(const std::string& key) {
  return key.substr(0, key.find('.')) + key.substr(std::min(key.size(), key.rfind('.')));
}

bool IsGitCredential(const std::string& key, const std::string& value) {
  if (HoldsToken(key) || HoldsToken(value)) return true;
  const std::string name = ShortGitKey(key);
  // The names in these sections are the user's own words, or name no secret.
  if (MatchesAny(name, {"alias.*", "pretty.*", "pager.*", "color.*", "trailer.*", "user.signingkey",
                        "http.pinnedpubkey", "gpg.*", "interactive.singlekey"}))
    return false;
  return MatchesAny(name, {"credential.*", "http.extraheader", "http.*cookie*", "http.*sslcert",
                           "http.*sslcerttype", "*.*token*", "*.*password*", "*.*passwd*",
                           "*.*passphrase*", "*.*pass", "*.*secret*", "*.*key", "*.*credential*",
                           "*.*oauth*", "*.auth", "*.authorization", "*.pat"});
}

}  // namespace picket
