#include "policy/parse/quantity.h"

#include <re2/re2.h>

#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace picket {

namespace {

struct Amount {
  double number = 0;
  std::string unit;  // in lower case
};

// Consumes a number and the letters after it.
std::optional<Amount> TakeAmount(absl::string_view& text) {
  const auto take = [&text](absl::string_view characters) {
    text = absl::StripLeadingAsciiWhitespace(text);
    const absl::string_view run = text.substr(0, text.find_first_not_of(characters));
    text = absl::StripLeadingAsciiWhitespace(text.substr(run.size()));
    return run;
  };
  Amount amount;
  if (!absl::SimpleAtod(absl::StrReplaceAll(take("0123456789._"), {{"_", ""}}), &amount.number))
    return std::nullopt;
  amount.unit = absl::AsciiStrToLower(take("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"));
  return amount;
}

std::optional<double> BytesPer(absl::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "bytes") return 1;
  const size_t power = absl::string_view("kmgt").find(unit[0]);
  const absl::string_view rest = unit.substr(1);
  if (power == absl::string_view::npos) return std::nullopt;
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(1024.0, power + 1);
  if (rest == "b") return std::pow(1000.0, power + 1);
  return std::nullopt;
}

std::optional<absl::Duration> TimePer(absl::string_view unit) {
  if (unit == "ms") return absl::Milliseconds(1);
  if (unit != "s") absl::ConsumeSuffix(&unit, "s");
  if (unit == "s" || unit == "sec" || unit == "second") return absl::Seconds(1);
  if (unit == "m" || unit == "min" || unit == "minute") return absl::Minutes(1);
  if (unit == "h" || unit == "hr" || unit == "hour") return absl::Hours(1);
  if (unit == "d" || unit == "day") return absl::Hours(24);
  return std::nullopt;
}

}  // namespace

absl::StatusOr<int64_t> ParseSize(absl::string_view text) {
  absl::string_view rest = text;
  const std::optional<Amount> amount = TakeAmount(rest);
  const std::optional<double> unit = amount ? BytesPer(amount->unit) : std::nullopt;
  if (!amount || !unit || !rest.empty())
    return Error(Quoted(text), " is not a size; write one like 512MiB or 1.5G");
  const double bytes = amount->number * *unit;
  if (bytes < 1 || bytes > 0x1p60) return Error("the size ", Quoted(text), " is out of range");
  return static_cast<int64_t>(bytes);
}

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  absl::Duration total;
  absl::string_view rest = text;
  for (bool first = true; first || !rest.empty(); first = false) {
    const std::optional<Amount> amount = TakeAmount(rest);
    const bool bare = amount && first && rest.empty() && amount->unit.empty();
    const std::optional<absl::Duration> unit =
        amount ? TimePer(bare ? "s" : amount->unit) : std::nullopt;
    if (!amount || !unit)
      return Error(Quoted(text), " is not a duration; write one like 90s, 30m or 1.5h");
    total += amount->number * *unit;
  }
  if (total < absl::Milliseconds(1) || total > absl::Hours(24 * 3650)) {
    return Error("the duration ", Quoted(text), " is out of range: 1ms to ten years");
  }
  return total;
}

absl::StatusOr<int64_t> ParseCount(absl::string_view text, int64_t least, int64_t most) {
  int64_t count = 0;
  if (!absl::SimpleAtoi(absl::StrReplaceAll(text, {{"_", ""}}), &count) || count < least ||
      count > most) {
    return Error(Quoted(text), " is not a whole number from ", least, " to ", most);
  }
  return count;
}

absl::StatusOr<int64_t> ParseTokens(absl::string_view text) {
  // Only a comma before three digits groups them; in "1,5M" it would be a decimal point.
  std::string plain(text);
  RE2::GlobalReplace(&plain, R"(,(\d{3}\b))", R"(\1)");
  absl::string_view rest = plain;
  const std::optional<Amount> amount = TakeAmount(rest);
  const std::map<std::string, double> units = {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"b", 1e9}};
  if (amount && rest.empty() && units.contains(amount->unit)) {
    const double tokens = amount->number * units.at(amount->unit);
    if (tokens >= 1 && tokens <= 1e15 && std::abs(tokens - std::round(tokens)) < 1e-3)
      return std::llround(tokens);
  }
  return Error(Quoted(text), " is not a number of tokens; write one like 200000, 500k or 1.5M");
}

absl::StatusOr<double> ParseCpus(absl::string_view text) {
  absl::string_view rest = text;
  const std::optional<Amount> amount = TakeAmount(rest);
  if (amount && rest.empty() && (amount->unit.empty() || amount->unit == "m")) {
    const double cpus = amount->unit.empty() ? amount->number : amount->number / 1000;
    if (cpus >= 0.01 && cpus <= 4096) return cpus;
  }
  return Error(Quoted(text), " is not a number of CPUs from 0.01 to 4096");
}

std::string FormatSize(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto number = static_cast<double>(bytes);
  size_t unit = 0;
  for (; number >= 1024 && unit + 1 < kUnits.size(); ++unit) number /= 1024;
  return absl::StrFormat("%.4g%s", number, kUnits[unit]);
}

}  // namespace picket
