// The sensor's events as the fields of records.
#ifndef PICKET_AGENT_EVENT_FIELDS_H_
#define PICKET_AGENT_EVENT_FIELDS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "agent/sensor.h"
#include "audit/fields.h"

namespace picket {

// The names of the bits that are set.
template <typename List>
absl::InlinedVector<absl::string_view, 8> NamesOfBits(uint64_t bits, const List& names) {
  absl::InlinedVector<absl::string_view, 8> set;
  for (size_t bit = 0; bit < names.size() && bits >> bit != 0; ++bit) {
    if ((bits >> bit & 1) != 0) set.emplace_back(names[bit]);
  }
  return set;
}

// What the process did: the fields of that type of record alone.
void AddActionFields(const EventView& event, Fields& fields);

// "allow" where no rule did more than record.
absl::string_view VerdictName(uint8_t action);

// What became of it: `outcome`, `errno` and the like.
void AddOutcomeFields(const EventView& event, bool ancestors_cut, Fields& fields);

}  // namespace picket

#endif  // PICKET_AGENT_EVENT_FIELDS_H_
