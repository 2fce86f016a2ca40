// Appends hash-chained records to one trail.
#ifndef PICKET_AUDIT_TRAIL_TRAIL_WRITER_H_
#define PICKET_AUDIT_TRAIL_TRAIL_WRITER_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "audit/trail/node_key.h"
#include "audit/trail/records.h"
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
  // Creates a file that root owns, readable by `reader` and by the group "picket".
  static absl::StatusOr<std::unique_ptr<TrailWriter>> Create(const std::string& path,
                                                             const std::string& sandbox,
                                                             absl::Time start, uid_t reader,
                                                             const NodeKey& key);
  // Carries on after the last whole record, with the key that the trail began with. Fails with
  // AlreadyExists if that is `end`.
  static absl::StatusOr<std::unique_ptr<TrailWriter>> Reopen(const std::string& path,
                                                             const NodeKey& key);

  // Appends a record of any type but `end`. Returns its line, which is valid until the next call. A
  // record is never dated before the one that it follows. While too much waits for the disk, the
  // record is only counted.
  template <typename R>
  absl::string_view Add(absl::Duration mono, const R& record) {
    if constexpr (OneOf<R, StartRecord, PolicyRecord, StateRecord, SnapshotRecord, AgentRecord,
                        CommandRecord, QuestionRecord>) {
      return AddTree(R::kType, mono, ToJson(record));
    } else {
      return AddRendered(R::kType, mono, Fields().Add(record));
    }
  }
  // As Add, for a record whose parts the caller has rendered, so that it can reuse them.
  absl::string_view AddRendered(absl::string_view type, absl::Duration mono, const Fields& fields);

  // An observer is called whenever the file has grown.
  using Observer = std::function<void()>;
  void Observe(Observer observer) { observer_ = std::move(observer); }

  // A Sync is called with the file whenever a signature has been written to it.
  using Sync = std::function<void(const std::string& path, int fd)>;
  void SyncWith(Sync sync) { sync_ = std::move(sync); }

  // Every later record names the pod.
  void SetPod(const Json& pod) {
    pod_ = pod.is_object() ? Fields().AppendJson({{"pod", pod}}).text() : "";
  }
  // The hash of the last record that was added.
  const std::string& last_hash() const { return prev_; }

  // Signs the records so far, unless they are signed already.
  void Checkpoint();
  // Appends the signed `end` record, and flushes.
  absl::Status End(absl::Duration mono, const RunResult& result);

  // Writes what is buffered. After a failure the file ends with a whole record, and the rest waits
  // for the next call.
  absl::Status Flush();
  off_t size() const { return written_; }
  bool has_unsigned_records() const { return unsigned_records_ > 0; }
  // The records that wait for a Flush, but for checkpoints and the end.
  uint64_t unwritten_records() const { return unwritten_records_; }
  // How many records Add has only counted, because too much waited for the disk.
  uint64_t dropped_records() const { return dropped_records_; }
  // Returns dropped_records() and resets it. The next record is accepted even if there is no room,
  // so that a gap can give the count.
  uint64_t TakeDropped();

  absl::Time start() const { return start_; }
  const NodeKey& key() const { return key_; }
  const std::string& path() const { return path_; }

 private:
  TrailWriter(Fd file, std::string path, std::string sandbox, absl::Time start, NodeKey key);
  size_t BeginLine(absl::string_view type, absl::Duration mono);
  absl::string_view FinishLine(size_t start);
  absl::string_view AddTree(absl::string_view type, absl::Duration mono, Json fields);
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
