#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "agent/api/sandbox_registry.h"
#include "base/text.h"
#include "cli/command.h"
#include "policy/model.h"
#include "policy/parse/built_in.h"
#include "sandbox-launcher/undo/history.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

namespace {

// Each asks `picket completion -- WORD...` what may follow the words, and falls back on files.
constexpr std::array<std::pair<absl::string_view, absl::string_view>, 3> kCompletionScripts = {{
    {"bash", R"sh(_picket() {
  local line=${COMP_LINE:0:COMP_POINT} words word
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  COMPREPLY=()
  while IFS= read -r word; do
    # Bash takes a colon for the end of a word.
    [[ ${words[-1]} == *:* ]] && word=${word#"${words[-1]%:*}:"}
    COMPREPLY+=("$word")
  done < <("$1" completion -- "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _picket picket
)sh"},
    {"zsh", R"sh(#compdef picket
_picket() {
  local -a found=(${(f)"$($words[1] completion -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
compdef _picket picket
)sh"},
    {"fish",
     R"sh(complete -c picket -a '(picket completion -- (commandline -opc)[2..] (commandline -ct | string collect -a) 2>/dev/null)'
)sh"},
}};

std::vector<std::string> Candidates(const Caller& caller, const std::vector<std::string>& words) {
  std::vector<std::string> found;
  const auto all = [](const auto& names) {
    return std::vector<std::string>(names.begin(), names.end());
  };
  const std::string before = words.size() > 1 ? words[words.size() - 2] : "";
  const auto is = [&words](std::initializer_list<absl::string_view> commands) {
    return std::ranges::count(commands, words[0]) > 0;
  };
  if (words.size() == 1) {
    for (const Command& command : Commands()) found.emplace_back(command.name);
    return found;
  }
  if (before == "--tier") return is({"check"}) ? all(kTierNames) : all(kLaunchedTierNames);
  if (before == "--threat") return all(kSeverityNames);
  if (before == "--workspace-mode") return all(kWorkspaceModeNames);
  if (before == "--mode") return all(kModeNames);
  if (is({"completion"})) return {"bash", "fish", "zsh"};
  // Without a beginning, a file is the likelier.
  if (is({"profiles"}) ||
      ((before == "--policy" || is({"check"})) && absl::StartsWith(words.back(), "pi"))) {
    for (const BuiltInPolicy& policy : BuiltInPolicies()) found.emplace_back(policy.name);
  }
  const bool wants_id = is({"rm"}) || words.size() == 2;
  if (wants_id && is({"rm", "diff", "apply", "discard"})) found = PersistentState::Names(caller);
  if (wants_id && is({"rm", "diff", "undo"}))
    std::ranges::copy(RunHistory::Sandboxes(caller), std::back_inserter(found));
  if (is({"kill", "resume", "allow", "deny", "exec", "attach", "watch", "log", "why", "verify",
          "report"}) &&
      words.size() == 2) {
    for (const RegistryEntry& entry : ReadRegistry(caller.state)) found.push_back(entry.sandbox);
  }
  return found;
}

void Complete(const Caller& caller, const std::vector<std::string>& words) {
  if (std::count(words.begin(), words.end() - 1, "--") > 0) return;
  const auto command = std::ranges::find(Commands(), words[0], &Command::name);
  if (words.size() > 1 && command != Commands().end() && absl::StartsWith(words.back(), "-")) {
    command->run(
        {.caller = {.state = caller.state}, .arguments = {words[0]}, .options_like = words.back()});
    return;
  }
  for (const std::string& word : Candidates(caller, words)) {
    if (absl::StartsWith(word, words.back())) Print(word + "\n");
  }
}

}  // namespace

int CompletionCommand(const Invocation& invocation) {
  const std::vector<std::string>& typed = invocation.arguments;
  if (typed.size() > 2 && typed[1] == "--") {
    Complete(invocation.caller, {typed.begin() + 2, typed.end()});
    return 0;
  }
  std::string shell;
  const absl::Status parsed =
      Options("completion",
              "Print a shell's completion script, as in: source <(picket completion bash)")
          .Argument("SHELL", shell, "bash, zsh or fish")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  for (const auto& [name, script] : kCompletionScripts) {
    if (name != shell) continue;
    Print(script);
    return 0;
  }
  return Fail(Error("unknown shell ", Quoted(shell), Suggest(shell, {"bash", "zsh", "fish"})),
              kExitMisuse);
}

}  // namespace picket
