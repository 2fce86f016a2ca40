// What a rule asks of the sensor, beyond what every tier and release records.
#ifndef PICKET_POLICY_COMPILE_RULE_NEEDS_H_
#define PICKET_POLICY_COMPILE_RULE_NEEDS_H_

#include "policy/model.h"

namespace picket {

// Whether any condition of the rule, `when` included, is on that field.
bool UsesField(const Rule& rule, Field field);
bool UsesField(const Rule& rule, TextField field);

bool ReadsCommands(const Rule& rule);
bool JudgesRingOperations(const Rule& rule);

// Whether it needs a listener, a socket on stdin, a process's traits, or the details of a file's
// call. gVisor reports none of them, and nor did a sensor before revision 1.
bool NeedsKernelDetail(const Rule& rule);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_RULE_NEEDS_H_
