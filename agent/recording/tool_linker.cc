#include "agent/recording/tool_linker.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

namespace {

// A longer text may have been cut in its record, so only this much of it is compared.
constexpr size_t kComparedBytes = 1024;
constexpr absl::string_view kSeparators = ";&|(){}<>";

// Agents quote a command again for their shell, each in its own way, and some redirect its input.
std::string NormalizedCommand(absl::string_view command) {
  std::string text = absl::StrReplaceAll(command, {{"'", ""}, {"\"", ""}, {"\\", ""}, {"\n", ";"}});
  absl::RemoveExtraAsciiWhitespace(&text);
  absl::StrReplaceAll({{" < /dev/null", ""}}, &text);
  text.erase(text.find_last_not_of("; &") + 1);
  return text.erase(0, text.find_first_not_of("; "));
}

// Whether the script runs the command, with at most an agent's own lines round it.
bool ScriptRuns(absl::string_view script, absl::string_view command) {
  constexpr size_t kLongestWrapping = 1024;
  if (command.size() >= kComparedBytes)
    return absl::StrContains(script, command.substr(0, kComparedBytes));
  // A long script holds many short commands of its own, so there only `eval` counts.
  const bool is_long = script.size() > command.size() + kLongestWrapping;
  for (size_t at = script.find(command); at != absl::string_view::npos;
       at = script.find(command, at + 1)) {
    const absl::string_view before = absl::StripTrailingAsciiWhitespace(script.substr(0, at));
    const absl::string_view after =
        absl::StripLeadingAsciiWhitespace(script.substr(at + command.size()));
    const bool is_begun = before.empty() || absl::StrContains(kSeparators, before.back()) ||
                          absl::EndsWith(before, "exec");
    if ((absl::EndsWith(before, "eval") || (is_begun && !is_long)) &&
        (after.empty() || absl::StrContains(kSeparators, after[0]) ||
         absl::StartsWith(after, "2>")))
      return true;
  }
  return false;
}

// The ways in which a person could have typed the exec: with its program's folder or without, and
// without the interpreter that the kernel puts before a script.
std::vector<std::string> TypedForms(const TextList& args) {
  std::vector<std::string> forms;
  for (size_t first = 0; first < std::min<size_t>(2, args.size()); ++first) {
    if (first > 0 && !absl::StrContains(args[first], '/')) break;
    const std::string line = absl::StrJoin(args.begin() + first, args.end(), " ");
    forms.push_back(NormalizedCommand(line));
    forms.push_back(NormalizedCommand(line.substr(args[first].rfind('/') + 1)));
  }
  return forms;
}

}  // namespace

void ToolLinker::OnCall(const ToolRecord& call) {
  constexpr size_t kMostOpen = 64;
  constexpr size_t kMostTexts = 256;
  if (call.hosted || call.mcp) return;
  OpenCall open{call.id};
  for (const char* key :
       {"command", "cmd", "commands", "command_line", "script", "code", "argv", "chars"}) {
    std::vector<std::string> texts = TextsOfInput(FieldOf(call.input, key));
    if (texts.size() > 1 && absl::string_view(key) != "commands")
      texts = {absl::StrJoin(texts, " ")};
    for (const std::string& text : texts) open.commands.push_back(NormalizedCommand(text));
  }
  if (call.input.is_string())
    open.commands.push_back(NormalizedCommand(call.input.get<std::string>()));
  std::erase(open.commands, "");
  for (const std::string& command : open.commands) {
    for (const absl::string_view part :
         absl::StrSplit(command, absl::ByAnyChar(kSeparators), absl::SkipWhitespace()))
      open.parts.emplace_back(absl::StripAsciiWhitespace(part));
  }
  if (open.commands.empty() || call.input.is_string()) open.texts = TextsOfInput(call.input);
  std::erase_if(open.texts, [](const std::string& text) { return text.size() < 3; });
  for (std::vector<std::string>* texts : {&open.commands, &open.parts, &open.texts}) {
    texts->resize(std::min(texts->size(), kMostTexts));
    for (std::string& text : *texts) text = text.substr(0, kComparedBytes);
  }
  if (open_.size() == kMostOpen) open_.pop_front();
  open_.push_back(std::move(open));
}

void ToolLinker::OnResult(const ToolResultRecord& result, absl::Duration mono) {
  // The events of gVisor and of a guest can come after the result, and so can a background command.
  constexpr absl::Duration kGrace = absl::Seconds(2);
  for (OpenCall& call : open_) {
    if (result.mcp || call.id != result.id) continue;
    call.closes_at = std::min(call.closes_at, mono + kGrace);
    call.parts.clear();
    call.texts.clear();
  }
}

void ToolLinker::OnFork(uint64_t parent, uint64_t child) {
  // Only lost exits can reach the bound.
  constexpr size_t kMostLinked = 1 << 16;
  const auto found = linked_.find(parent);
  if (found == linked_.end()) return;
  std::string call = found->second;
  if (linked_.size() > kMostLinked) linked_.erase(linked_.begin());
  linked_[child] = std::move(call);
}

ToolLinker::Link ToolLinker::FindByCommand(const TextList& args) {
  std::vector<std::string> scripts;
  for (size_t i = 2; i < args.size(); ++i) {
    if (MatchesAny(std::string(args[i - 1]), {"-*c", "-l", "-e", "--"}) &&
        std::any_of(args.begin() + 1, args.begin() + i, [](absl::string_view arg) {
          return MatchesAny(std::string(arg), {"-*c", "-e"});
        }))
      scripts.push_back(NormalizedCommand(args[i]));
  }
  const std::vector<std::string> forms = TypedForms(args);
  std::vector<std::pair<OpenCall*, std::string>> fits;
  for (OpenCall& call : open_) {
    for (const std::string& command : call.commands) {
      if (std::ranges::any_of(
              forms,
              [&](const std::string& form) { return form.substr(0, kComparedBytes) == command; }) ||
          std::ranges::any_of(
              scripts, [&](const std::string& script) { return ScriptRuns(script, command); }))
        fits.emplace_back(&call, command);
    }
  }
  if (fits.empty()) return {};
  // A command that is only a part of another one that fits does not count.
  const auto [best, command] =
      *std::ranges::max_element(fits, {}, [](const auto& fit) { return fit.second.size(); });
  for (const auto& [call, other] : fits) {
    if (call->id != best->id && (other == command || !absl::StrContains(command, other)))
      return {"", ToolLink::kAmbiguous};
  }
  best->commands.erase(std::ranges::find(best->commands, command));
  if (best->commands.empty()) best->parts.clear();
  return {best->id, ToolLink::kCommand};
}

ToolLinker::Link ToolLinker::FindByPiece(const TextList& args) const {
  const std::vector<std::string> forms = TypedForms(args);
  Link link;
  for (const OpenCall& call : open_) {
    const bool is_part = std::ranges::find_first_of(call.parts, forms) != call.parts.end();
    const bool is_argument =
        args.size() > 1 &&
        std::any_of(args.begin() + 1, args.end(), [&call](absl::string_view arg) {
          return std::ranges::count(call.texts, arg.substr(0, kComparedBytes)) > 0;
        });
    if (!is_part && !is_argument) continue;
    if (!link.how.empty() && link.call != call.id) return {"", ToolLink::kAmbiguous};
    link = {call.id, is_part ? ToolLink::kPart : ToolLink::kArgument};
  }
  return link;
}

ToolLinker::Link ToolLinker::OnExec(uint64_t process, const TextList& args, absl::Duration mono) {
  if (const auto known = linked_.find(process); known != linked_.end())
    return {known->second, known->second.empty() ? ToolLink::kAmbiguous : ToolLink::kAncestor};
  std::erase_if(open_, [mono](const OpenCall& call) { return call.closes_at < mono; });
  if (open_.empty()) return {};
  Link link = FindByCommand(args);
  if (link.how.empty()) link = FindByPiece(args);
  if (!link.how.empty() && process != 0) linked_[process] = link.call;
  return link;
}

}  // namespace picket
