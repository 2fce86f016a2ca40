#include "audit/analysis/live_summary.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "audit/analysis/narrate.h"
#include "audit/trail/pieces.h"
#include "base/event_loop.h"
#include "base/text.h"
#include "policy/address.h"

namespace picket {

absl::StatusOr<LiveSummary> LiveSummary::Open(const std::string& trail) {
  const std::vector<std::string> pieces = PiecesOf(trail);
  const std::string newest = pieces.empty() ? trail : pieces.back();
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(newest));
  return LiveSummary(newest, std::move(reader));
}

absl::Status LiveSummary::Update(absl::Duration patience) {
  const absl::Duration deadline = MonotonicNow() + patience;
  for (Record record; MonotonicNow() < deadline;) {
    ASSIGN_OR_RETURN(const bool found, reader_.Next(record));
    if (!found) break;
    const auto* end = record.As<EndRecord>();
    if (end == nullptr || !end->next) {
      Add(record);
      continue;
    }
    trail_ = PathOfPiece(trail_, PieceNumberOf(trail_) + 1);
    ASSIGN_OR_RETURN(reader_, TrailReader::Open(trail_));
  }
  return absl::OkStatus();
}

void LiveSummary::Add(const Record& record) {
  constexpr size_t kMostViolations = 200;
  if (const auto* start = record.As<StartRecord>())
    title_ = Printable(
        absl::StrCat(record.header().sandbox, "  ", start->tier, " tier  ", start->workspace));
  if (record.Is<ProcessRecord, ForkRecord, ExecRecord, ExitRecord>() &&
      !record.judgement().refused())
    processes_.Track(record);
  if (const auto* change = record.As<StateRecord>())
    state_ = Printable(change->rule ? "by rule " + *change->rule : change->error.value_or(""));
  if (record.Is<EndRecord>()) state_ = NarrateSubject(record);
  if (record.Is<ConnectRecord, CloseRecord>()) AddConnection(record, *record.network());
  if (!record.judgement().is_violation() && !record.Is<GapRecord>()) return;
  violation_count_ += record.Is<GapRecord>() ? 0 : 1;
  violations_.push_front(
      record.Is<GapRecord>()
          ? NarrateSubject(record)
          : Printable(absl::StrFormat(
                "%7.1fs %s (%s) ", static_cast<double>(record.header().mono) / 1e9,
                record.judgement().verdict, absl::StrJoin(record.judgement().rules, ", "))) +
                NarrateAction(record));
  if (violations_.size() > kMostViolations) violations_.pop_back();
}

void LiveSummary::AddConnection(const Record& record, const NetworkFields& network) {
  constexpr size_t kMostHosts = 1000;
  if (!network.outside || network.probe || !network.port) return;
  const std::string name =
      Printable(network.inbound ? absl::StrCat("published port ", *network.port)
                                : JoinHostAndPort(std::string(network.host_or_ip()),
                                                  static_cast<uint16_t>(*network.port)));
  if (hosts_.size() >= kMostHosts && !hosts_.contains(name))
    hosts_.erase(std::ranges::min_element(hosts_, {},
                                          [](const auto& each) { return each.second.last_seq; }));
  Host& host = hosts_[name];
  host.last_seq = record.seq();
  host.bytes_sent += network.bytes_sent.value_or(0);
  host.bytes_received += network.bytes_received.value_or(0);
  if (record.Is<CloseRecord>()) return;
  // The gateway's refusal is a second record of the same connection.
  if (!network.why.has_value() && !network.already_open) host.connections++;
  if (record.judgement().refused() && record.judgement().is_violation()) host.refused++;
}

std::vector<std::string> LiveSummary::Processes() const {
  constexpr size_t kDeepest = 10;
  constexpr size_t kLongest = 500;
  std::multimap<uint64_t, const ProcessTable::Process*> children;
  for (const ProcessTable::Process* process : processes_.Living()) {
    const ProcessTable::Process* parent = processes_.Find(process->parent_id);
    if (process->id != 0)
      children.emplace(parent != nullptr && !parent->exited ? process->parent_id : 0, process);
  }
  std::vector<std::string> lines;
  const std::function<void(uint64_t, size_t)> add = [&](uint64_t parent, size_t depth) {
    for (auto [child, end] = children.equal_range(parent); child != end; ++child) {
      const ProcessTable::Process& process = *child->second;
      lines.push_back(
          absl::StrFormat("%7d %s%s", process.pid, std::string(2 * std::min(depth, kDeepest), ' '),
                          Printable(process.image->command_line().substr(0, kLongest))));
      add(process.id, depth + 1);
    }
  };
  add(0, 0);
  return lines;
}

std::string LiveSummary::CommandOf(uint32_t pid) const {
  constexpr size_t kLongest = 500;
  for (const ProcessTable::Process* process : processes_.Living()) {
    if (process->pid == pid) return Printable(process->image->command_line().substr(0, kLongest));
  }
  return "";
}

}  // namespace picket
