#include "audit/analysis/scrub.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace picket {
namespace {

// How the name of a key, a flag or a parameter ends if it takes a credential.
constexpr const char* kCredentialName =
    "(?i:token|secret|passw(?:or)?d|passphrase|(?:api|access|private|secret)[_-]?key|"
    "credentials?|authorization|cookie)";

// The forms that issuers give their keys, and a password in a URL. Each has one group.
constexpr const char* kIssuedCredential =
    R"(\b(sk-[\w-]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,})"
    R"(|xox[abeprs]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{30,}|(?:npm|hf)_[[:alnum:]]{30,})"
    R"(|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}))"
    R"(|(-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)-----END [A-Z ]*PRIVATE KEY-----))"
    R"(|://[^/\s:@"']*:([^/\s@$<{"'][^/\s@"']*)@)";

// Replaces whichever group of `pattern` matches. The last counts only if `is_credential` agrees.
bool MaskMatches(const RE2& pattern, bool (*is_credential)(absl::string_view), std::string& text) {
  std::vector<re2::StringPiece> groups(pattern.NumberOfCapturingGroups() + 1);
  std::string masked;
  size_t copied = 0;
  for (size_t at = 0; pattern.Match(text, at, text.size(), RE2::UNANCHORED, groups.data(),
                                    static_cast<int>(groups.size()));) {
    const auto found = std::find_if(groups.begin() + 1, groups.end(),
                                    [](re2::StringPiece group) { return !group.empty(); });
    const auto start = static_cast<size_t>(found->data() - text.data());
    at = start + found->size();
    if (found + 1 == groups.end() && !is_credential({found->data(), found->size()})) continue;
    absl::StrAppend(&masked, text.substr(copied, start - copied), kLeftOut);
    copied = at;
  }
  if (copied > 0) text = masked + text.substr(copied);
  return copied > 0;
}

bool HasLetterAndDigit(absl::string_view text) {
  return std::ranges::any_of(text, absl::ascii_isdigit) &&
         std::ranges::any_of(text, absl::ascii_isalpha);
}

bool MaskSecrets(std::span<const std::string> secrets, std::string& text) {
  // A shorter value could turn up in the text by chance.
  constexpr size_t kShortest = 8;
  int count = 0;
  for (const std::string& secret : secrets) {
    if (secret.size() >= kShortest) count += absl::StrReplaceAll({{secret, kLeftOut}}, &text);
  }
  return count > 0;
}

// A setting is seldom source code, so here a short value counts too, as in a URL or a command.
bool MaskInSetting(std::string& text) {
  static const RE2 kPattern(
      absl::StrCat(kIssuedCredential,
                   R"(|(?:(?:Authorization|Cookie|-(?i:key|token)): *(?:Bearer +|Basic +)?|)"
                   R"(\bBearer +|[?&](?i:key|auth|sig)=|)",
                   kCredentialName, R"(=|--[\w-]*)", kCredentialName, R"( +)["']?([^\s"'&;)]+))"),
      RE2::Latin1);
  const auto is_value = [](absl::string_view word) {
    return word.find_first_of("$*-") != 0 && word != "token" && word != "tokens";
  };
  return MaskMatches(kPattern, is_value, text);
}

// Such as "${TOKEN}" or "Bearer $TOKEN", which the tool fills in from the workload's variables.
bool IsReference(const std::string& text) {
  static const RE2 kPattern(R"((?:(?:Bearer|Basic|[Tt]oken) +)?\$(?:\w+|\{\w+(?::-)?\}))");
  return text.empty() || RE2::FullMatch(text, kPattern);
}

bool VariableHoldsCredential(const std::string& name, const std::string& value) {
  static const RE2 kName(
      "(?i)key|token|secret|pass|pwd|auth|cred|header|cookie|dsn|(?:^|_)pat(?:$|_)");
  static const RE2 kSwitch(R"((?i)\d{1,6}|true|false)");
  static const RE2 kRun("([[:alnum:]]{20,}|[[:xdigit:]-]{32,})");
  if (RE2::FullMatch(value, kSwitch) && !absl::StrContains(absl::AsciiStrToLower(name), "pass"))
    return false;
  std::string run;
  return RE2::PartialMatch(name, kName) ||
         (value[0] != '/' && RE2::PartialMatch(value, kRun, &run) && HasLetterAndDigit(run));
}

class DocumentScrubber {
 public:
  DocumentScrubber(std::span<const std::string> secrets, std::span<const std::string> without)
      : secrets_(secrets), without_(without) {}

  void Visit(Json& value) {
    if (value.is_string()) {
      auto& text = value.get_ref<std::string&>();
      const bool had_secret = MaskSecrets(secrets_, text);
      if (MaskInSetting(text) || had_secret) NoteChange();
    }
    if (value.is_array()) VisitList(value);
    if (!value.is_object()) return;
    Json kept = Json::object();
    for (const auto& [key, item] : value.items()) {
      keys_.push_back(key);
      if (const std::string* pattern = PatternThatDrops()) {
        if (*pattern != "*") NoteChange();
      } else if (HoldsCredential(item)) {
        NoteChange();
      } else {
        Visit(item);
        kept[key] = std::move(item);
      }
      keys_.pop_back();
    }
    value = std::move(kept);
  }

  std::vector<std::string> changed;

 private:
  // The word after a flag such as --token is its value.
  void VisitList(Json& list) {
    static const RE2 kFlag(absl::StrCat(R"(--?[\w-]*)", kCredentialName, "|--key"));
    bool follows_flag = false;
    for (Json& item : list) {
      const std::string text = item.is_string() ? item.get<std::string>() : "";
      if (follows_flag && !IsReference(text) && text[0] != '-') {
        item = kLeftOut;
        NoteChange();
      } else {
        Visit(item);
      }
      follows_flag = RE2::FullMatch(text, kFlag);
    }
  }

  const std::string* PatternThatDrops() const {
    if (keys_.size() == 1 && std::ranges::count(without_, "!" + keys_[0]) > 0) return nullptr;
    const auto found = std::ranges::find_if(without_, [this](const std::string& pattern) {
      return std::ranges::equal(std::vector<std::string>(absl::StrSplit(pattern, '.')), keys_,
                                [](const std::string& part, const std::string& key) {
                                  return fnmatch(part.c_str(), key.c_str(), 0) == 0;
                                });
    });
    return found == without_.end() ? nullptr : &*found;
  }

  bool HoldsCredential(const Json& value) const {
    // A key with other characters is a path or a pattern, as in a rule that guards credentials.
    static const RE2 kKey(absl::StrCat(R"([\w-]*)", kCredentialName));
    if (!value.is_string() || IsReference(value.get<std::string>())) return false;
    const std::string& key = keys_.back();
    const std::string parent = keys_.size() > 1 ? keys_[keys_.size() - 2] : "";
    if (parent == "headers" || parent == "http_headers") return true;
    if (parent == "env" || parent == "environment" || parent == "set" || parent == "query_params")
      return VariableHoldsCredential(key, value.get<std::string>());
    // Its values are the names of variables.
    return parent != "env_http_headers" && RE2::FullMatch(key, kKey);
  }

  void NoteChange() {
    if (std::string name = absl::StrJoin(keys_, "."); changed.empty() || changed.back() != name)
      changed.push_back(std::move(name));
  }

  std::span<const std::string> secrets_;
  std::span<const std::string> without_;
  std::vector<std::string> keys_;  // from the top to the value that is being visited
};

}  // namespace

bool IsCredentialFileName(const std::string& name) {
  static const RE2 kName(
      R"(\.env(?:\..*)?|\.?credentials(?:\.json)?|auth\.json|.*(?:creds|tokens?)\.json|\.netrc|)"
      R"(\.npmrc|\.git-credentials|id_(?:rsa|dsa|ecdsa|ed25519)|.*\.(?:p12|pfx|key))");
  return RE2::FullMatch(name, kName) && !absl::EndsWith(name, ".example");
}

bool ScrubText(std::span<const std::string> secrets, std::string& text) {
  static const RE2 kPattern(
      absl::StrCat(kIssuedCredential, R"(|(?:\bBearer +|)", kCredentialName,
                   R"(["']?(?:=|: +| *[:=] *["']))([\w~+/=-]{12,})(?:[\s"'&;,]|$))"),
      RE2::Latin1);
  const bool had_secret = MaskSecrets(secrets, text);
  const bool is_binary = text.find('\0') != std::string::npos;
  return (!is_binary && MaskMatches(kPattern, HasLetterAndDigit, text)) || had_secret;
}

std::vector<std::string> ScrubDocument(std::span<const std::string> secrets,
                                       std::span<const std::string> without, Json& document) {
  DocumentScrubber scrubber(secrets, without);
  scrubber.Visit(document);
  return std::move(scrubber.changed);
}

}  // namespace picket
