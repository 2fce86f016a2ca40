#include "base/text.h"

#include <fnmatch.h>
#include <simdjson.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"

namespace picket {

namespace {

// The length of the C1 control, line separator or direction override that starts `text`, or 0.
size_t HiddenControlSize(absl::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0; };
  if (byte(0) == 0xc2 && byte(1) < 0xa0) return 2;
  const bool overrides = byte(1) == 0x80 && byte(2) >= 0xa8 && byte(2) <= 0xae;
  const bool isolates = byte(1) == 0x81 && byte(2) >= 0xa6 && byte(2) <= 0xa9;
  return byte(0) == 0xe2 && (overrides || isolates) ? 3 : 0;
}

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const bool same = absl::ascii_tolower(from) == absl::ascii_tolower(b[j]);
      diagonal = std::exchange(row[j + 1],
                               std::min({diagonal + (same ? 0 : 1), row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool IsUtf8(absl::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

std::string Printable(absl::string_view bytes) {
  const bool utf8 = IsUtf8(bytes);
  std::string text;
  size_t hidden = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<uint8_t>(bytes[i]);
    hidden = hidden > 1 ? hidden - 1 : HiddenControlSize(bytes.substr(i));
    if (byte == '\n') {
      text += "\\n";
    } else if (byte < ' ' || byte == 0x7f || hidden > 0 || (byte > 0x7f && !utf8)) {
      absl::StrAppendFormat(&text, "\\x%02x", byte);
    } else {
      text += bytes[i];
    }
  }
  return text;
}

std::string Quoted(absl::string_view bytes) {
  constexpr size_t kLongest = 120;
  return absl::StrCat("\"", Printable(bytes.substr(0, kLongest)),
                      bytes.size() > kLongest ? "...\"" : "\"");
}

std::string CommandLine(absl::Span<const std::string> words) {
  return absl::StrJoin(words, " ", [](std::string* out, const std::string& word) {
    if (!word.empty() && word.find_first_of(" \t\n'\"\\$`|&;<>()*?#") == std::string::npos) {
      *out += Printable(word);
    } else {
      absl::StrAppend(out, "'", absl::StrReplaceAll(Printable(word), {{"'", "'\\''"}}), "'");
    }
  });
}

std::string Suggest(absl::string_view typed, absl::Span<const absl::string_view> choices) {
  absl::string_view nearest;
  size_t least = std::min<size_t>(typed.size() / 2, 2) + 1;
  for (const absl::string_view choice : choices) {
    const size_t distance = EditDistance(typed.substr(0, 64), choice);
    if (distance < least) {
      least = distance;
      nearest = choice;
    }
  }
  if (!nearest.empty()) return absl::StrCat("; did you mean \"", nearest, "\"?");
  if (choices.empty() || choices.size() > 16) return "";
  return absl::StrCat("; expected one of: ", absl::StrJoin(choices, ", "));
}

bool MatchesAny(const std::string& text, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(
      patterns, [&text](const char* pattern) { return fnmatch(pattern, text.c_str(), 0) == 0; });
}

std::string Counted(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FirstFew(absl::Span<const std::string> items, size_t most) {
  return absl::StrJoin(items.subspan(0, most), ", ") +
         (items.size() > most ? absl::StrCat(" and ", items.size() - most, " more") : "");
}

std::string Table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      table += row[i];
      if (i + 1 < row.size()) table.append(widths[i] - row[i].size() + 2, ' ');
    }
    table += '\n';
  }
  return table;
}

void Say(absl::string_view line) {
  // While a workload has the terminal, a newline does not return the cursor.
  termios terminal{};
  const bool raw = tcgetattr(STDERR_FILENO, &terminal) == 0 && (terminal.c_oflag & OPOST) == 0;
  WriteAll(STDERR_FILENO, absl::StrCat("picket: ", Printable(line), raw ? "\r\n" : "\n"))
      .IgnoreError();
}

}  // namespace picket
