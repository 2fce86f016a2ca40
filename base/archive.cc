#include "base/archive.h"

namespace picket {
namespace {

constexpr size_t kBlockBytes = 256 << 10;

}  // namespace

absl::Status ArchiveError(archive* handle) {
  const char* text = archive_error_string(handle);
  return Error(text != nullptr ? text : "the archive is damaged");
}

ByteSource BytesOf(Fd file) {
  return [file = std::make_shared<Fd>(std::move(file))](
             std::span<char> buffer) -> absl::StatusOr<size_t> {
    const ssize_t count = read(file->get(), buffer.data(), buffer.size());
    RETURN_IF_ERROR(Check(count, "cannot read"));
    return count;
  };
}

absl::StatusOr<std::string> ReadWhole(const ByteSource& source, size_t limit) {
  std::string whole;
  std::vector<char> block(kBlockBytes);
  while (whole.size() <= limit) {
    ASSIGN_OR_RETURN(const size_t count, source(block));
    if (count == 0) return whole;
    whole.append(block.data(), count);
  }
  return Error("it is past the limit of ", limit >> 20, " MiB");
}

absl::StatusOr<ByteSource> Decompress(ByteSource source) {
  ASSIGN_OR_RETURN(const auto reader, ArchiveReader::Open(std::move(source), true));
  ASSIGN_OR_RETURN(const archive_entry* whole, reader->Next());
  return ByteSource([reader, empty = whole == nullptr](std::span<char> buffer) {
    return empty ? 0 : reader->Read(buffer);
  });
}

ArchiveReader::ArchiveReader(bool decompresses) : handle_(archive_read_new()) {
  if (!decompresses) return;
  archive_read_support_filter_gzip(handle_);
  archive_read_support_filter_lz4(handle_);
  archive_read_support_filter_xz(handle_);
  archive_read_support_filter_zstd(handle_);
}

ArchiveReader::~ArchiveReader() { archive_read_free(handle_); }

absl::StatusOr<std::shared_ptr<ArchiveReader>> ArchiveReader::Open(Fd file) {
  std::shared_ptr<ArchiveReader> reader(new ArchiveReader(true));
  reader->file_ = std::move(file);
  archive_read_support_format_tar(reader->handle_);
  if (archive_read_open_fd(reader->handle_, reader->file_.get(), kBlockBytes) != ARCHIVE_OK)
    return ArchiveError(reader->handle_);
  return reader;
}

absl::StatusOr<std::shared_ptr<ArchiveReader>> ArchiveReader::Open(ByteSource source, bool raw) {
  std::shared_ptr<ArchiveReader> reader(new ArchiveReader(raw));
  reader->source_ = std::move(source);
  reader->block_.resize(kBlockBytes);
  (raw ? archive_read_support_format_raw : archive_read_support_format_tar)(reader->handle_);
  archive_read_support_format_empty(reader->handle_);
  const auto fill = [](archive* handle, void* context, const void** block) -> la_ssize_t {
    auto& self = *static_cast<ArchiveReader*>(context);
    *block = self.block_.data();
    const absl::StatusOr<size_t> count = self.source_(self.block_);
    if (count.ok()) return static_cast<la_ssize_t>(*count);
    archive_set_error(handle, EIO, "%s", std::string(count.status().message()).c_str());
    return -1;
  };
  if (archive_read_open(reader->handle_, reader.get(), nullptr, fill, nullptr) != ARCHIVE_OK)
    return ArchiveError(reader->handle_);
  return reader;
}

absl::StatusOr<archive_entry*> ArchiveReader::Next() {
  archive_entry* entry = nullptr;
  // A warning says that a name is not in the locale's encoding, and leaves it as it was stored.
  const int result = archive_read_next_header(handle_, &entry);
  if (result == ARCHIVE_EOF) return nullptr;
  if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) || archive_entry_pathname(entry) == nullptr)
    return ArchiveError(handle_);
  return entry;
}

absl::StatusOr<size_t> ArchiveReader::Read(std::span<char> buffer) {
  const la_ssize_t count = archive_read_data(handle_, buffer.data(), buffer.size());
  if (count < 0) return ArchiveError(handle_);
  return count;
}

}  // namespace picket
