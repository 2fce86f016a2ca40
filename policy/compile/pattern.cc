#include "policy/compile/pattern.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

using Tokens = std::vector<GlobToken>;
constexpr size_t kNowhere = absl::string_view::npos;

GlobToken Star() { return {.type = GlobToken::Type::kStar}; }
bool IsStar(const GlobToken& token) { return token.type == GlobToken::Type::kStar; }

absl::Status TooManyAlternatives() {
  return Error("it stands for more than the limit of ", kMaxAlternatives, " alternatives");
}

// The positions of the first `{` that has a comma of its own, of those commas, and of its `}`.
std::vector<size_t> FindAlternatives(absl::string_view text) {
  std::vector<std::vector<size_t>> open;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '{') {
      open.push_back({i});
    } else if (!open.empty() && (text[i] == ',' || text[i] == '}')) {
      open.back().push_back(i);
      if (text[i] == ',') continue;
      if (open.back().size() > 2) return open.back();
      open.pop_back();
    }
  }
  return {};
}

absl::StatusOr<std::vector<std::string>> ExpandBraces(absl::string_view text) {
  if (text.size() > kMaxPatternBytes)
    return Error("it is longer than the limit of ", kMaxPatternBytes, " bytes");
  std::vector<std::string> done;
  std::vector<std::string> pending = {std::string(text)};
  while (!pending.empty()) {
    std::string next = std::move(pending.back());
    pending.pop_back();
    const std::vector<size_t> marks = FindAlternatives(next);
    for (size_t i = 0; i + 1 < marks.size(); ++i) {
      pending.push_back(absl::StrCat(next.substr(0, marks.front()),
                                     next.substr(marks[i] + 1, marks[i + 1] - marks[i] - 1),
                                     next.substr(marks.back() + 1)));
    }
    if (marks.empty()) done.push_back(std::move(next));
    if (done.size() + pending.size() > kMaxAlternatives) return TooManyAlternatives();
  }
  return done;
}

// Consumes the rest of a `[...]`.
absl::StatusOr<GlobToken> TakeSet(absl::string_view& text) {
  GlobToken token{.type = GlobToken::Type::kSet};
  const bool negated = absl::ConsumePrefix(&text, "!") || absl::ConsumePrefix(&text, "^");
  const auto take = [&text] {
    if (text.size() > 1) absl::ConsumePrefix(&text, "\\");
    const auto byte = static_cast<uint8_t>(text[0]);
    text.remove_prefix(1);
    return byte;
  };
  for (bool first = true; first || !absl::ConsumePrefix(&text, "]"); first = false) {
    if (text.empty()) return Error("a [ is never closed; write \\[ for the character itself");
    if (absl::StartsWith(text, "[:"))
      return Error("named classes are not supported; write a range like [0-9]");
    const uint8_t low = take();
    const bool range = text.size() > 1 && text[1] != ']' && absl::ConsumePrefix(&text, "-");
    const uint8_t high = range ? take() : low;
    if (high > 0x7f || low > high)
      return Error("[...] takes only ASCII characters and rising ranges");
    for (size_t byte = low; byte <= high; ++byte) token.set.set(byte);
  }
  if (negated) token.set.flip();
  return token;
}

absl::StatusOr<Tokens> Tokenize(absl::string_view text) {
  Tokens tokens;
  while (!text.empty()) {
    if (absl::ConsumePrefix(&text, "*")) {
      tokens.push_back(Star());
    } else if (absl::ConsumePrefix(&text, "?")) {
      tokens.push_back({.type = GlobToken::Type::kSet, .set = ~std::bitset<256>()});
    } else if (absl::ConsumePrefix(&text, "[")) {
      ASSIGN_OR_RETURN(tokens.emplace_back(), TakeSet(text));
    } else if (absl::StartsWith(text, "${")) {
      return Error(
          "the only variable is ${workspace}, at the start of a path; write \\$ for a dollar sign");
    } else {
      if (absl::ConsumePrefix(&text, "\\") && text.empty())
        return Error("it ends in a lone backslash");
      tokens.push_back({.byte = text[0]});
      text.remove_prefix(1);
    }
  }
  return tokens;
}

Segment Shallow(Tokens tokens) {
  const auto both_stars = [](const GlobToken& a, const GlobToken& b) {
    return IsStar(a) && IsStar(b);
  };
  tokens.erase(std::unique(tokens.begin(), tokens.end(), both_stars), tokens.end());
  return {.tokens = std::move(tokens)};
}

void Append(Pattern& pattern, Segment segment) {
  if (segment.deep && !pattern.segments.empty() && pattern.segments.back().deep) return;
  pattern.segments.push_back(std::move(segment));
}

// Extends every alternative by one component. `a**b` is `a*b` or `a*/**/*b`.
absl::Status AppendComponent(std::vector<Pattern>& patterns, const Tokens& tokens) {
  if (tokens.size() > 1 && std::all_of(tokens.begin(), tokens.end(), IsStar)) {
    for (Pattern& pattern : patterns) Append(pattern, {.deep = true});
    return absl::OkStatus();
  }
  std::vector<Pattern> result;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (!IsStar(tokens[i]) || !IsStar(tokens[i + 1]) || (i > 0 && IsStar(tokens[i - 1]))) continue;
    const auto split = tokens.begin() + static_cast<ptrdiff_t>(i);
    std::vector<Pattern> crossing = patterns;
    for (Pattern& pattern : crossing) {
      Append(pattern, Shallow({tokens.begin(), split + 1}));
      Append(pattern, {.deep = true});
    }
    Tokens rest(std::find_if_not(split, tokens.end(), IsStar) - 1, tokens.end());
    RETURN_IF_ERROR(AppendComponent(crossing, rest));
    result.insert(result.end(), crossing.begin(), crossing.end());
    if (result.size() + patterns.size() > kMaxAlternatives) return TooManyAlternatives();
  }
  for (Pattern& pattern : patterns) Append(pattern, Shallow(tokens));
  patterns.insert(patterns.end(), result.begin(), result.end());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Pattern>> ParsePath(absl::string_view text) {
  const bool is_folder = text.size() > 1 && text.back() == '/';
  if (IsWithin(text, "/proc/self") || IsWithin(text, "/proc/thread-self"))
    return Error("the kernel resolves this to a process's number; write /proc/*/ instead");
  std::vector<Pattern> patterns(1);
  patterns[0].anchor = ConsumeAnchor(text);
  if (patterns[0].anchor == PK_AT_ROOT && !absl::StartsWith(text, "/") &&
      !absl::StartsWith(text, "@")) {
    const size_t slash = absl::StripSuffix(text, "/").find('/');
    if (slash == kNowhere) {
      Append(patterns[0], {.deep = true});
    } else if (!absl::StartsWith(text, "**") && !absl::StartsWith(text, "${")) {
      return Error("a relative path is ambiguous; start it with ${workspace}/, ~/, **/ or /");
    }
  }
  for (const absl::string_view component : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    if (component == ".") continue;
    if (component == "..") return Error("a resolved path never holds ..");
    ASSIGN_OR_RETURN(const Tokens tokens, Tokenize(component));
    RETURN_IF_ERROR(AppendComponent(patterns, tokens));
  }
  if (is_folder) {
    for (Pattern& pattern : patterns) Append(pattern, {.deep = true});
  }
  return patterns;
}

absl::StatusOr<std::vector<Pattern>> ParseText(absl::string_view text) {
  ASSIGN_OR_RETURN(Tokens tokens, Tokenize(text));
  return std::vector<Pattern>{{.segments = {Shallow(std::move(tokens))}}};
}

template <typename Parser>
absl::StatusOr<std::vector<Pattern>> ParseAlternatives(absl::string_view text, Parser parse) {
  const auto parse_all = [&]() -> absl::StatusOr<std::vector<Pattern>> {
    ASSIGN_OR_RETURN(const std::vector<std::string> alternatives, ExpandBraces(text));
    std::vector<Pattern> all;
    for (const std::string& alternative : alternatives) {
      ASSIGN_OR_RETURN(std::vector<Pattern> patterns, parse(alternative));
      std::move(patterns.begin(), patterns.end(), std::back_inserter(all));
      if (all.size() > kMaxAlternatives) return TooManyAlternatives();
    }
    return all;
  };
  auto patterns = parse_all();
  if (!patterns.ok()) return Error("bad pattern ", Quoted(text), ": ", patterns.status().message());
  return patterns;
}

}  // namespace

absl::StatusOr<std::vector<Pattern>> ParsePathPattern(absl::string_view text) {
  return ParseAlternatives(text, ParsePath);
}

absl::StatusOr<std::vector<Pattern>> ParseTextPattern(absl::string_view text) {
  return ParseAlternatives(text, ParseText);
}

std::string EscapeGlob(absl::string_view literal) {
  std::string escaped;
  for (const char byte : literal) {
    if (absl::StrContains("\\*?[{$", byte)) escaped += '\\';
    escaped += byte;
  }
  return escaped;
}

std::string GlobOf(const Segment& segment) {
  if (segment.deep) return "**";
  std::string text;
  for (const GlobToken& token : segment.tokens) {
    if (token.type != GlobToken::Type::kSet) {
      text += IsStar(token) ? "*" : EscapeGlob({&token.byte, 1});
      continue;
    }
    const bool negated = token.set[0xff];
    std::string members;
    for (char byte = 1; byte < 0x7f; ++byte) {
      if (byte != '/' && token.set[byte] != negated) members += {'\\', byte};
    }
    text += members.empty() ? "?" : absl::StrCat(negated ? "[!" : "[", members, "]");
  }
  return text;
}

bool Matches(const Segment& segment, absl::string_view name) {
  const Tokens& tokens = segment.tokens;
  size_t token = 0;
  size_t at = 0;
  size_t after_star = kNowhere;
  size_t star_end = 0;
  while (at < name.size()) {
    const GlobToken* next = token < tokens.size() ? &tokens[token] : nullptr;
    if (next != nullptr && IsStar(*next)) {
      after_star = ++token;
      star_end = at;
    } else if (next != nullptr && next->type == GlobToken::Type::kByte && next->byte == name[at]) {
      token++;
      at++;
    } else if (next != nullptr && next->set[static_cast<uint8_t>(name[at])]) {
      token++;
      // A set takes a whole UTF-8 character.
      for (at++; at < name.size() && (name[at] & 0xc0) == 0x80;) at++;
    } else if (after_star != kNowhere) {
      token = after_star;
      at = ++star_end;
    } else {
      return false;
    }
  }
  return std::all_of(tokens.begin() + static_cast<ptrdiff_t>(token), tokens.end(), IsStar);
}

pk_anchor ConsumeAnchor(absl::string_view& text) {
  const absl::string_view first = text.substr(0, text.find('/'));
  if (first != "${workspace}" && first != "~") return PK_AT_ROOT;
  text.remove_prefix(first.size());
  return first == "~" ? PK_AT_HOME : PK_AT_WORKSPACE;
}

void IgnoreCase(Pattern& pattern) {
  for (Segment& segment : pattern.segments) {
    for (GlobToken& token : segment.tokens) {
      if (token.type == GlobToken::Type::kByte && absl::ascii_isalpha(token.byte))
        token = {.type = GlobToken::Type::kSet, .set = std::bitset<256>().set(token.byte)};
      // A negated set lacks both cases of what it names.
      const bool negated = token.set[0xff];
      for (size_t lower = 'a'; lower <= 'z'; ++lower) {
        const size_t upper = lower - 'a' + 'A';
        token.set[lower] = token.set[upper] =
            negated ? token.set[lower] && token.set[upper] : token.set[lower] || token.set[upper];
      }
    }
  }
}

}  // namespace picket
