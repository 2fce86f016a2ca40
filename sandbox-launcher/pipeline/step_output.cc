#include "sandbox-launcher/pipeline/step_output.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace picket {

bool StepOutput::Pass() {
  std::array<char, 16 << 10> buffer;
  const ssize_t count = read(fd(), buffer.data(), buffer.size());
  rest_.append(buffer.data(), std::max<ssize_t>(count, 0));
  if (!rest_.empty() && (count <= 0 || (rest_.size() > buffer.size() && rest_.back() != '\n')))
    rest_ += '\n';
  std::vector<std::string> lines = absl::StrSplit(rest_, '\n');
  rest_ = lines.back();
  lines.pop_back();
  std::string text;
  for (const std::string& line : lines)
    absl::StrAppend(&text, name_, " | ",
                    Printable(absl::StrReplaceAll(absl::StripSuffix(line, "\r"), {{"\t", "    "}})),
                    "\n");
  WriteAll(to_, text).IgnoreError();
  return count > 0;
}

}  // namespace picket
