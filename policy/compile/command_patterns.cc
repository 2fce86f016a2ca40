#include "policy/compile/command_patterns.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"

namespace picket {

namespace {

struct Grammar {
  const char* command;  // `|` parts a word's alternatives
  int subcommands;      // how many of the next words name one
  const char* valued;   // the options that take a value, beside those of the shorter command
};

// Trails replay by these, so correct an entry only where its program disagrees.
constexpr std::array kGrammars = std::to_array<Grammar>({
    {"git", 1, "-C -c --git-dir --work-tree --namespace --config-env"},
    {"git commit|merge|tag|notes|revert|cherry-pick", 0,
     "-m -F --message --file --author --date --trailer --fixup --squash"},
    {"git stash", 1, "-m --message"},
    {"git reflog|remote|worktree|submodule", 1, ""},
    {"git push", 0, "-o --push-option --repo --receive-pack --exec"},
    {"git clean", 0, "-e --exclude"},
    {"git grep|log|show|diff", 0, "-e -S -G --grep --author"},
    {"git checkout|switch|clone", 0, "-b -B --branch"},
    {"gh", 2, "-R --repo --hostname --title --body"},
    {"kubectl|oc", 1,
     "-n --namespace --context --cluster --user --kubeconfig -s --server --as --as-group --token "
     "--request-timeout -v -l --selector -o --output"},
    {"kubectl|oc config|auth|rollout", 1, ""},
    {"kubectl|oc apply|create|delete|replace", 0, "-f --filename -k"},
    {"helm", 1, "-n --namespace --kube-context --kubeconfig -f --values --set"},
    {"docker|podman|nerdctl", 1, "-H --host --context --config --log-level"},
    {"docker|podman|nerdctl run|create|exec", 0,
     "-v --volume --mount -e --env -p --publish -w --workdir -u --user --name --network --pid "
     "--entrypoint"},
    {"docker|podman|nerdctl container|image|volume|system|network|compose", 1, ""},
    {"aws", 2, "--profile --region --output --endpoint-url --query"},
    {"gcloud", 1, "--project --account --configuration --format --filter --zone --region"},
    {"az", 1, "--subscription -o --output --query -n --name -g --resource-group"},
    {"terraform|tofu", 1, "-chdir -var -var-file -target -out"},
    {"pulumi", 1, "-C --cwd -s --stack"},
    {"npm|pnpm|yarn", 1, "-C --prefix --cwd --dir --registry --workspace --filter"},
    {"pip|pip3", 1, "-r --requirement -i --index-url --extra-index-url"},
    {"cargo|go", 1, "-C --config"},
    {"apt|apt-get", 1, "-o -t"},
    {"systemctl", 1, "-H -M -t"},
    {"curl", 0,
     "-A -b -c -d -e -F -H -K -m -o -T -u -w -x -X --data --data-binary --data-raw --form --header "
     "--output --request --upload-file --user"},
    {"wget", 0, "-O -o -P -U --header"},
    {"grep|egrep|fgrep|rg", 0, "-A -B -C -e -f -m --regexp"},
    {"nc|ncat|netcat", 0, "-p -s -w -x -X"},
    {"ssh", 0, "-F -J -L -R -D -i -l -o -p"},
    {"psql", 0, "-c -d -f -h -p -U --command"},
    {"make", 0, "-C -f"},
});

using Tokens = std::vector<GlobToken>;

Segment LiteralSegment(absl::string_view text) {
  Segment segment;
  for (const char byte : text) segment.tokens.push_back({.byte = byte});
  return segment;
}

bool IsByte(const GlobToken& token, absl::string_view bytes) {
  return token.type == GlobToken::Type::kByte && absl::StrContains(bytes, token.byte);
}

// A short option loses its dash, and a value comes in each way that it can be attached.
absl::Status AddOptionForms(const Tokens& tokens, std::vector<Pattern>& patterns) {
  const auto name_end =
      std::ranges::find_if(tokens, [](const GlobToken& token) { return IsByte(token, " ="); });
  if (name_end - tokens.begin() < 2 || !IsByte(tokens[0], "-"))
    return Error("an option begins with a dash, as in -f, --force or --dry-run=client");
  const bool is_short = name_end - tokens.begin() == 2 && !IsByte(tokens[1], "-") &&
                        tokens[1].type != GlobToken::Type::kStar;
  for (const absl::string_view joint : {"", "=", " "}) {
    if (name_end == tokens.end() ? !joint.empty() : joint.empty() && !is_short) continue;
    Tokens form(tokens.begin() + (is_short ? 1 : 0), name_end);
    if (!joint.empty()) form.push_back({.byte = joint[0]});
    if (name_end != tokens.end()) form.insert(form.end(), name_end + 1, tokens.end());
    patterns.push_back({static_cast<pk_anchor>(PK_TREE_OPTIONS), {{.tokens = std::move(form)}}});
  }
  return absl::OkStatus();
}

Pattern SubcommandPattern(const Tokens& tokens) {
  Pattern pattern{static_cast<pk_anchor>(PK_TREE_SUBCOMMANDS), {Segment()}};
  for (const GlobToken& token : tokens) {
    if (IsByte(token, " ")) {
      pattern.segments.emplace_back();
    } else {
      pattern.segments.back().tokens.push_back(token);
    }
  }
  std::erase_if(pattern.segments, [](const Segment& word) { return word.tokens.empty(); });
  return pattern;
}

// Adds the node of a command, and those of the subcommands that it does not list.
void AddGrammar(Pattern command, int subcommands, const std::string& valued,
                std::vector<Pattern>& patterns) {
  patterns.push_back(command);
  for (const absl::string_view option : absl::StrSplit(valued, ' ', absl::SkipEmpty())) {
    std::vector<Segment>& segments = patterns.emplace_back(command).segments;
    segments.push_back({.tokens = {{.type = GlobToken::Type::kStar}}});
    segments.push_back(LiteralSegment(option.size() == 2 ? option.substr(1) : option));
  }
  command.segments.push_back({.deep = true});
  if (subcommands > 0) AddGrammar(std::move(command), subcommands - 1, valued, patterns);
}

}  // namespace

absl::StatusOr<std::vector<Pattern>> ParseCommandPattern(Field field, const std::string& text) {
  if (field == Field::kSubcommand && text.starts_with("-"))
    return Error("a subcommand begins with no dash; put ", Quoted(text), " under options");
  ASSIGN_OR_RETURN(const std::vector<Pattern> alternatives, ParseTextPattern(text));
  std::vector<Pattern> patterns;
  for (const Pattern& alternative : alternatives) {
    const Tokens& tokens = alternative.segments.at(0).tokens;
    if (field == Field::kOptions) RETURN_IF_ERROR(AddOptionForms(tokens, patterns));
    if (field == Field::kSubcommand) patterns.push_back(SubcommandPattern(tokens));
    if (field == Field::kOperands)
      patterns.push_back({static_cast<pk_anchor>(PK_TREE_OPERANDS), alternative.segments});
  }
  return patterns;
}

std::vector<Pattern> GrammarPatterns() {
  std::vector<Pattern> patterns;
  absl::string_view inherited;
  for (const Grammar& grammar : kGrammars) {
    const std::pair<absl::string_view, absl::string_view> words =
        absl::StrSplit(grammar.command, ' ');
    if (words.second.empty()) inherited = grammar.valued;
    for (const absl::string_view program : absl::StrSplit(words.first, '|')) {
      for (const absl::string_view subcommand : absl::StrSplit(std::string(words.second), '|')) {
        Pattern command{static_cast<pk_anchor>(PK_TREE_GRAMMARS), {LiteralSegment(program)}};
        if (!subcommand.empty()) command.segments.push_back(LiteralSegment(subcommand));
        AddGrammar(std::move(command), grammar.subcommands,
                   absl::StrCat(inherited, " ", grammar.valued), patterns);
      }
    }
  }
  return patterns;
}

}  // namespace picket
