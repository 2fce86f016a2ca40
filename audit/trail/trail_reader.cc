#include "audit/trail/trail_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "audit/trail/compression.h"
#include "audit/trail/progress.h"
#include "base/files.h"
#include "base/json_fields.h"

namespace picket {

absl::StatusOr<TrailReader> TrailReader::Open(const std::string& path, off_t offset) {
  TrailReader reader(nullptr, path);
  if (absl::StatusOr<Fd> plain = picket::Open(path, O_RDONLY); plain.ok() && !IsCompressed(path)) {
    if (offset > 0) reader.discarded_ = lseek(plain->get(), offset, SEEK_SET);
    reader.source_ = BytesOf(*std::move(plain));
    return reader;
  }
  ASSIGN_OR_RETURN(Fd file, OpenTrailFile(path));
  absl::StatusOr<ByteSource> plain = Decompress(BytesOf(std::move(file)));
  if (!plain.ok()) return Error(path, ": ", plain.status().message());
  reader.source_ = *std::move(plain);
  while (reader.discarded_ < offset) {
    std::vector<char> skipped(std::min<off_t>(offset - reader.discarded_, 256 << 10));
    ASSIGN_OR_RETURN(const size_t size, reader.source_(skipped));
    if (size == 0) return Error(path, " is shorter than it was");
    reader.discarded_ += static_cast<off_t>(size);
  }
  return reader;
}

absl::StatusOr<TrailReader> TrailReader::OpenStored(const std::string& path) {
  ASSIGN_OR_RETURN(Fd file, OpenTrailFile(path));
  struct stat info{};
  fstat(file.get(), &info);
  absl::StatusOr<ByteSource> plain =
      Decompress(WithProgress(BytesOf(std::move(file)), NameOf(path), info.st_size));
  if (!plain.ok()) return Error(path, ": ", plain.status().message());
  return TrailReader(*std::move(plain), path);
}

absl::Status TrailReader::ForEach(const std::function<absl::Status(const Record&)>& visit) {
  Record record;
  for (bool any = line_number_ > 0;; any = true) {
    ASSIGN_OR_RETURN(const bool more, Next(record));
    if (!more && !ReadUnterminated(record))
      return any ? absl::OkStatus() : Error(path_, " holds no record");
    RETURN_IF_ERROR(visit(record));
  }
}

absl::StatusOr<bool> TrailReader::Next(Record& record) {
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<absl::string_view> line, NextLine());
    if (!line) return false;
    const auto is_in_line = [&line](const std::string& text) {
      return memmem(line->data(), line->size(), text.data(), text.size()) != nullptr;
    };
    if (line->empty() || (!wanted_.empty() && std::ranges::none_of(wanted_, is_in_line))) continue;
    if (const absl::Status parsed = record.Parse(*line); !parsed.ok())
      return Error(path_, ":", line_number_, ": ", parsed.message());
    return true;
  }
}

absl::StatusOr<std::optional<absl::string_view>> TrailReader::NextLine() {
  constexpr size_t kChunkBytes = 256 << 10;
  size_t searched = position_;
  while (true) {
    if (const size_t end = buffer_.find('\n', searched); end != std::string::npos) {
      absl::string_view line = absl::StripAsciiWhitespace({&buffer_[position_], end - position_});
      position_ = end + 1;
      if (++line_number_ == 1) absl::ConsumePrefix(&line, "\xef\xbb\xbf");
      return line;
    }
    discarded_ = offset();
    buffer_.erase(0, std::exchange(position_, 0));
    searched = buffer_.size();
    if (searched > kMaxRecordBytes)
      return Error(path_, ":", line_number_ + 1, ": longer than any record");
    buffer_.resize(searched + kChunkBytes);
    const absl::StatusOr<size_t> size = source_({&buffer_[searched], kChunkBytes});
    buffer_.resize(searched + size.value_or(0));
    if (!size.ok()) return Error(path_, ":", line_number_ + 1, ": ", size.status().message());
    if (*size == 0) return std::nullopt;
  }
}

absl::string_view TrailReader::unterminated_line() const {
  return absl::StripAsciiWhitespace(absl::string_view(buffer_).substr(position_));
}

bool TrailReader::ReadUnterminated(Record& record) {
  if (!has_unterminated_line() || !record.Parse(unterminated_line()).ok()) return false;
  position_ = buffer_.size();
  ++line_number_;
  return true;
}

absl::StatusOr<StartRecord> ReadStartOf(const std::string& trail) {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(trail));
  Record first;
  RETURN_IF_ERROR(reader.Next(first).status());
  return FromJson<StartRecord>(FromLine(first.line()));
}

absl::StatusOr<LastLine> ReadLastLine(const std::string& path) {
  ASSIGN_OR_RETURN(const Fd file, OpenTrailFile(path));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  for (off_t window = 4096; window <= static_cast<off_t>(2 * kMaxRecordBytes); window *= 4) {
    const off_t from = std::max<off_t>(0, size - window);
    std::string tail(size - from, '\0');
    RETURN_IF_ERROR(Check(pread(file.get(), tail.data(), tail.size(), from), "cannot read ", path));
    const size_t end = tail.rfind('\n');
    const size_t start = end == std::string::npos || end == 0 ? 0 : tail.rfind('\n', end - 1) + 1;
    if (end != std::string::npos && (start > 0 || from == 0)) {
      return LastLine{tail.substr(start, end - start), from + static_cast<off_t>(end) + 1};
    }
    if (from == 0) break;
  }
  return Error(path, " holds no whole record");
}

}  // namespace picket
