// A JSON Schema of the policy language, for editors.
#ifndef PICKET_POLICY_PARSE_SCHEMA_H_
#define PICKET_POLICY_PARSE_SCHEMA_H_

#include "base/json.h"

namespace picket {

Json PolicySchema();

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_SCHEMA_H_
