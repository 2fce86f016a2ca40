#include "audit/trail/compression.h"

#include <endian.h>
#include <sys/acl.h>
#include <sys/stat.h>

#include <array>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "audit/trail/trail_reader.h"
#include "base/archive.h"
#include "base/files.h"

namespace picket {

namespace {

absl::Status WriteZstd(const Fd& plain, const Fd& packed, const std::stop_token& stop) {
  const std::unique_ptr<archive, decltype(&archive_write_free)> owner(archive_write_new(),
                                                                      archive_write_free);
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive* writer = owner.get();
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  if (archive_write_add_filter_zstd(writer) != ARCHIVE_OK ||
      archive_write_set_format_raw(writer) != ARCHIVE_OK ||
      archive_write_set_bytes_in_last_block(writer, 1) != ARCHIVE_OK ||
      archive_write_open_fd(writer, packed.get()) != ARCHIVE_OK ||
      archive_write_header(writer, entry.get()) != ARCHIVE_OK)
    return ArchiveError(writer);
  std::vector<char> block(256 << 10);
  while (!stop.stop_requested()) {
    const ssize_t size = read(plain.get(), block.data(), block.size());
    RETURN_IF_ERROR(Check(size, "cannot read"));
    if (size == 0)
      return archive_write_close(writer) == ARCHIVE_OK ? absl::OkStatus() : ArchiveError(writer);
    if (archive_write_data(writer, block.data(), size) != size) return ArchiveError(writer);
  }
  return Error("the agent is stopping");
}

// A frame that decompressors skip. With the last record in it, the file ends as the plain one did,
// so a listing need not decompress it.
absl::Status AppendLastRecord(const Fd& packed, const std::string& record) {
  constexpr uint32_t kSkippableFrame = 0x184D2A50;
  const std::string payload = absl::StrCat("\n", record, "\n");
  const std::array<uint32_t, 2> head = {htole32(kSkippableFrame), htole32(payload.size())};
  return WriteAll(packed.get(),
                  std::string(reinterpret_cast<const char*>(head.data()), sizeof(head)) + payload);
}

absl::Status CopyAccess(const Fd& from, const Fd& to) {
  struct stat info{};
  if (fstat(from.get(), &info) != 0 || fchown(to.get(), info.st_uid, info.st_gid) != 0 ||
      fchmod(to.get(), info.st_mode & 0777) != 0 ||
      futimens(to.get(), std::array{info.st_atim, info.st_mtim}.data()) != 0)
    return ErrnoError("cannot copy its owner, mode and time");
  acl_t list = acl_get_fd(from.get());
  if (list == nullptr)
    return errno == ENOTSUP ? absl::OkStatus() : ErrnoError("cannot read its access list");
  const absl::Cleanup free_list = [list] { acl_free(list); };
  return Check(acl_set_fd(to.get(), list), "cannot copy its access list");
}

}  // namespace

bool IsCompressed(const std::string& trail) {
  return absl::EndsWith(trail, kCompressedSuffix) || absl::EndsWith(trail, ".gz");
}

absl::StatusOr<std::string> CompressTrail(const std::string& trail, const std::stop_token& stop) {
  const std::string draft = ParentOf(trail) + "/.compressing";
  std::string path = absl::StrCat(trail, kCompressedSuffix);
  const auto compress = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Fd folder, Open(ParentOf(trail), O_RDONLY | O_DIRECTORY));
    ASSIGN_OR_RETURN(const Fd plain, Open(trail, O_RDONLY | O_NOFOLLOW));
    unlink(draft.c_str());
    ASSIGN_OR_RETURN(const Fd packed, Open(draft, O_WRONLY | O_CREAT | O_EXCL, 0600));
    RETURN_IF_ERROR(WriteZstd(plain, packed, stop));
    RETURN_IF_ERROR(AppendLastRecord(packed, LastRecordOf(trail)));
    RETURN_IF_ERROR(CopyAccess(plain, packed));
    if (fsync(packed.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0 ||
        fsync(folder.get()) != 0 || unlink(trail.c_str()) != 0)
      return ErrnoError("cannot replace it");
    return absl::OkStatus();
  };
  const absl::Status compressed = compress();
  if (compressed.ok()) return path;
  unlink(draft.c_str());
  return Error("cannot compress ", trail, ": ", compressed.message());
}

absl::StatusOr<Fd> OpenTrailFile(const std::string& trail) {
  absl::StatusOr<Fd> file = Open(trail, O_RDONLY);
  if (!absl::IsNotFound(file.status())) return file;
  absl::StatusOr<Fd> packed = Open(absl::StrCat(trail, kCompressedSuffix), O_RDONLY);
  return absl::IsNotFound(packed.status()) ? std::move(file) : std::move(packed);
}

std::string LastRecordOf(const std::string& trail) {
  const absl::StatusOr<LastLine> last = ReadLastLine(trail);
  Record record;
  if (last.ok() && record.Parse(last->text).ok()) return last->text;
  // Another program compressed it, or it is damaged.
  std::string found;
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  while (reader.ok() && reader->Next(record).value_or(false)) found = record.line();
  return found;
}

}  // namespace picket
