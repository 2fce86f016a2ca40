// A process's traits in an `exec` or a `process` record.
#ifndef PICKET_AUDIT_ANALYSIS_RECORDED_TRAITS_H_
#define PICKET_AUDIT_ANALYSIS_RECORDED_TRAITS_H_

#include <algorithm>
#include <string>

#include "audit/trail/records.h"
#include "policy/evaluate/text_fields.h"

namespace picket {

// The record's texts point into the traits.
void WriteTraits(const ProcessTraits& traits, OneOf<ExecRecord, ProcessRecord> auto& record) {
  record.uid = traits.uid;
  for (size_t bit = 0; bit < kCapabilityNames.size() && traits.capabilities >> bit != 0; ++bit) {
    if ((traits.capabilities >> bit & 1) != 0) record.capabilities.push_back(kCapabilityNames[bit]);
  }
  record.terminal = traits.has_terminal;
  record.privileged = traits.is_privileged;
  record.sha256 = OptionalText::IfNotEmpty(traits.sha256);
}

ProcessTraits ReadTraits(const OneOf<ExecRecord, ProcessRecord> auto& record, int64_t started_ns) {
  ProcessTraits traits{
      absl::Nanoseconds(started_ns), record.uid, 0, *record.terminal, *record.privileged,
      std::string(record.sha256)};
  for (const absl::string_view name : record.capabilities) {
    const size_t bit = std::ranges::find(kCapabilityNames, name) - kCapabilityNames.begin();
    if (bit < kCapabilityNames.size()) traits.capabilities |= 1ULL << bit;
  }
  return traits;
}

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_RECORDED_TRAITS_H_
