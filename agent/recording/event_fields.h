// Converts the sensor's events to the fields of records.
#ifndef PICKET_AGENT_RECORDING_EVENT_FIELDS_H_
#define PICKET_AGENT_RECORDING_EVENT_FIELDS_H_

#include "audit/analysis/recorded_traits.h"
#include "audit/trail/records.h"
#include "sensor/sensor.h"

namespace picket {

// Appends the fields that belong to the event's own type of record: what the process did.
void AddActionFields(const EventView& event, Fields& fields);

// How the event was judged, but for `marks` and `rules`, whose names only the policy has.
Judgement JudgementOf(const EventView& event, bool ancestors_cut);

// All but the digest, which the sensor cannot take.
ProcessTraits TraitsOf(const EventView& exec);

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_EVENT_FIELDS_H_
