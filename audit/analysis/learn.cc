#include "audit/analysis/learn.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "audit/analysis/narrate.h"
#include "audit/analysis/replay.h"
#include "audit/analysis/user_rule_evaluator.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/egress_rules.h"
#include "policy/parse/load.h"
#include "policy/parse/yaml_writer.h"

namespace picket {

namespace {

using Parts = std::vector<std::string>;

// More of a folder's entries than this become the folder.
constexpr size_t kMostEntries = 8;

// How many components of a path name the place that it is allowed with; 0 where it stands alone.
size_t DepthOfPlace(const Parts& parts) {
  const std::string& top = parts[0] == "" ? parts[1] : parts[0];
  if (top == "~")
    return parts.size() > 2 &&
                   std::set<std::string>{".cache", ".config", ".local"}.contains(parts[1])
               ? 3
               : 2;
  if (top == "${workspace}" ||
      std::set<std::string>{"usr", "bin", "sbin", "lib", "lib64", "proc", "sys", "dev", "tmp"}
          .contains(top))
    return 2;
  return 3;
}

// The pattern that allows a path: its folder near the top, or, for a file at the top, its name.
std::string PlaceOfPath(const std::string& path, bool transient) {
  Parts parts = absl::StrSplit(path, '/');
  if (parts.size() < 2) return path;
  const size_t depth = DepthOfPlace(parts);
  if (parts.size() > depth)
    return absl::StrJoin(parts.begin(), parts.begin() + static_cast<ptrdiff_t>(depth), "/") + "/**";
  // Such a name is made up afresh each time.
  if (transient && std::ranges::all_of(parts.back().substr(0, 3),
                                       [](char c) { return absl::ascii_isalnum(c) || c == '.'; }))
    parts.back() = parts.back().substr(0, 3) + "*";
  return absl::StrJoin(parts, "/");
}

// Whether another of the patterns is a folder that holds it.
bool IsCovered(const std::string& path, const auto& patterns) {
  return std::ranges::any_of(patterns, [&path](absl::string_view other) {
    return other != path && absl::ConsumeSuffix(&other, "/**") && IsWithin(path, other);
  });
}

std::vector<std::string> Generalized(const std::map<std::string, bool>& paths) {
  std::map<std::string, std::set<std::string>> by_folder;
  for (const auto& [path, transient] : paths) {
    const std::string place = PlaceOfPath(path, transient);
    const absl::string_view entry = absl::StripSuffix(place, "/**");
    by_folder[absl::StrCat(entry.substr(0, entry.rfind('/')), entry == place ? "/*" : "/**")]
        .insert(place);
  }
  std::set<std::string> patterns;
  for (const auto& [whole, places] : by_folder) {
    // These hold too much that matters to be allowed whole.
    const bool is_broad = whole == "/**" || whole == "/*" || absl::StartsWith(whole, "~/*") ||
                          absl::StartsWith(whole, "/etc/*");
    if (places.size() > kMostEntries && !is_broad) {
      patterns.insert(whole);
    } else {
      patterns.insert(places.begin(), places.end());
    }
  }
  std::vector<std::string> needed;
  std::ranges::copy_if(
      patterns, std::back_inserter(needed),
      [&patterns](const std::string& pattern) { return !IsCovered(pattern, patterns); });
  return needed;
}

// A file may hold several pieces, each numbered from 0.
std::string KeyOfRecord(const Record& record) {
  return absl::StrCat(record.seq(), " ", record.header().mono);
}

Json LearnedRule(const std::string& id, const char* on, Json match, const char* field,
                 const std::vector<std::string>& allowed, const char* reason) {
  Json rule = {{"id", id}, {"on", on}, {"action", "deny"}, {"reason", reason}};
  if (!match.is_null()) rule["match"] = std::move(match);
  if (!allowed.empty()) rule["except"][field] = allowed;
  return rule;
}

}  // namespace

absl::Status Learner::AddTrail(const std::string& trail, TrailCheck& check) {
  ASSIGN_OR_RETURN(const Policy baseline, LoadPolicy({}));
  std::set<std::string> risky;
  RETURN_IF_ERROR(
      Replay(
          trail, baseline,
          [&](const Rejudged& judged) {
            std::vector<std::string> rules = judged.rules;
            std::erase(rules, kEgressRule);
            const RecordedEvent& recorded = judged.recorded;
            const bool is_risky = judged.verdict >= PK_ALERT && !rules.empty();
            if (!is_risky && recorded.verdict < PK_ALERT) return;
            const bool was_denied =
                recorded.verdict >= PK_DENY && judged.record.judgement().enforced.empty();
            // Hosts are learnt from a run in audit mode, where each new one breaks this rule.
            const bool is_new_host =
                !is_risky && !was_denied && recorded.rules == Parts{kEgressRule};
            if (!is_new_host) risky.insert(KeyOfRecord(judged.record));
            const bool by_run = was_denied || !is_risky;
            flagged_[trail][KeyOfRecord(judged.record)] = absl::StrCat(
                NarrateAction(judged.record), " (",
                by_run ? (was_denied ? "denied in the run by " : "alerted in the run by ") : "",
                Printable(absl::StrJoin(by_run ? recorded.rules : rules, ", ")), ")");
          },
          &check)
          .status());
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(trail));
  Anchors anchors;
  bool asks = false;
  RecordedEvent recorded;
  return reader.ForEach([&](const Record& record) {
    // Where the run asked, no rule judged a host, so it counts only once data has passed.
    const bool is_read = recorded.Read(record);
    const bool is_undecided = asks && record.Is<DnsRecord, ConnectRecord>();
    if (is_read && recorded.IsJudged() && !is_undecided && !risky.contains(KeyOfRecord(record)))
      Add(recorded, anchors);
    if (const auto* close = record.As<CloseRecord>();
        close != nullptr && asks && !close->inbound && close->host != "localhost" &&
        close->bytes_sent.value_or(0) + close->bytes_received.value_or(0) > 0)
      hosts_[std::string(close->host_or_ip())].insert(static_cast<int>(close->port.value_or(0)));
    if (record.Is<GapRecord>())
      left_out_.insert(Printable("the events that a gap hides in " + trail));
    const auto* start = record.As<StartRecord>();
    if (start == nullptr) return absl::OkStatus();
    anchors = AnchorsOf(*start);
    asks = FieldOf(FieldOf(start->policy, "sandbox"), "ask") == true;
    workspaces_.insert(anchors.workspace);
    has_gvisor_ |= start->tier == NameIn(kTierNames, TierName::kGvisor);
    for (const Json& mount : FieldOf(FieldOf(start->policy, "sandbox"), "mounts")) {
      if (!mount.contains("optional") && std::ranges::count(mounts_, mount) == 0)
        mounts_.push_back(mount);
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Learner::Omissions> Learner::FindOmissions(const std::string& draft) const {
  Omissions omissions{.left_out = left_out_};
  if (flagged_.empty()) return omissions;
  ASSIGN_OR_RETURN(const Fd file, MemoryFile("learned.yaml", draft));
  ASSIGN_OR_RETURN(const Policy policy, LoadPolicy({PathOfFd(file.get())}));
  for (const auto& [trail, flagged] : flagged_) {
    std::set<std::string> blocked;
    RETURN_IF_ERROR(Replay(trail, policy, [&blocked](const Rejudged& judged) {
                      if (judged.verdict >= PK_DENY) blocked.insert(KeyOfRecord(judged.record));
                    }).status());
    for (const auto& [key, text] : flagged)
      (blocked.contains(key) ? omissions.left_out : omissions.still_allowed).insert(text);
  }
  return omissions;
}

void Learner::Add(const RecordedEvent& recorded, const Anchors& anchors) {
  const Event& event = recorded.event;
  if (event.kind == PK_EXEC) {
    const std::string program = PatternForPath(
        event.program.interpreter.empty() ? event.program.path : event.program.invoked_as, anchors);
    // What a run builds in a temporary folder has another name next time.
    programs_.insert((event.facts & PK_WRITTEN) != 0 && absl::StartsWith(program, "/tmp/")
                         ? "/tmp/**"
                         : program);
  }
  if (event.kind == PK_DNS && IsHostName(event.host)) looked_up_.insert(event.host);
  if (event.kind == PK_CONNECT && (event.facts & PK_OUTSIDE) != 0 && event.protocol == PK_TCP &&
      !recorded.inbound && event.host != "localhost")
    hosts_[event.host.empty() ? event.address.ToString() : event.host].insert(event.port);
  if (event.kind != PK_FILE) return;
  for (const std::string& each : {event.path, event.target}) {
    if (each.size() < 2 || each[0] != '/') continue;
    const std::string path = PatternForPath(each, anchors);
    if ((event.access & PK_CREATE) != 0) created_.insert(path);
    const bool leaves = each == event.path && (event.access & (PK_DELETE | PK_RENAME)) != 0 &&
                        created_.contains(path);
    if ((event.access & PK_CHANGE) != 0) changes_[path] |= leaves;
    // A move can count as a read.
    if (((event.access & PK_READ) != 0 && (event.facts & PK_EXISTS) != 0) ||
        (!event.target.empty() && each == event.path))
      reads_.emplace(path, false);
    if (leaves && reads_.contains(path)) reads_[path] = true;
  }
}

Json Learner::Draft() const {
  Json draft = {{"version", 1}, {"name", "learned"}};
  if (!mounts_.empty()) draft["sandbox"]["mounts"] = mounts_;
  draft["egress"] = Json::array();
  for (const auto& [host, ports] : hosts_)
    draft["egress"].push_back({{Address::Parse(host) ? "cidr" : "host", host}, {"ports", ports}});
  for (const std::string& host : looked_up_) {
    if (!hosts_.contains(host)) draft["egress"].push_back({{"host", host}, {"ports", {443}}});
  }
  // gVisor sees no other changes, and would refuse a rule that names them.
  const Json changes = has_gvisor_ ? Json::array({"write", "create"}) : Json("change");
  draft["rules"] = Json::array(
      {LearnedRule("learned-programs", "exec", nullptr, "program",
                   {programs_.begin(), programs_.end()}, "No good run started this program.")});
  const auto add_files = [&](const std::string& id, Json match, std::vector<std::string> allowed,
                             const char* reason) {
    match["path"] = "/*/**";
    draft["rules"].push_back(LearnedRule(id, "file", match, "path", allowed, reason));
    // A folder such as /tmp may hold the workspace, which it should not open whole.
    if (std::ranges::none_of(workspaces_, [&allowed](const std::string& workspace) {
          return IsCovered(workspace, allowed);
        }))
      return;
    match["path"] = "${workspace}/**";
    std::erase_if(allowed, [](const std::string& pattern) { return pattern[0] != '$'; });
    draft["rules"].push_back(
        LearnedRule(id + "-in-workspace", "file", match, "path", allowed, reason));
  };
  add_files("learned-reads", {{"access", "read"}, {"exists", true}}, Generalized(reads_),
            "No good run read here.");
  add_files("learned-changes", {{"access", changes}}, Generalized(changes_),
            "No good run changed anything here.");
  return draft;
}

}  // namespace picket
