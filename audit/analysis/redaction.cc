#include "audit/analysis/redaction.h"

#include <absl/strings/strip.h>

#include "audit/analysis/scrub.h"
#include "audit/trail/node_key.h"

namespace picket {

std::string Redact(const Record& record) {
  if (record.Is<FileRecord, ForkRecord, ExitRecord, CheckpointRecord, EndRecord>())
    return record.line();
  Json fields = record.ToJson();
  std::vector<std::string> redacted;
  for (const std::string name : {"args", "parent_args", "command", "processes", "path", "input",
                                 "text", "prompt", "reply"}) {
    if (!fields.contains(name) || ScrubDocument({}, {}, fields[name]).empty()) continue;
    redacted.push_back(name);
    fields.erase(name + "_base64");
    // A snapshot's processes have the exact bytes of their own arguments.
    for (Json& item : fields[name]) {
      if (item.is_object()) item.erase("args_base64");
    }
  }
  if (redacted.empty()) return record.line();
  fields.update({{"redacted", redacted}, {"original_hash", Sha256(record.line())}});
  return ToLine(std::move(fields));
}

absl::string_view OriginalHashOf(absl::string_view line) {
  constexpr size_t kDigits = 64;
  if (!absl::ConsumeSuffix(&line, "\"}") || line.size() < kDigits) return {};
  const size_t start = line.size() - kDigits;
  return absl::EndsWith(line.substr(0, start), R"(,"original_hash":")") ? line.substr(start) : "";
}

}  // namespace picket
