// Converts the sensor's events to the fields of records.
#ifndef PICKET_AGENT_RECORDING_EVENT_FIELDS_H_
#define PICKET_AGENT_RECORDING_EVENT_FIELDS_H_

#include "audit/trail/records.h"
#include "sensor/sensor.h"

namespace picket {

// Appends the fields that belong to the event's own type of record: what the process did.
void AddActionFields(const EventView& event, Fields& fields);

// How the event was judged, but for `marks` and `rules`, whose names only the policy has.
Judgement JudgementOf(const EventView& event, bool ancestors_cut);

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_EVENT_FIELDS_H_
