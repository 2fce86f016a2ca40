#include "audit/analysis/call_tracker.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "audit/analysis/narrate.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/evaluate/evaluator.h"
#include "policy/parse/restore.h"

namespace picket {

namespace {

// A tool may name a file from the workspace, make its folders, or write a temporary file beside it.
bool TextNamesPath(const std::string& text, absl::string_view path, absl::string_view workspace) {
  if (path.empty() || text.empty()) return false;
  const bool is_inside = absl::StartsWith(path, absl::StrCat(workspace, "/"));
  const absl::string_view relative = is_inside ? path.substr(workspace.size() + 1) : path;
  for (const absl::string_view name : {path, relative}) {
    if (absl::StartsWith(name, text + ".tmp")) return true;
    for (size_t at = text.find(name.data(), 0, name.size()); at != std::string::npos;
         at = text.find(name.data(), at + 1, name.size())) {
      const size_t end = at + name.size();
      if ((at == 0 || absl::StrContains(" \n\"'`/", text[at - 1])) &&
          (end == text.size() || absl::StrContains(" \n\"'`/\\", text[end])))
        return true;
    }
  }
  return false;
}

// What the known agents run for themselves: their shells' snapshots and wrappers, Picket's hook,
// and the programs by which they list a project.
bool IsHousekeeping(const ExecRecord& exec, absl::string_view program) {
  if (MatchesAny(std::string(program), {"*/git", "*/rg", "*/.picket-init"})) return true;
  return std::ranges::any_of(exec.args, [](absl::string_view arg) {
    return MatchesAny(std::string(arg),
                      {"rg", "/.picket-init denials *", "*__cc_lib_*", "*/shell[-_]snapshots/*",
                       "__codex_snapshot*", "__CODEX_SNAPSHOT*"});
  });
}

}  // namespace

void CallTracker::Begin(const StartRecord& start) {
  anchors_ = {start.workspace, start.home};
  has_calls_ = FieldOf(start.policy, "trail").contains("model");
  has_asked_model_ |= start.previous.has_value();
  if (has_calls_) hosts_ = WatchedHosts(RestorePolicy(start.policy).value_or(Policy()));
}

int CallTracker::AddCall(const ToolRecord& call, bool has_happened) {
  constexpr size_t kMostOpen = 64;
  const int position = static_cast<int>(calls_.size());
  calls_.push_back({Printable(call.id), NarrateCall(call), call.turn});
  by_id_[absl::StrCat(call.mcp ? "mcp " : "", call.id)] = position;
  if (!has_happened || call.hosted || call.mcp) return position;
  if (open_.size() == kMostOpen) open_.pop_front();
  open_.push_back({position, TextsOfInput(call.input), call.input_cut.has_value()});
  return position;
}

int CallTracker::Find(absl::string_view id) {
  const auto [known, is_new] = by_id_.try_emplace(id, calls_.size());
  if (is_new) calls_.push_back({Printable(id)});
  return known->second;
}

int CallTracker::CallOfProcess(const Record& record) {
  const ProcessFields& process = record.process();
  const auto call_of = [this](absl::string_view id) {
    const auto found = by_process_.find(id);
    return found == by_process_.end() ? -1 : found->second;
  };
  int call = call_of(record.Is<ForkRecord>() ? process.parent_id : process.id);
  // An ID can be used again, so a process keeps the call that it had.
  if (const auto* exec = record.As<ExecRecord>();
      exec != nullptr && (call == -1 || call == kHousekeeping)) {
    if (exec->tool_link.has_value()) {
      call = exec->tool_call.has_value() ? Find(exec->tool_call) : kAmbiguous;
    } else if (IsHousekeeping(*exec, process.program)) {
      call = kHousekeeping;
    }
  }
  // An entry outlives its process, since a gateway's records lag.
  if (call != -1 && record.Is<ForkRecord, ExecRecord>()) by_process_[process.id] = call;
  return call;
}

int CallTracker::CallThatNames(const Record& record) const {
  const auto* file = record.As<FileRecord>();
  const NetworkFields* network = record.network();
  int found = -1;
  bool may_be_in_cut_text = false;
  for (const OpenCall& open : open_) {
    may_be_in_cut_text |= open.is_cut;
    const auto names_it = [&](const std::string& text) {
      if (file != nullptr)
        return TextNamesPath(text, file->path, anchors_.workspace) ||
               TextNamesPath(text, file->target, anchors_.workspace);
      return network != nullptr && !network->host_or_ip().empty() &&
             absl::StrContains(text, network->host_or_ip());
    };
    if (std::ranges::any_of(open.texts, names_it)) found = found == -1 ? open.call : kAmbiguous;
  }
  return found == -1 && may_be_in_cut_text ? kAmbiguous : found;
}

bool CallTracker::IsWatched(const NetworkFields& network) const {
  return RoleOf(hosts_, std::string(network.host), network.port.value_or(0)) != HostRole::kOther;
}

// Every program writes to scratch folders, and an agent keeps its own notes in the home.
bool CallTracker::IsTelling(absl::string_view path, bool by_agent) const {
  const std::string text(path);
  if (text.empty()) return false;
  if (IsWithin(text, anchors_.workspace)) return true;
  if (IsWithin(text, anchors_.home)) return has_asked_model_ && !by_agent;
  return !MatchesAny(text, {"/tmp", "/tmp/*", "/var/tmp/*", "/dev/*", "/proc/*"});
}

bool CallTracker::IsEffect(const Record& record, bool is_housekeeping) const {
  const Judgement& judgement = record.judgement();
  if (judgement.by_runtime() || record.process().id.empty()) return false;
  if (judgement.is_violation())
    return !record.Is<ToolRecord>() &&
           (record.network() == nullptr || !IsWatched(*record.network()));
  // What runs before the first turn is the agent's own start.
  if (record.Is<ExecRecord>()) return has_asked_model_ && !is_housekeeping;
  if (const auto* file = record.As<FileRecord>()) {
    const bool by_agent =
        agents_.contains(record.process().id) ||
        (is_housekeeping && MatchesAny(std::string(file->path), {"*/shell[-_]snapshots/*"}));
    return !file->only_reads() && judgement.happened() &&
           (IsTelling(file->path, by_agent) || IsTelling(file->target, by_agent));
  }
  const NetworkFields* network = record.network();
  return record.Is<ConnectRecord, HttpRecord>() && network->outside && !network->probe &&
         !network->inbound && !IsWatched(*network);
}

CallTracker::Attribution CallTracker::Add(const Record& record) {
  // Records of gVisor and of a guest can come this much after the result.
  constexpr int64_t kGraceNs = 2'000'000'000;
  if (const auto* start = record.As<StartRecord>()) Begin(*start);
  if (const auto* call = record.As<ToolRecord>()) {
    has_asked_model_ = true;
    return {AddCall(*call, record.judgement().happened())};
  }
  if (const auto* result = record.As<ToolResultRecord>()) {
    const int call = Find(absl::StrCat(result->mcp ? "mcp " : "", result->id));
    calls_[call].returned_ns = record.header().mono;
    std::erase_if(open_, [call](const OpenCall& open) { return open.call == call; });
    return {call};
  }
  if (calls_.empty() && !has_calls_) return {};
  if (const auto* connect = record.As<ConnectRecord>();
      record.Is<ModelRecord>() || (connect != nullptr && IsWatched(*connect))) {
    has_asked_model_ |= connect == nullptr;
    agents_.emplace(record.process().id);
  }
  int call = CallOfProcess(record);
  if (call == -1 && record.Is<FileRecord, ConnectRecord, HttpRecord, DnsRecord>() &&
      agents_.contains(record.process().id))
    call = CallThatNames(record);
  const bool is_late =
      call >= 0 && calls_[call].returned_ns.value_or(INT64_MAX) < record.header().mono - kGraceNs;
  return {std::max(call, -1), has_calls_ && (call == -1 || call == kHousekeeping || is_late) &&
                                  IsEffect(record, call == kHousekeeping)};
}

std::string CallTracker::Describe(int call) const {
  if (call < 0) return "";
  const Call& known = calls_.at(call);
  return known.summary.empty() ? known.id : absl::StrCat(known.summary, " (", known.id, ")");
}

}  // namespace picket
