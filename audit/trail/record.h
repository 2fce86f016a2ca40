// One parsed line of a trail.
#ifndef PICKET_AUDIT_TRAIL_RECORD_H_
#define PICKET_AUDIT_TRAIL_RECORD_H_

#include <memory>
#include <string>
#include <variant>

#include "audit/trail/records.h"
#include "base/json.h"
#include "base/status.h"

namespace picket {

// All of a record but its header. A field that is missing or malformed keeps its default, and
// unknown fields are passed over.
struct RecordContent {
  RecordBody body;
  Judgement judgement;
  ProcessFields process;
};

// What the accessors return is valid until the next Parse. Only the header is decoded at once.
class Record {
 public:
  Record();
  ~Record();

  absl::Status Parse(absl::string_view line);

  const std::string& line() const { return line_; }
  const RecordHeader& header() const { return header_; }
  int64_t seq() const { return header_.seq.value_or(0); }

  // Texts that were not UTF-8 have replacement characters here.
  const RecordContent& content() const;
  // The same as content(), but with the original bytes of such texts.
  const RecordContent& exact() const;
  const Judgement& judgement() const { return content().judgement; }
  const ProcessFields& process() const { return content().process; }

  template <typename... R>
  bool Is() const {
    return ((kRecordTypes[type_] == R::kType) || ...);
  }
  // Null for a record of another type.
  template <typename R>
  const R* As() const {
    return Is<R>() ? std::get_if<R>(&content().body) : nullptr;
  }
  // Null unless this is one of the network records.
  const NetworkFields* network() const;

  // The whole line as a tree, unknown fields included. It is slow.
  Json ToJson() const;

 private:
  struct Parsed;

  std::unique_ptr<Parsed> parsed_;
  std::string line_;
  RecordHeader header_;
  size_t type_ = 0;  // an index into RecordBody
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_RECORD_H_
