// Converts gVisor's messages to the events that the sensor would have made of the same calls.
#ifndef PICKET_CONTROL_GVISOR_TRACE_EVENTS_H_
#define PICKET_CONTROL_GVISOR_TRACE_EVENTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "control/gvisor/trace.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

// Returns the absolute path that an open or an exec asked for.
std::string RequestedPath(const TraceMessage& call);

// Returns the file event of an open, or nothing where the call gives no access.
std::optional<Event> OpenEvent(const TraceMessage& open);

// `call` is the request, and `done` the report of its success; either may be missing. `root` is the
// sandbox's, where a script's first line and a file's age are read.
Event ExecEvent(const std::optional<TraceMessage>& call, const TraceMessage* done, const Fd& root,
                absl::Time start);

struct ResolvedName {
  std::string host;
  Address address;
};

// Returns the event of a connect, or nothing for an address family that rules cannot match. Its
// kind is PK_DNS for the sandbox's resolver. `names` are keyed by the index of their virtual
// addresses.
std::optional<Event> ConnectEvent(const TraceMessage& connect, uint8_t protocol,
                                  const std::map<uint32_t, ResolvedName>& names,
                                  const std::vector<uint16_t>& host_ports);

// Whether a call that ended with this error found its file.
bool FoundFile(uint32_t error);

}  // namespace picket

#endif  // PICKET_CONTROL_GVISOR_TRACE_EVENTS_H_
