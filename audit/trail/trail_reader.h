// Reads trails a record at a time.
#ifndef PICKET_AUDIT_TRAIL_TRAIL_READER_H_
#define PICKET_AUDIT_TRAIL_TRAIL_READER_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/archive.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/status.h"

namespace picket {

// Start records hold a whole policy.
inline constexpr size_t kMaxRecordBytes = 128 << 20;

// One parsed line. Fields are named by JSON Pointer, such as "/process/pid"; one that is missing,
// or of another type, reads as empty.
class Record {
 public:
  Record();
  ~Record();

  absl::Status Parse(absl::string_view line);

  const std::string& line() const { return line_; }
  absl::string_view Text(const char* field) const;
  std::vector<std::string> Texts(const char* field) const;
  std::optional<int64_t> Number(const char* field) const;
  bool Flag(const char* field) const;
  // Slower, for the few records that are read as a tree.
  Json ToJson() const;

  struct Parsed;
  const Parsed& parsed() const { return *parsed_; }

 private:
  std::unique_ptr<Parsed> parsed_;
  std::string line_;
};

class TrailReader {
 public:
  static absl::StatusOr<TrailReader> Open(const std::string& path);
  // For one that is no longer written, and may be compressed. A terminal is shown the progress.
  static absl::StatusOr<TrailReader> OpenStored(const std::string& path);

  // Visits each record, a last one without its newline too. Fails where there is none.
  absl::Status ForEach(const std::function<absl::Status(const Record&)>& visit);

  // False at the end of what has been written so far; a later call may find more.
  absl::StatusOr<bool> Next(Record& record);

  // At the end: reads a last line that has no newline. False if there is none or it is torn.
  bool ReadUnterminated(Record& record);
  bool has_unterminated_line() const { return position_ < buffer_.size(); }
  size_t line_number() const { return line_number_; }

 private:
  TrailReader(ByteSource source, std::string path)
      : source_(std::move(source)), path_(std::move(path)) {}

  ByteSource source_;
  std::string path_;
  std::string buffer_;
  size_t position_ = 0;
  size_t line_number_ = 0;
};

struct LastLine {
  std::string text;
  off_t end = 0;  // just past its newline
};

absl::StatusOr<LastLine> ReadLastLine(const std::string& path);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_TRAIL_READER_H_
