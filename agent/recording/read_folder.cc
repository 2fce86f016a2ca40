#include "agent/recording/read_folder.h"

#include <absl/strings/str_join.h>

namespace picket {

namespace {

// A workload decides how many there are of each. Only lost exits can reach the second bound.
constexpr size_t kMostSeenBytes = 8 << 20;
constexpr size_t kMostReaders = 1 << 16;
constexpr size_t kBytesPerEntry = 64;
// Enough to show what a program missed, and far fewer than a compiler's search tries.
constexpr int kMostListedInAFolder = 32;
constexpr size_t kMostPathsInARecord = 64;

}  // namespace

bool ReadFolder::Handles(const EventView& event) {
  return event->kind == PK_FILE && event->access == PK_READ && event->matched_count == 0 &&
         event->unknown == 0 && event->process != 0 && (event->flags & ~PK_UNRESOLVED) == 0;
}

ReadFolder::Reader& ReadFolder::ReaderOf(uint64_t process) {
  if (readers_.size() > kMostReaders) OnExit(readers_.begin()->first);
  return readers_[process];
}

void ReadFolder::SetKey(const EventView& event, const Reader& reader, absl::string_view text) {
  const std::array<uint64_t, 3> head = {
      event->marks, uint64_t{reader.program} << 32 | event->error,
      uint64_t{event->generation} << 16 | uint64_t{event->facts} << 8 | event->flags};
  key_.assign(reinterpret_cast<const char*>(head.data()), sizeof(head))
      .append(text.data(), text.size());
}

bool ReadFolder::Fold(const EventView& event, const Program& program) {
  if (bytes_ > kMostSeenBytes) Reset();
  Reader& reader = ReaderOf(event->process);
  if (reader.program == 0) {
    const auto [entry, is_new] = programs_.try_emplace(
        absl::StrJoin(
            std::tie(program.path, program.invoked_as, program.interpreter, reader.script),
            absl::string_view("\0", 1)),
        last_program_ + 1);
    reader.program = entry->second;
    last_program_ += is_new ? 1 : 0;
    bytes_ += is_new ? entry->first.size() + kBytesPerEntry : 0;
  }
  if (event->error == ENOENT) {
    reader.counts.missing++;
    ListMissing(event, reader);
    return true;
  }
  SetKey(event, reader, event.Text(event->path));
  const bool is_new = seen_.insert(key_).second;
  bytes_ += is_new ? key_.size() + kBytesPerEntry : 0;
  reader.counts.repeats += is_new ? 0 : 1;
  return !is_new;
}

void ReadFolder::ListMissing(const EventView& event, Reader& reader) {
  const absl::string_view path = event.Text(event->path);
  const absl::string_view folder = path.substr(0, std::max<size_t>(path.rfind('/'), 1));
  SetKey(event, reader, folder);
  int& listed = listed_[key_];
  SetKey(event, reader, path);
  if (listed > kMostListedInAFolder || !seen_.insert(key_).second) return;
  bytes_ += 2 * (key_.size() + kBytesPerEntry);
  if (listed++ < kMostListedInAFolder) {
    reader.paths.emplace_back(path);
  } else {
    reader.folders.emplace_back(folder);
  }
  has_waiting_ = true;
  if (reader.paths.size() + reader.folders.size() == kMostPathsInARecord)
    Flush(event->process, reader);
}

void ReadFolder::Count(uint64_t process, Counts counts) {
  Counts& total = ReaderOf(process).counts;
  total.repeats += counts.repeats;
  total.missing += counts.missing;
}

void ReadFolder::OnFork(uint64_t parent, uint64_t child) {
  const auto found = readers_.find(parent);
  if (found == readers_.end() || found->second.script.empty()) return;
  std::string script = found->second.script;
  ReaderOf(child).script = std::move(script);
}

void ReadFolder::OnExec(uint64_t process, const Program& before) {
  Reader& reader = ReaderOf(process);
  Flush(process, reader);
  reader.program = 0;
  const bool ran_script = std::exchange(reader.has_executed, true) && !before.interpreter.empty();
  reader.script = ran_script ? before.invoked_as : "";
}

ReadFolder::Counts ReadFolder::OnExit(uint64_t process) {
  const auto removed = readers_.extract(process);
  if (!removed) return {};
  Flush(process, removed.mapped());
  return removed.mapped().counts;
}

void ReadFolder::Flush(uint64_t process, Reader& reader) {
  if (reader.paths.empty() && reader.folders.empty()) return;
  write_(process, {TextList(reader.paths.begin(), reader.paths.end()),
                   TextList(reader.folders.begin(), reader.folders.end())});
  reader.paths.clear();
  reader.folders.clear();
}

void ReadFolder::Flush() {
  if (!std::exchange(has_waiting_, false)) return;
  for (auto& [process, reader] : readers_) Flush(process, reader);
}

void ReadFolder::Reset() {
  programs_ = {};
  seen_ = {};
  listed_ = {};
  bytes_ = 0;
}

}  // namespace picket
