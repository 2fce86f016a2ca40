// Reads trails a record at a time.
#ifndef PICKET_AUDIT_TRAIL_TRAIL_READER_H_
#define PICKET_AUDIT_TRAIL_TRAIL_READER_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/record.h"
#include "base/archive.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/status.h"

namespace picket {

// Start records hold a whole policy.
inline constexpr size_t kMaxRecordBytes = 128 << 20;

class TrailReader {
 public:
  // `offset` counts plain bytes, even of a compressed trail.
  static absl::StatusOr<TrailReader> Open(const std::string& path, off_t offset = 0);
  // Opens a trail that is no longer written, and may be compressed. Shows progress on a terminal.
  static absl::StatusOr<TrailReader> OpenStored(const std::string& path);

  // Visits each record, a last one without its newline too. Fails where there is none.
  absl::Status ForEach(const std::function<absl::Status(const Record&)>& visit);

  // From here on, passes over the whole lines that have none of these texts, which is much faster.
  void SkipLinesWithout(std::vector<std::string> texts) { wanted_ = std::move(texts); }

  // False at the end of what has been written so far; a later call may find more.
  absl::StatusOr<bool> Next(Record& record);

  // The same for a line that need not be a record. It is valid until the next call.
  absl::StatusOr<std::optional<absl::string_view>> NextLine();
  absl::string_view unterminated_line() const;
  // At the end: reads a last line that has no newline. False if there is none or it is torn.
  bool ReadUnterminated(Record& record);
  bool has_unterminated_line() const { return position_ < buffer_.size(); }
  size_t line_number() const { return line_number_; }
  // Where the next line begins.
  off_t offset() const { return discarded_ + static_cast<off_t>(position_); }

 private:
  TrailReader(ByteSource source, std::string path)
      : source_(std::move(source)), path_(std::move(path)) {}

  ByteSource source_;
  std::string path_;
  std::vector<std::string> wanted_;
  std::string buffer_;
  off_t discarded_ = 0;  // the bytes before the buffer
  size_t position_ = 0;
  size_t line_number_ = 0;
};

absl::StatusOr<StartRecord> ReadStartOf(const std::string& trail);

struct LastLine {
  std::string text;
  off_t end = 0;  // just past its newline
};

absl::StatusOr<LastLine> ReadLastLine(const std::string& path);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_TRAIL_READER_H_
