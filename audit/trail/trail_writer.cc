#include "audit/trail/trail_writer.h"

#include <grp.h>
#include <sys/acl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"

namespace picket {

namespace {

constexpr size_t kFlushBytes = 256 << 10;
// More than a full ring comes to, so a sandbox that is frozen in time loses nothing.
constexpr size_t kMaxHeldBytes = 24 << 20;
constexpr uint64_t kRecordsPerCheckpoint = 10'000;

// An access list, because an owner could make the file writable.
absl::Status ShareWithReaders(int fd, const std::string& path, uid_t reader) {
  if (const group* readers = getgrnam("picket")) {
    RETURN_IF_ERROR(
        Check(fchown(fd, 0, readers->gr_gid), "cannot give ", path, " to the group picket"));
  }
  RETURN_IF_ERROR(Check(fchmod(fd, 0640), "cannot set the mode of ", path));
  if (reader == 0) return absl::OkStatus();
  acl_t list =
      acl_from_text(absl::StrCat("u::rw-,u:", reader, ":r--,g::r--,m::r--,o::---").c_str());
  const absl::Cleanup free_list = [list] { acl_free(list); };
  return Check(acl_set_fd(fd, list), "cannot let user ", reader, " read ", path,
               " (the state folder needs POSIX ACLs)");
}

}  // namespace

TrailWriter::TrailWriter(Fd file, std::string path, std::string sandbox, absl::Time start,
                         NodeKey key)
    : file_(std::move(file)),
      path_(std::move(path)),
      sandbox_(std::move(sandbox)),
      start_(start),
      key_(std::move(key)) {}

absl::StatusOr<std::unique_ptr<TrailWriter>> TrailWriter::Create(const std::string& path,
                                                                 const std::string& sandbox,
                                                                 absl::Time start, uid_t reader,
                                                                 const NodeKey& key) {
  ASSIGN_OR_RETURN(Fd file, Open(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL, 0600));
  if (absl::Status shared = ShareWithReaders(file.get(), path, reader); !shared.ok()) {
    unlink(path.c_str());
    return shared;
  }
  return std::unique_ptr<TrailWriter>(new TrailWriter(std::move(file), path, sandbox, start, key));
}

absl::StatusOr<std::unique_ptr<TrailWriter>> TrailWriter::Reopen(const std::string& path,
                                                                 const NodeKey& key) {
  ASSIGN_OR_RETURN(const LastLine last, ReadLastLine(path));
  Record record;
  const RecordHeader& header = record.header();
  absl::Time time;
  if (!record.Parse(last.text).ok() ||
      !absl::ParseTime(absl::RFC3339_full, header.time, &time, nullptr))
    return Error(path, " does not end with a record");
  if (record.Is<EndRecord>()) return absl::AlreadyExistsError("the trail is finished");
  ASSIGN_OR_RETURN(Fd file, Open(path, O_WRONLY | O_APPEND));
  RETURN_IF_ERROR(Check(ftruncate(file.get(), last.end), "cannot remove the torn end of ", path));
  const absl::Duration mono = absl::Nanoseconds(header.mono);
  const bool is_older = key.retired() != nullptr && ReadStartOf(path).value_or(StartRecord()).key ==
                                                        key.retired()->public_key();
  std::unique_ptr<TrailWriter> writer(new TrailWriter(std::move(file), path,
                                                      std::string(header.sandbox), time - mono,
                                                      is_older ? *key.retired() : key));
  writer->seq_ = record.seq() + 1;
  writer->prev_ = Sha256(last.text);
  writer->mono_ = mono;
  writer->SetPod(FieldOf(record.ToJson(), "pod"));
  writer->written_ = last.end;
  return writer;
}

size_t TrailWriter::BeginLine(absl::string_view type, absl::Duration mono) {
  mono_ = std::max(mono_, mono);
  const timespec time = absl::ToTimespec(start_ + mono_);
  if (std::exchange(second_, time.tv_sec) != time.tv_sec) {
    second_text_ = absl::FormatTime("%Y-%m-%dT%H:%M:%S.", start_ + mono_, absl::UTCTimeZone());
  }
  const size_t start = buffer_.size();
  // A sandbox's ID is an identifier, and needs no escaping.
  absl::StrAppend(&buffer_, "{\"v\":", kTrailVersion, ",\"seq\":", seq_, ",\"time\":\"",
                  second_text_, absl::Dec(time.tv_nsec, absl::kZeroPad9),
                  "Z\",\"mono\":", absl::ToInt64Nanoseconds(mono_), ",\"sandbox\":\"", sandbox_,
                  "\",\"type\":\"", type, "\",\"prev\":\"", prev_, "\"", pod_);
  return start;
}

absl::string_view TrailWriter::FinishLine(size_t start) {
  buffer_ += "}\n";
  const absl::string_view line(&buffer_[start], buffer_.size() - start - 1);
  Sha256(line, prev_);
  seq_++;
  return line;
}

void TrailWriter::AppendSignature(absl::string_view message) {
  const absl::StatusOr<std::string> signature = key_.Sign(message);
  broken_.Update(signature.status());
  holds_signature_ = true;
  buffer_ += Fields().Add(CheckpointRecord{signature.value_or("")}).text();
}

absl::string_view TrailWriter::AddTree(absl::string_view type, absl::Duration mono, Json fields) {
  // The header names the pod already.
  if (!pod_.empty()) fields.erase("pod");
  return AddRendered(type, mono, Fields().AppendJson(fields));
}

absl::string_view TrailWriter::AddRendered(absl::string_view type, absl::Duration mono,
                                           const Fields& fields) {
  if (unsigned_records_ >= kRecordsPerCheckpoint) Checkpoint();
  if (buffer_.size() >= kFlushBytes && !stalled_) Flush().IgnoreError();
  const size_t start = BeginLine(type, mono);
  buffer_ += fields.text();
  if (!std::exchange(admits_next_, false) && start >= kMaxHeldBytes) {
    dropped_records_++;
    dropped_line_ = buffer_.substr(start) + "}";
    buffer_.resize(start);
    return dropped_line_;
  }
  unsigned_records_++;
  unwritten_records_++;
  return FinishLine(start);
}

uint64_t TrailWriter::TakeDropped() {
  admits_next_ = dropped_records_ > 0;
  return std::exchange(dropped_records_, 0);
}

void TrailWriter::Checkpoint() {
  if (std::exchange(unsigned_records_, 0) == 0) return;
  const size_t start = BeginLine(CheckpointRecord::kType, mono_);
  AppendSignature(CheckpointMessage(sandbox_, seq_, prev_));
  FinishLine(start);
}

absl::Status TrailWriter::End(absl::Duration mono, const RunResult& result) {
  Checkpoint();
  const size_t start = BeginLine(RunResult::kType, mono);
  buffer_ += Fields().AppendJson(ToJson(result)).text();
  // No later record's hash covers this one, so the signature covers its own fields too.
  AppendSignature(EndMessage(buffer_.substr(start)));
  FinishLine(start);
  return Flush();
}

absl::Status TrailWriter::Flush() {
  RETURN_IF_ERROR(broken_);
  const absl::Status wrote = WriteAll(file_.get(), buffer_);
  const bool had_stalled = std::exchange(stalled_, !wrote.ok());
  if (stalled_) {
    broken_ = Check(ftruncate(file_.get(), written_), "cannot remove a torn record");
    return Error("the trail ", path_, ": ", wrote.message());
  }
  written_ += static_cast<off_t>(buffer_.size());
  if (observer_ && !buffer_.empty()) observer_();
  buffer_.clear();
  if (had_stalled) buffer_.shrink_to_fit();
  unwritten_records_ = 0;
  if (std::exchange(holds_signature_, false) && sync_) sync_(path_, file_.get());
  return absl::OkStatus();
}

std::string CheckpointMessage(absl::string_view sandbox, uint64_t seq, absl::string_view prev) {
  return absl::StrCat("picket-checkpoint-v1\n", sandbox, "\n", seq, "\n", prev, "\n");
}

}  // namespace picket
