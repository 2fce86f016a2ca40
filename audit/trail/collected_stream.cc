#include "audit/trail/collected_stream.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <optional>

#include "audit/analysis/redaction.h"
#include "audit/trail/node_key.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"
#include "policy/parse/values.h"

namespace picket {

namespace {

// Returns the name of the run's first piece, or nothing for a header that no agent wrote. All
// records of a run count `mono` from the same moment.
std::string RunOfRecord(const RecordHeader& header) {
  absl::Time time;
  if (!IsIdentifier(header.sandbox) ||
      !absl::ParseTime(absl::RFC3339_full, header.time, &time, nullptr))
    return "";
  return NameOf(StateFolder("").NewTrailPath(std::string(header.sandbox),
                                             time - absl::Nanoseconds(header.mono)));
}

// Calls `visit` with each line that is not empty, for as long as it returns true.
absl::Status ForEachCollected(const std::string& path,
                              const std::function<bool(absl::string_view)>& visit) {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(path));
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(const std::optional<absl::string_view> whole, reader.NextLine());
    const absl::string_view line = whole.value_or(reader.unterminated_line());
    more = (line.empty() || visit(line)) && whole;
  }
  return absl::OkStatus();
}

// Reads the record that the line ends with, if it does.
bool ParseCollected(absl::string_view line, Record& record) {
  return record.Parse(line.substr(std::min(line.find("{\"v\":"), line.size()))).ok();
}

// Where a record lies in the plain copy of the stream. The hashes are shortened: they only sort,
// and prove nothing.
struct CollectedRecord {
  int64_t seq = 0;
  int64_t mono = 0;
  size_t hash = 0;
  size_t prev = 0;
  off_t offset = 0;
  size_t size = 0;
};

struct CollectedRun {
  std::vector<CollectedRecord> records;
  std::map<size_t, int64_t> piece_of_start;  // by its hash
};

// A record goes with the one that it follows in the chain, or else with the piece that was open.
std::map<int64_t, std::vector<CollectedRecord>> SortIntoPieces(CollectedRun run) {
  std::map<int64_t, std::vector<CollectedRecord>> pieces;
  absl::flat_hash_map<size_t, int64_t> piece_of;
  std::map<int64_t, int64_t> piece_from = {{INT64_MIN, 0}};
  std::ranges::sort(run.records, {},
                    [](const CollectedRecord& each) { return std::pair(each.seq, each.offset); });
  for (const CollectedRecord& record : run.records) {
    int64_t piece = std::prev(piece_from.upper_bound(record.mono))->second;
    if (run.piece_of_start.contains(record.hash)) {
      piece = piece_from[record.mono] = run.piece_of_start[record.hash];
    } else if (piece_of.contains(record.prev)) {
      piece = piece_of[record.prev];
    }
    piece_of[record.hash] = piece;
    pieces[piece].push_back(record);
  }
  // Without a start, the pieces cannot be told apart, and time is the best order.
  if (run.piece_of_start.empty())
    std::ranges::sort(pieces[0], {},
                      [](const CollectedRecord& each) { return std::pair(each.mono, each.seq); });
  return pieces;
}

absl::Status WritePiece(const Fd& copy, const std::vector<CollectedRecord>& records,
                        const std::string& path) {
  ASSIGN_OR_RETURN(const Fd file, Open(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  std::string line;
  for (const CollectedRecord& record : records) {
    line.resize(record.size);
    RETURN_IF_ERROR(Check(pread(copy.get(), line.data(), line.size(), record.offset),
                          "cannot read the stream's copy"));
    RETURN_IF_ERROR(WriteAll(file.get(), line));
  }
  return absl::OkStatus();
}

}  // namespace

bool IsCollectedStream(const std::string& path) {
  static const RE2 kTrailName(R"(\d{8}T\d{6}\.\d{6}Z[.-].*)");
  // A pipe can be read only once.
  if (struct stat info{}; RE2::FullMatch(NameOf(path), kTrailName) ||
                          stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode))
    return false;
  Record record;
  std::string first;
  bool has_start = false;
  int64_t next = 0;
  size_t strays = 0;
  bool is_collected = false;
  ForEachCollected(path, [&](absl::string_view line) {
    // Most lines of a trail need not be parsed.
    if (!first.empty() && absl::StartsWith(line, absl::StrCat(R"({"v":1,"seq":)", next, ","))) {
      ++next;
      return true;
    }
    if (!ParseCollected(line, record)) {
      // The agent's log shares a container's output with its records.
      is_collected = absl::StartsWith(line, "picket: ");
      return !is_collected;
    }
    const std::string run = RunOfRecord(record.header());
    // An output of violations begins with one.
    const bool is_excerpt = first.empty() && record.judgement().is_violation();
    if (first.empty()) std::tie(first, has_start) = std::pair(run, record.seq() == 0);
    if (run == first) next = record.seq() + 1;
    // One stray record or prefix among the lines of a whole trail is an edit of that trail.
    if (run != first) strays += has_start && record.seq() != 0 ? 1 : 2;
    if (line.size() != record.line().size()) strays++;
    is_collected = is_excerpt || strays >= 2;
    return !is_collected;
  }).IgnoreError();
  return is_collected;
}

absl::StatusOr<SplitStream> SplitCollectedStream(const std::string& path,
                                                 const std::string& folder) {
  ASSIGN_OR_RETURN(const Fd copy, Open(folder, O_RDWR | O_TMPFILE, 0600));
  const std::hash<std::string> shorten;
  SplitStream split;
  std::map<std::string, CollectedRun> runs;
  absl::flat_hash_set<std::string> seen;
  Record record;
  absl::Status copied;
  off_t offset = 0;
  RETURN_IF_ERROR(ForEachCollected(path, [&](absl::string_view line) {
    const std::string name = ParseCollected(line, record) ? RunOfRecord(record.header()) : "";
    if (name.empty()) {
      split.other_lines++;
      return true;
    }
    const std::string own = Sha256(record.line());
    if (!seen.insert(absl::HexStringToBytes(own.substr(0, 30))).second) return true;
    const std::string original(OriginalHashOf(record.line()));
    CollectedRun& run = runs[name];
    run.records.push_back(
        {record.seq(), record.header().mono, shorten(original.empty() ? own : original),
         shorten(std::string(record.header().prev)), offset, record.line().size() + 1});
    if (const auto* start = record.As<StartRecord>())
      run.piece_of_start[run.records.back().hash] =
          start->previous ? PieceNumberOf(start->previous->trail) + 1 : 0;
    offset += std::ssize(record.line()) + 1;
    copied = WriteAll(copy.get(), record.line() + "\n");
    return copied.ok();
  }));
  RETURN_IF_ERROR(copied);
  for (auto& [name, run] : runs) {
    for (const auto& [number, records] : SortIntoPieces(std::move(run))) {
      split.trails.push_back(PathOfPiece(absl::StrCat(folder, "/", name), number));
      RETURN_IF_ERROR(WritePiece(copy, records, split.trails.back()));
    }
  }
  if (split.trails.empty()) return Error(path, " holds no record");
  return split;
}

}  // namespace picket
