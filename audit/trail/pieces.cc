#include "audit/trail/pieces.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "audit/trail/compression.h"
#include "base/archive.h"
#include "base/files.h"

namespace picket {

namespace {

constexpr absl::string_view kTrailSuffix = ".jsonl";

// A name is TIME-ID.jsonl for a first piece, and TIME.NUMBER-ID.jsonl for a later one.
struct PieceName {
  explicit PieceName(const std::string& trail) : time(WrittenNameOf(trail)) {
    const size_t dash = std::min(time.find('-'), time.size());
    rest = time.substr(dash);
    time.resize(dash);
    const size_t zone = time.find("Z.");
    if (uint32_t parsed = 0;
        zone != std::string::npos && absl::SimpleAtoi(time.substr(zone + 2), &parsed)) {
      number = parsed;
      time.resize(zone + 1);
    }
  }

  std::string time;
  int64_t number = 0;
  std::string rest;
};

}  // namespace

std::string WrittenNameOf(const std::string& trail) {
  return NameOf(absl::StripSuffix(absl::StripSuffix(trail, ".gz"), kCompressedSuffix));
}

std::string SandboxOfTrail(const std::string& trail) {
  const std::string name(absl::StripSuffix(WrittenNameOf(trail), kTrailSuffix));
  return name.substr(name.find('-') + 1);
}

std::string RunOf(const std::string& trail) {
  const PieceName name(trail);
  return name.time + name.rest;
}

int64_t PieceNumberOf(const std::string& trail) { return PieceName(trail).number; }

std::string PathOfPiece(const std::string& trail, int64_t number) {
  const PieceName name(trail);
  return absl::StrCat(ParentOf(trail), "/", name.time,
                      number == 0 ? "" : absl::StrCat(".", absl::Dec(number, absl::kZeroPad8)),
                      name.rest);
}

std::optional<std::string> FindStored(const std::string& trail) {
  for (const std::string& path : {trail, absl::StrCat(trail, kCompressedSuffix), trail + ".gz"}) {
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  return std::nullopt;
}

std::vector<std::string> TrailsIn(const std::string& folder) {
  std::vector<std::string> trails;
  for (const std::string& name : ListFolder(folder)) {
    const std::string path = absl::StrCat(folder, "/", name);
    // For a moment, a trail that is being compressed is there twice.
    const bool is_twin = !trails.empty() && path == absl::StrCat(trails.back(), kCompressedSuffix);
    if (absl::EndsWith(WrittenNameOf(name), kTrailSuffix) && !is_twin) trails.push_back(path);
  }
  return trails;
}

std::vector<std::string> PiecesOf(const std::string& trail) {
  std::vector<std::string> pieces = TrailsIn(ParentOf(trail));
  std::erase_if(pieces,
                [run = RunOf(trail)](const std::string& other) { return RunOf(other) != run; });
  return pieces;
}

absl::StatusOr<Fd> OpenWholeRun(const std::string& trail) {
  if (absl::StatusOr<Fd> only = Open(trail, O_RDONLY);
      only.ok() && PieceNumberOf(trail) == 0 && !FindStored(PathOfPiece(trail, 1)))
    return only;
  const std::vector<std::string> pieces = PiecesOf(trail);
  if (pieces.empty()) return Error("the trail ", trail, " is gone");
  ASSIGN_OR_RETURN(Fd whole, Open("/var/tmp", O_RDWR | O_TMPFILE, 0600));
  std::vector<char> block(256 << 10);
  for (const std::string& piece : pieces) {
    ASSIGN_OR_RETURN(Fd file, OpenTrailFile(piece));
    ASSIGN_OR_RETURN(const ByteSource plain, Decompress(BytesOf(std::move(file))));
    while (true) {
      ASSIGN_OR_RETURN(const size_t size, plain(block));
      if (size == 0) break;
      RETURN_IF_ERROR(WriteAll(whole.get(), {block.data(), size}));
    }
  }
  lseek(whole.get(), 0, SEEK_SET);
  return whole;
}

}  // namespace picket
