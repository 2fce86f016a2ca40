// Appends hash-chained records to one trail.
#ifndef PICKET_AUDIT_TRAIL_TRAIL_WRITER_H_
#define PICKET_AUDIT_TRAIL_TRAIL_WRITER_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "audit/trail/fields.h"
#include "audit/trail/node_key.h"
#include "base/fd.h"
#include "base/status.h"

namespace picket {

inline constexpr int kTrailVersion = 1;

// What the two kinds of signature cover. `line` is the last record, up to its signature.
std::string CheckpointMessage(absl::string_view sandbox, uint64_t seq, absl::string_view prev);
inline std::string EndMessage(absl::string_view line) {
  return absl::StrCat("picket-end-v1\n", line);
}

class TrailWriter {
 public:
  // Root's file, readable by `reader` and by the group "picket".
  static absl::StatusOr<std::unique_ptr<TrailWriter>> Create(const std::string& path,
                                                             const std::string& sandbox,
                                                             absl::Time start, uid_t reader,
                                                             const NodeKey& key);
  // Carries on after the last whole record. Fails with AlreadyExists if that is `end`.
  static absl::StatusOr<std::unique_ptr<TrailWriter>> Reopen(const std::string& path,
                                                             const NodeKey& key);

  // Returns the line, which is valid until the next call. A record is never dated before the one
  // that it follows. While too much waits for the disk, the record is only counted.
  absl::string_view Add(absl::string_view type, absl::Duration mono, const Fields& fields);
  // Is told of each line as it is made.
  using Observer = std::function<void(absl::string_view line)>;
  void Observe(Observer observer) { observer_ = std::move(observer); }

  // Is given the file whenever a signature has been written to it.
  using Sync = std::function<void(const std::string& path, int fd)>;
  void SyncWith(Sync sync) { sync_ = std::move(sync); }

  // Every later record names the pod.
  void SetPod(const Json& pod) {
    pod_ = pod.is_object() ? Fields().AppendJson({{"pod", pod}}).text() : "";
  }
  // Of the last record, once that is written.
  const std::string& last_hash() const { return prev_; }

  // Signs the records so far, unless they are signed already.
  void Checkpoint();
  absl::Status End(absl::Duration mono, const Fields& fields);

  // Writes what is buffered. After a failure the file ends with a whole record, and the rest waits
  // for the next call.
  absl::Status Flush();
  off_t size() const { return written_; }
  bool has_unsigned_records() const { return unsigned_records_ > 0; }
  // The records that wait for a Flush, but for checkpoints and the end.
  uint64_t unwritten_records() const { return unwritten_records_; }
  // Those that Add has only counted.
  uint64_t dropped_records() const { return dropped_records_; }
  // Starts that count afresh, and makes room for one record that gives it.
  uint64_t TakeDropped();

  absl::Time start() const { return start_; }
  const std::string& path() const { return path_; }

 private:
  TrailWriter(Fd file, std::string path, std::string sandbox, absl::Time start, NodeKey key);
  size_t BeginLine(absl::string_view type, absl::Duration mono);
  absl::string_view FinishLine(size_t start);
  void AppendSignature(absl::string_view message);

  Fd file_;
  std::string path_;
  std::string sandbox_;
  absl::Time start_;
  NodeKey key_;
  Observer observer_;
  Sync sync_;
  std::string pod_;
  uint64_t seq_ = 0;
  uint64_t unsigned_records_ = 0;
  std::string prev_ = std::string(64, '0');
  absl::Duration mono_;
  int64_t second_ = -1;
  std::string second_text_;
  std::string buffer_;
  off_t written_ = 0;
  uint64_t unwritten_records_ = 0;
  uint64_t dropped_records_ = 0;
  std::string dropped_line_;
  bool admits_next_ = false;
  bool holds_signature_ = false;
  bool stalled_ = false;
  absl::Status broken_;  // a failure that no later try can mend
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_TRAIL_WRITER_H_
