#include "agent/api/output_environment.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"

namespace picket {

namespace {

absl::Status ReplaceVariables(std::string& text, absl::string_view what) {
  static const RE2 kReference(R"((?s)(.*?)\$\{(\w+)\})");
  re2::StringPiece rest(text);
  std::string replaced;
  for (std::string before, name; RE2::Consume(&rest, kReference, &before, &name);) {
    // A Secret that was made from a file often ends with a newline.
    const absl::string_view value =
        absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(name.c_str())));
    if (value.empty()) return Error("the variable ", name, " is not set");
    absl::StrAppend(&replaced, before, value);
  }
  text = replaced + rest.as_string();
  if (std::ranges::any_of(text, absl::ascii_iscntrl))
    return Error(what, " has a control character");
  return absl::OkStatus();
}

absl::Status ResolveOutputUrl(OutputConfig& output) {
  static const RE2 kWithoutPath(R"(\w+://[^/?]+/?)");
  std::string& url = output.target;
  RETURN_IF_ERROR(ReplaceVariables(url, "the URL"));
  if (!url.starts_with("https://") && !url.starts_with("http://"))
    return Error("the URL must start with https:// or http://");
  if (output.kind == OutputConfig::kOtlp && RE2::FullMatch(url, kWithoutPath))
    url = absl::StrCat(absl::StripSuffix(url, "/"), "/v1/logs");
  return absl::OkStatus();
}

absl::Status ResolveOutput(OutputConfig& output) {
  if (output.is_http()) RETURN_IF_ERROR(ResolveOutputUrl(output));
  for (std::string& header : output.headers) RETURN_IF_ERROR(ReplaceVariables(header, "a header"));
  for (const std::string& file : {output.ca, output.cert, output.key}) {
    if (file.empty()) continue;
    if (output.server.empty() && !output.target.starts_with("https://"))
      return Error("ca, cert and key are for TLS, which needs a server or an https:// URL");
    RETURN_IF_ERROR(ReadFile(file, 16 << 20).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ResolveOutputs(std::vector<OutputConfig>& outputs) {
  for (OutputConfig& output : outputs) {
    if (const absl::Status resolved = ResolveOutput(output); !resolved.ok())
      return Error("outputs.", output.name(), ": ", resolved.message());
  }
  return absl::OkStatus();
}

}  // namespace picket
