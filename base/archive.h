// Reads tar files and compressed streams, through libarchive.
#ifndef PICKET_BASE_ARCHIVE_H_
#define PICKET_BASE_ARCHIVE_H_

#include <archive.h>
#include <archive_entry.h>
#include <sys/types.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

// Fills the buffer as far as it can. 0 is the end.
using ByteSource = std::function<absl::StatusOr<size_t>(std::span<char>)>;

ByteSource BytesOf(Fd file);
// Fails as soon as there are more than `limit` bytes.
absl::StatusOr<std::string> ReadWhole(const ByteSource& source, size_t limit);
// Undoes gzip, zstd, xz or LZ4, and passes other bytes through.
absl::StatusOr<ByteSource> Decompress(ByteSource source);

class ArchiveReader {
 public:
  // A tar file, which may be compressed.
  static absl::StatusOr<std::shared_ptr<ArchiveReader>> Open(Fd file);
  // With `raw`, the whole stream is the one entry.
  static absl::StatusOr<std::shared_ptr<ArchiveReader>> Open(ByteSource source, bool raw);
  ArchiveReader(const ArchiveReader&) = delete;
  ~ArchiveReader();

  // Null at the end. Valid until the next call.
  absl::StatusOr<archive_entry*> Next();
  absl::StatusOr<size_t> Read(std::span<char> buffer);
  archive* handle() const { return handle_; }

 private:
  explicit ArchiveReader(bool decompresses);

  archive* handle_;
  Fd file_;
  ByteSource source_;
  std::vector<char> block_;
};

// The last error of a reader or a writer.
absl::Status ArchiveError(archive* handle);

}  // namespace picket

#endif  // PICKET_BASE_ARCHIVE_H_
