#include "policy/evaluate/examples.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <bit>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/compile.h"
#include "policy/compile/pattern.h"
#include "policy/evaluate/evaluator.h"
#include "policy/evaluate/user_rules.h"
#include "policy/parse/quantity.h"
#include "policy/parse/rule.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

// Splits at spaces, with quotes and backslashes as in a shell, and expands nothing.
absl::StatusOr<std::vector<std::string>> SplitWords(absl::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if (quote == 0 && absl::ascii_isspace(line[i])) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (line[i] == quote || (quote == 0 && (line[i] == '"' || line[i] == '\''))) {
      quote = quote == 0 ? line[i] : '\0';
    } else {
      if (line[i] == '\\' && quote != '\'' && i + 1 < line.size()) ++i;
      words.back() += line[i];
    }
  }
  if (quote != 0 || words.empty()) return Error(Quoted(line), " is not a whole command line");
  return words;
}

constexpr Names<6> kCircumstanceKeys = {"parent_command_line", "cwd",   "user",
                                        "direction",           "image", "age"};
constexpr Names<9> kDetailKeys = {"uid",      "capabilities",   "terminal",       "privileged",
                                  "sha256",   "requested_path", "symlink_target", "mode",
                                  "truncates"};

class ExampleReader {
 public:
  ExampleReader(const Rule& rule, const Anchors& anchors) : rule_(rule), anchors_(anchors) {
    event.kind = rule.kind;
    event.facts = PK_EXISTS | PK_OUTSIDE;
    traits.uid = 1000;
    event.port = rule.kind == PK_HTTP ? 443 : 0;
    event.access = rule.kind == PK_FILE ? 1U << std::countr_zero(AccessesOf(rule) | PK_CHMOD) : 0;
    event.protocol = PK_TCP;
  }

  absl::Status Read(const Yaml& node) {
    RETURN_IF_ERROR(node.is_text() ? ReadShort({node.text, node.where}) : ReadMap(node));
    const bool inside =
        event.protocol == PK_UNIX || event.host == "localhost" || event.address.is_loopback();
    if (inside && node.Find("outside") == nullptr) event.facts &= ~PK_OUTSIDE;
    return absl::OkStatus();
  }

  Event event;
  std::vector<std::string> marks;
  std::map<std::string, std::string> texts;  // that only `when` can match
  ProcessTraits traits;

 private:
  absl::Status ReadMap(const Yaml& node) {
    std::vector<absl::string_view> keys = FieldNamesOf(rule_.kind);
    if (rule_.kind == PK_FILE) keys.emplace_back("target");
    if (rule_.kind == PK_CONNECT || rule_.kind == PK_LISTEN) keys.emplace_back("ip");
    // They are read from the command.
    for (const char* key : {"subcommand", "options", "operands"}) std::erase(keys, key);
    if (rule_.when) keys.insert(keys.end(), kCircumstanceKeys.begin(), kCircumstanceKeys.end());
    if (rule_.when) keys.insert(keys.end(), kDetailKeys.begin(), kDetailKeys.end());
    RETURN_IF_ERROR(node.ExpectKeys("an example", keys));
    // In the order of `keys`, so that a syscall's name comes before its flags, and the parent
    // ends up as the last ancestor.
    for (const absl::string_view key : keys) {
      const Yaml* given = node.Find(key);
      if (given == nullptr) continue;
      if (key == "access") event.access = 0;
      for (const Yaml* item : given->AsList()) {
        ASSIGN_OR_RETURN(std::string text, item->Text(key));
        RETURN_IF_ERROR(ReadField(key, {std::move(text), item->where}));
      }
    }
    return absl::OkStatus();
  }

  // "POST https://example.com/path", with or without the scheme.
  absl::Status ReadRequest(const Value& value) {
    const std::vector<absl::string_view> words = absl::StrSplit(value.text, ' ', absl::SkipEmpty());
    if (words.size() != 2) return value.where.Error("write a request like: GET example.com/path");
    absl::string_view url = words[1];
    if (absl::ConsumePrefix(&url, "http://")) event.port = 80;
    absl::ConsumePrefix(&url, "https://");
    url = url.substr(0, url.find('?'));
    const size_t slash = std::min(url.find('/'), url.size());
    event.target = absl::AsciiStrToUpper(words[0]);
    event.path = AbsolutePath(url.substr(slash), "/");
    return ReadDestination({std::string(url.substr(0, slash)), value.where});
  }

  absl::Status ReadDestination(const Value& value) {
    const auto [host, port] = SplitHostAndPort(value.text);
    if (!port.empty()) RETURN_IF_ERROR(ReadField("port", {port, value.where}));
    return ReadField(Address::Parse(host) ? "ip" : "host", {host, value.where});
  }

  absl::Status ReadShort(const Value& value) {
    if (rule_.kind == PK_HTTP) return ReadRequest(value);
    if (rule_.kind == PK_EXEC) return ReadField("command", value);
    if (rule_.kind == PK_SYSCALL) return ReadField("name", value);
    if (rule_.kind == PK_TOOL) {
      // "NAME", or "NAME the text of its input".
      const std::pair<std::string, std::string> call =
          absl::StrSplit(value.text, absl::MaxSplits(' ', 1));
      event.path = call.first;
      if (!call.second.empty()) event.args = {call.second};
      return absl::OkStatus();
    }
    if (rule_.kind == PK_FILE || absl::StrContains(value.text, '/'))
      return ReadField("path", value);
    return ReadDestination(value);
  }

  std::string PathOf(absl::string_view text) const {
    if (absl::StartsWith(text, "@")) return std::string(text);
    const pk_anchor anchor = ConsumeAnchor(text);
    if (anchor == PK_AT_ROOT) return AbsolutePath(text, anchors_.workspace);
    return AbsolutePath(absl::StripPrefix(text, "/"),
                        anchor == PK_AT_HOME ? anchors_.home : anchors_.workspace);
  }

  Program ProgramOf(const std::string& name) const {
    const std::string path =
        absl::StrContains(name, '/') ? PathOf(name) : absl::StrCat("/usr/bin/", name);
    return {RealPath(path).value_or(path), path, ""};
  }

  absl::Status ReadField(absl::string_view key, const Value& value) {
    const std::string& text = value.text;
    if (std::ranges::count(kCircumstanceKeys, key) > 0) {
      texts[std::string(key)] = text;
      if (key == "age") {
        ASSIGN_OR_RETURN(event.mono, value.where.Place(ParseDuration(text)));
      }
    } else if (std::ranges::count(kDetailKeys, key) > 0) {
      return ReadDetail(
          static_cast<TextField>(std::ranges::find(kTextFieldNames, key) - kTextFieldNames.begin()),
          value);
    } else if (key == "ref") {
      event.args.push_back(text.starts_with("refs/") ? text : "refs/heads/" + text);
    } else if (key == "program") {
      event.program = ProgramOf(text);
      if (rule_.kind != PK_TOOL && rule_.kind != PK_HTTP) event.args = {text};
    } else if (key == "parent") {
      event.ancestors.push_back(ProgramOf(text));
    } else if (key == "ancestor") {
      if (event.ancestors.empty()) event.ancestors.emplace_back();
      event.ancestors.insert(event.ancestors.begin(), ProgramOf(text));
    } else if (key == "marked") {
      marks.push_back(text);
    } else if (key == "args") {
      if (event.args.empty()) event.args.emplace_back();
      event.args.push_back(text);
    } else if (key == "command") {
      ASSIGN_OR_RETURN(event.args, value.where.Place(SplitWords(text)));
      if (event.program.path.empty()) event.program = ProgramOf(event.args[0]);
    } else if (key == "stdin") {
      if (text == "pipe") event.facts |= PK_STDIN_PIPE;
      if (text == "socket") event.facts |= PK_STDIN_SOCKET;
    } else if (key == "written" || key == "exists" || key == "failed" || key == "outside") {
      ASSIGN_OR_RETURN(const bool holds, AsYaml(value).Flag(key));
      const std::map<absl::string_view, uint8_t> facts = {{"written", PK_WRITTEN},
                                                          {"exists", PK_EXISTS},
                                                          {"failed", PK_FAILED},
                                                          {"outside", PK_OUTSIDE}};
      const uint8_t fact = facts.at(key);
      event.facts = holds ? event.facts | fact : event.facts & ~fact;
    } else if (key == "origin") {
      ASSIGN_OR_RETURN(const pk_origin origin, OriginNamed(value));
      event.facts |= origin;
    } else if (key == "path") {
      event.path = PathOf(text);
      if (rule_.kind == PK_CONNECT || rule_.kind == PK_LISTEN) event.protocol = PK_UNIX;
    } else if (key == "method") {
      event.target = absl::AsciiStrToUpper(text);
    } else if (key == "target") {
      event.target = PathOf(text);
    } else if (key == "access") {
      ASSIGN_OR_RETURN(const uint32_t bits, AccessBits({value}));
      event.access |= bits;
    } else if (rule_.kind == PK_TOOL && key != "host") {
      return ReadToolField(key, value);
    } else {
      return rule_.kind == PK_SYSCALL ? ReadSyscallField(key, value) : ReadConnectField(key, value);
    }
    return absl::OkStatus();
  }

  absl::Status ReadDetail(TextField field, const Value& value) {
    ASSIGN_OR_RETURN(const std::string text, CanonicalValue(field, value));
    if (field == TextField::kUid) {
      ASSIGN_OR_RETURN(traits.uid, value.where.Place(ParseCount(text, 0, UINT32_MAX)));
    }
    if (field == TextField::kCapabilities)
      traits.capabilities |=
          1ULL << (std::ranges::find(kCapabilityNames, text) - kCapabilityNames.begin());
    if (field == TextField::kTerminal) traits.has_terminal = text == "true";
    if (field == TextField::kPrivileged) traits.is_privileged = text == "true";
    if (field == TextField::kSha256) traits.sha256 = text;
    if (field == TextField::kRequestedPath) event.requested = text;
    if (field == TextField::kSymlinkTarget) event.symlink_target = text;
    if (field == TextField::kMode) event.mode = text;
    if (field == TextField::kTruncates) event.truncates = text == "true";
    return absl::OkStatus();
  }

  absl::Status ReadConnectField(absl::string_view key, const Value& value) {
    if (key == "host") {
      event.host = CanonicalHost(value.text);
    } else if (key == "port") {
      ASSIGN_OR_RETURN(const PortRange ports, value.where.Place(PortRange::Parse(value.text)));
      event.port = ports.first;
    } else if (key == "protocol") {
      ASSIGN_OR_RETURN(event.protocol, ProtocolBits({value}));
    } else {
      ASSIGN_OR_RETURN(const Cidr cidr, value.where.Place(Cidr::Parse(value.text)));
      event.address = cidr.address;
    }
    return absl::OkStatus();
  }

  absl::Status ReadToolField(absl::string_view key, const Value& value) {
    if (key == "name") event.path = value.text;
    if (key == "input") event.args.push_back(value.text);
    if (key == "repeats") {
      ASSIGN_OR_RETURN(event.port, value.where.Place(ParseCount(value.text, 0, UINT16_MAX)));
    } else if (key == "mcp") {
      ASSIGN_OR_RETURN(const bool is_mcp, AsYaml(value).Flag(key));
      event.facts |= is_mcp ? kMcpFact : 0;
    }
    return absl::OkStatus();
  }

  absl::Status ReadSyscallField(absl::string_view key, const Value& value) {
    if (key == "name") {
      ASSIGN_OR_RETURN(const std::set<int> numbers, SyscallsNamed({value}));
      event.syscall = *numbers.begin();
    } else {
      ASSIGN_OR_RETURN(const std::vector<pk_argument> tests, FlagTests({value}, {event.syscall}));
      event.arguments[tests[0].index] |= tests[0].value;
    }
    return absl::OkStatus();
  }

  const Rule& rule_;
  const Anchors& anchors_;
};

}  // namespace

absl::StatusOr<ExampleResults> RunExamples(const Policy& policy, const Anchors& anchors) {
  ExampleResults results;
  RETURN_IF_ERROR(UserRules::Create(policy.rules, anchors).status());
  for (const Rule& rule : policy.rules) {
    if (rule.examples.empty()) continue;
    std::vector<Rule> alone = {rule};
    alone[0].rate.reset();
    ASSIGN_OR_RETURN(Tables tables, Compile(alone));
    ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Create(std::move(tables), anchors));
    ASSIGN_OR_RETURN(const auto user_rules, UserRules::Create(alone, anchors));
    for (const auto& [should_hit, node] : rule.examples) {
      ExampleReader reader(rule, anchors);
      RETURN_IF_ERROR(reader.Read(*node));
      evaluator->SetMarks(reader.marks);
      results.run++;
      const std::string command = absl::StrJoin(reader.event.args, " ");
      auto& texts = reader.texts;
      const std::vector<size_t> hits =
          rule.in_user_space
              ? user_rules->Judge(
                    reader.event,
                    {command, texts["parent_command_line"], texts["cwd"], texts["user"],
                     texts["direction"] == "inbound", reader.marks, texts["image"], &reader.traits})
              : evaluator->Judge(reader.event).rules;
      if (hits.empty() != should_hit) continue;
      results.failures.push_back(
          absl::StrCat(node->where.ToString(), ": rule ", Quoted(rule.id),
                       should_hit ? " does not match its hit example" : " matches its miss example",
                       node->is_text() ? " " + Quoted(node->text) : ""));
    }
  }
  return results;
}

}  // namespace picket
