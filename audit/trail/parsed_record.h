// A record's insides, for the few files that read it whole.
#ifndef PICKET_AUDIT_TRAIL_PARSED_RECORD_H_
#define PICKET_AUDIT_TRAIL_PARSED_RECORD_H_

#include <simdjson.h>

#include "audit/trail/trail_reader.h"

namespace picket {

struct Record::Parsed {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_PARSED_RECORD_H_
