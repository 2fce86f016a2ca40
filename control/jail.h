// Where the host's sensor finds the files of a workload that runs under another kernel.
#ifndef PICKET_CONTROL_JAIL_H_
#define PICKET_CONTROL_JAIL_H_

namespace picket {

// Where a runtime's own root has the sandbox's.
inline constexpr const char* kJail = "/sandbox";

}  // namespace picket

#endif  // PICKET_CONTROL_JAIL_H_
