#include "agent/outputs/trail_cursor.h"

#include <absl/strings/numbers.h>

#include "audit/analysis/redaction.h"
#include "base/files.h"

namespace picket {

namespace {

// Always as long, so that it can be overwritten in place, even on a full disk.
std::string CursorText(off_t offset) {
  return absl::StrCat(absl::Dec(offset, absl::kZeroPad20), "\n");
}

}  // namespace

absl::Status TrailCursor::Create(const std::string& file, off_t offset) {
  return access(file.c_str(), F_OK) == 0 ? absl::OkStatus()
                                         : ReplaceFile(file, CursorText(offset), 0600);
}

TrailCursor::TrailCursor(const OutputConfig& config, std::string trail, std::string file)
    : config_(config), trail_(std::move(trail)), file_(std::move(file)) {
  if (absl::SimpleAtoi(ReadFile(file_).value_or(""), &saved_)) offset_ = saved_;
}

absl::Status TrailCursor::OpenReader() {
  ASSIGN_OR_RETURN(reader_, TrailReader::Open(trail_, offset_));
  record_ = std::make_unique<Record>();
  if (config_.only_violations)
    reader_->SkipLinesWithout({R"("verdict":"alert")", R"("verdict":"deny")",
                               R"("verdict":"freeze")", R"("verdict":"kill")", R"("type":"end")"});
  return absl::OkStatus();
}

absl::StatusOr<std::optional<OutgoingRecord>> TrailCursor::Next() {
  if (absl::Status opened = reader_ || has_ended_ ? absl::OkStatus() : OpenReader(); !opened.ok()) {
    // Such as a lack of descriptors, which passes.
    if (absl::IsResourceExhausted(opened)) return std::nullopt;
    has_ended_ = true;
    return opened;
  }
  while (!has_ended_) {
    const absl::StatusOr<bool> found = reader_->Next(*record_);
    const bool is_stuck = std::exchange(offset_, reader_->offset()) == reader_->offset();
    if (!found.ok()) {
      has_ended_ = is_stuck;
      return found.status();
    }
    if (!*found) break;
    has_ended_ = record_->Is<EndRecord>();
    if (config_.only_violations && !record_->judgement().is_violation()) continue;
    has_returned_ = true;
    return Format(*record_);
  }
  reader_.reset();
  record_.reset();
  return std::nullopt;
}

OutgoingRecord TrailCursor::Format(Record& record) {
  OutgoingRecord outgoing{.text = config_.redacts ? Redact(record) : record.line(),
                          .sandbox = std::string(record.header().sandbox),
                          .type = std::string(record.header().type)};
  absl::ParseTime(absl::RFC3339_full, record.header().time, &outgoing.time, nullptr);
  if (record.judgement().is_violation())
    outgoing.severity = TextOf(record.ToJson(), "severity", "medium");
  if (!config_.is_ocsf) return outgoing;
  if (!converter_) {
    converter_ = std::make_unique<OcsfConverter>();
    absl::StatusOr<TrailReader> from_start = TrailReader::Open(trail_);
    if (Record start; from_start.ok() && from_start->Next(start).value_or(false))
      converter_->Convert(start);
  }
  if (config_.redacts) record.Parse(outgoing.text).IgnoreError();
  outgoing.text = ToLine(converter_->Convert(record));
  return outgoing;
}

void TrailCursor::Commit() {
  // What was only passed over can be read again at no risk of sending a record twice.
  constexpr off_t kMostUnsaved = 1 << 20;
  if (has_ended_) {
    unlink(file_.c_str());
  } else if (std::exchange(has_returned_, false) || offset_ - saved_ > kMostUnsaved) {
    saved_ = offset_;
    WriteExisting(file_, CursorText(offset_)).IgnoreError();
  }
}

}  // namespace picket
