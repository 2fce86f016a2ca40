#include "sandbox-launcher/workspace/run_records.h"

#include <cstdint>
#include <functional>
#include <string>

#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"

namespace picket {

bool ForEachRecordOfRun(const std::string& trail, const std::function<void(const Record&)>& visit) {
  bool whole = true;
  int64_t number = 0;
  for (; const auto piece = FindStored(PathOfPiece(trail, number)); ++number) {
    absl::StatusOr<TrailReader> reader = TrailReader::OpenStored(*piece);
    whole &= reader.ok() && reader
                                ->ForEach([&visit](const Record& record) {
                                  visit(record);
                                  return absl::OkStatus();
                                })
                                .ok();
  }
  return whole && number > 0;
}

}  // namespace picket
