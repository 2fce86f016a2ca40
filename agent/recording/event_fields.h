// The sensor's events as the fields of records.
#ifndef PICKET_AGENT_RECORDING_EVENT_FIELDS_H_
#define PICKET_AGENT_RECORDING_EVENT_FIELDS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "audit/trail/fields.h"
#include "base/bit_names.h"
#include "sensor/sensor.h"

namespace picket {

// What the process did: the fields of that type of record alone.
void AddActionFields(const EventView& event, Fields& fields);

// "allow" where no rule did more than record.
absl::string_view VerdictName(uint8_t action);

// What became of it: `outcome`, `errno` and the like.
void AddOutcomeFields(const EventView& event, bool ancestors_cut, Fields& fields);

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_EVENT_FIELDS_H_
