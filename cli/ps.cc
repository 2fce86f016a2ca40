#include <absl/strings/str_join.h>

#include "absl/time/clock.h"
#include "agent/api/listing.h"
#include "base/text.h"
#include "cli/command.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

namespace {

// To the newest run of each name. What has no trail gets a row of its own.
void AddKept(const Caller& caller, Json& sandboxes) {
  for (const std::string& name : PersistentState::Names(caller)) {
    const absl::StatusOr<PersistentState> kept = PersistentState::Find(caller, name);
    const auto row = std::find_if(sandboxes.rbegin(), sandboxes.rend(),
                                  [&name](const Json& each) { return each["sandbox"] == name; });
    Json& shown = row != sandboxes.rend()
                      ? *row
                      : sandboxes.emplace_back(Json{{"sandbox", name}, {"state", "kept"}});
    shown["kept"] = kept.ok() ? kept->Parts() : std::vector<std::string>{"damaged"};
  }
}

std::vector<std::string> Row(const Json& sandbox) {
  constexpr size_t kLongestCommand = 60;
  std::string state = TextOf(sandbox, "state");
  if (state == "ended") {
    state = absl::StrCat(
        TextOf(sandbox, "rule", TextOf(sandbox, "limit", TextOf(sandbox, "reason"))),
        sandbox.contains("status") ? absl::StrCat(" (", NumberOf(sandbox, "status"), ")") : "");
  }
  absl::Time started;
  absl::ParseTime(absl::RFC3339_full, TextOf(sandbox, "started"), &started, nullptr);
  std::string command = CommandLine(TextsOf(sandbox, "command"));
  if (const Json& pod = FieldOf(sandbox, "pod"); !TextOf(pod, "name").empty())
    command =
        Printable(absl::StrCat(TextOf(pod, "namespace"), "/", TextOf(pod, "name"), ": ")) + command;
  if (command.size() > kLongestCommand)
    command = Printable(command.substr(0, kLongestCommand)) + "...";
  return {TextOf(sandbox, "sandbox"), state, TextOf(sandbox, "tier"),
          sandbox.contains("started")
              ? absl::FormatTime("%Y-%m-%d %H:%M:%S", started, absl::LocalTimeZone())
              : "",
          command};
}

}  // namespace

int PsCommand(const Invocation& invocation) {
  bool all = false;
  bool json = false;
  std::string since_text;
  const absl::Status parsed =
      Options("ps", "List the sandboxes whose trails you may read.")
          .Flag("-a,--all", all, "Those that have ended too, and what is kept")
          .Value("--since", since_text, "TIME", "All that started since a time, or a duration ago")
          .Flag("--json", json, "One JSON object a line")
          .Parse(invocation);
  const absl::StatusOr<absl::Time> since = !parsed.ok() ? absl::StatusOr<absl::Time>(parsed)
                                           : since_text.empty()
                                               ? absl::UnixEpoch()
                                               : ParseMoment("--since", since_text);
  if (!since.ok()) return Fail(since.status(), kExitMisuse);
  std::vector<std::vector<std::string>> rows = {{"ID", "STATE", "TIER", "STARTED", "COMMAND"}};
  if (all) rows[0].insert(rows[0].end() - 1, "KEPT");
  Json sandboxes = ListSandboxes(invocation.caller.state, all || !since_text.empty(), *since);
  if (all && since_text.empty()) AddKept(invocation.caller, sandboxes);
  for (const Json& sandbox : sandboxes) {
    if (json) Print(ToLine(sandbox) + "\n");
    rows.push_back(Row(sandbox));
    if (all)
      rows.back().insert(rows.back().end() - 1, absl::StrJoin(TextsOf(sandbox, "kept"), ","));
  }
  if (json) return 0;
  Print(Table(rows));
  for (const Json& sandbox : sandboxes) {
    if (sandbox["state"] == "frozen" && sandbox.contains("error"))
      Print(Printable(absl::StrCat(TextOf(sandbox, "sandbox"),
                                   " is frozen: ", TextOf(sandbox, "error"))) +
            "\n");
  }
  return 0;
}

}  // namespace picket
