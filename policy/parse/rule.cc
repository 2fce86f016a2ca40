#include "policy/parse/rule.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/text.h"
#include "policy/compile/pattern.h"
#include "policy/evaluate/user_rules.h"
#include "policy/parse/keys.h"
#include "policy/parse/quantity.h"

namespace picket {

namespace {

// An executable in `except` lifts a rule, so it cannot be a name that the workload could choose.
absl::Status CheckTrusted(const Condition& condition) {
  for (const AnyOf& values : condition.all) {
    for (const Value& value : values) {
      absl::string_view text = value.text;
      if (ConsumeAnchor(text) != PK_AT_ROOT || absl::StartsWith(text, "/")) continue;
      return value.where.Error("in except, ", Quoted(value.text),
                               " must be an absolute path such as /usr/bin/git, because a workload "
                               "can give any program that name");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Clause> ParseClause(const Yaml& node, const Rule& rule, bool excepts,
                                   ValueReader& values) {
  const std::string what = absl::StrCat(excepts ? "except" : "match", " of ", kKindNames[rule.kind],
                                        " rule ", Quoted(rule.id));
  RETURN_IF_ERROR(node.ExpectKeys(what, FieldNamesOf(rule.kind)));
  if (node.is_null() || (excepts && node.entries.empty())) {
    return node.where.Error(what, " is empty; give it a field, or remove it");
  }
  Clause clause;
  for (const auto& [key, value] : node.entries) {
    Condition& condition = clause.conditions.emplace_back();
    condition.field = static_cast<Field>(
        std::find(kFieldNames.begin(), kFieldNames.end(), key->text) - kFieldNames.begin());
    ASSIGN_OR_RETURN(condition.all, values.ReadAllOf(*value, key->text));
    if (excepts && condition.field <= Field::kAncestor) RETURN_IF_ERROR(CheckTrusted(condition));
  }
  return clause;
}

// `texts` says how the text fields at this level are matched.
absl::StatusOr<Expression> ParseExpression(const Yaml& node, const Rule& rule,
                                           Expression::Type texts, ValueReader& values) {
  using Type = Expression::Type;
  std::vector<absl::string_view> keys = TextFieldNamesOf(rule.kind);
  if (texts == Type::kGlob) {
    std::ranges::copy(FieldNamesOf(rule.kind), std::back_inserter(keys));
    std::ranges::copy(kOperatorKeys, std::back_inserter(keys));
  }
  RETURN_IF_ERROR(node.ExpectKeys(
      absl::StrCat("when of ", kKindNames[rule.kind], " rule ", Quoted(rule.id)), keys));
  if (node.entries.empty()) return node.where.Error("a condition of when is empty");
  Expression all;
  for (const auto& [key, value] : node.entries) {
    const std::string& name = key->text;
    Expression& part = all.parts.emplace_back();
    if (name == "all" || name == "any" || name == "not") {
      part.type = name == "all" ? Type::kAll : (name == "any" ? Type::kAny : Type::kNot);
      if (value->AsList().empty()) return key->where.Error(name, " needs a condition");
      for (const Yaml* item : value->AsList()) {
        ASSIGN_OR_RETURN(part.parts.emplace_back(), ParseExpression(*item, rule, texts, values));
      }
    } else if (name == "cased" || name == "regex") {
      ASSIGN_OR_RETURN(
          part,
          ParseExpression(*value, rule, name == "regex" ? Type::kRegex : Type::kCasedGlob, values));
    } else {
      const auto* text = std::ranges::find(kTextFieldNames, name);
      part.type = text == kTextFieldNames.end() ? Type::kField : texts;
      if (part.type == Type::kField) {
        part.condition.field =
            static_cast<Field>(std::ranges::find(kFieldNames, name) - kFieldNames.begin());
      } else {
        part.text = static_cast<TextField>(text - kTextFieldNames.begin());
      }
      ASSIGN_OR_RETURN(part.condition.all, values.ReadAllOf(*value, name));
    }
  }
  return all.parts.size() == 1 ? all.parts[0] : all;
}

absl::StatusOr<Rate> ParseRate(const Yaml& node) {
  RETURN_IF_ERROR(node.ExpectKeys("rate", kRateKeys));
  const Yaml* count = node.Find("count");
  const Yaml* per = node.Find("per");
  if (count == nullptr || per == nullptr)
    return node.where.Error("rate needs both count and per, as in {count: 100, per: 10s}");
  Rate rate;
  ASSIGN_OR_RETURN(rate.count, count->where.Place(ParseCount(count->text, 1, 1'000'000'000)));
  ASSIGN_OR_RETURN(rate.per, per->where.Place(ParseDuration(per->text)));
  return rate;
}

absl::StatusOr<std::vector<Example>> ParseExamples(const Yaml& node) {
  RETURN_IF_ERROR(node.ExpectKeys("examples", kExampleKeys));
  std::vector<Example> examples;
  for (const auto& [key, value] : node.entries) {
    for (const Yaml* event : value->AsList())
      examples.push_back({key->text == "hit", Yaml::Ptr(value, event)});
  }
  return examples;
}

absl::Status ParseKey(const std::string& key, const Yaml& value, ValueReader& values, Rule& rule) {
  if (key == "match") {
    ASSIGN_OR_RETURN(rule.match, ParseClause(value, rule, false, values));
  } else if (key == "except") {
    return ParseExceptions(value, values, rule);
  } else if (key == "when") {
    ASSIGN_OR_RETURN(rule.when, ParseExpression(value, rule, Expression::Type::kGlob, values));
  } else if (key == "ignore_case") {
    ASSIGN_OR_RETURN(rule.ignore_case, value.Flag("value of ignore_case"));
  } else if (key == "title" || key == "author") {
    ASSIGN_OR_RETURN((key == "title" ? rule.title : rule.author), value.Text(key));
  } else if (key == "tags") {
    for (const Yaml* tag : value.AsList()) {
      ASSIGN_OR_RETURN(rule.tags.emplace_back(), tag->Text("a tag"));
    }
  } else if (key == "action") {
    ASSIGN_OR_RETURN(const size_t action, value.Choice("action", kActionNames));
    rule.action = static_cast<pk_action>(action);
  } else if (key == "mode") {
    ASSIGN_OR_RETURN(const size_t mode, value.Choice("mode", kModeNames));
    rule.mode = static_cast<Mode>(mode);
  } else if (key == "severity") {
    ASSIGN_OR_RETURN(const size_t severity, value.Choice("severity", kSeverityNames));
    rule.severity = NameIn(kSeverityNames, severity);
  } else if (key == "reason") {
    ASSIGN_OR_RETURN(rule.reason, value.Text("reason"));
    absl::RemoveExtraAsciiWhitespace(&rule.reason);
  } else if (key == "mark") {
    if (value.AsList().empty()) return value.where.Error("mark has no value");
    for (const Yaml* mark : value.AsList()) {
      ASSIGN_OR_RETURN(rule.marks.emplace_back(), ReadIdentifier(*mark, "a mark"));
    }
  } else if (key == "rate") {
    ASSIGN_OR_RETURN(rule.rate, ParseRate(value));
  } else if (key == "require") {
    ASSIGN_OR_RETURN(const size_t strength,
                     value.Choice("strength", absl::MakeConstSpan(kStrengthNames).subspan(1)));
    rule.require = static_cast<Strength>(strength + 1);
  } else if (key == "examples") {
    ASSIGN_OR_RETURN(rule.examples, ParseExamples(value));
  }
  return absl::OkStatus();
}

// The bits that every group of the field allows. A bad name is reported when the rule is compiled.
template <typename Reader>
uint32_t BitsOf(const Rule& rule, Field field, uint32_t all, Reader read) {
  if (const Condition* condition = rule.match.Find(field)) {
    all = 0;
    for (const AnyOf& values : condition->all) all |= read(values).value_or(0);
  }
  for (const Clause& except : rule.except) {
    const Condition* only = except.conditions.size() == 1 ? except.Find(field) : nullptr;
    if (only != nullptr && only->all.size() == 1) all &= ~read(only->all[0]).value_or(0);
  }
  return all;
}

}  // namespace

Yaml AsYaml(const Value& value) {
  return {.type = Yaml::Type::kText, .where = value.where, .text = value.text};
}

absl::Status ParseExceptions(const Yaml& node, ValueReader& values, Rule& rule) {
  for (const Yaml* entry : node.AsList()) {
    ASSIGN_OR_RETURN(rule.except.emplace_back(), ParseClause(*entry, rule, true, values));
  }
  return absl::OkStatus();
}

std::vector<absl::string_view> TextFieldNamesOf(pk_kind kind) {
  std::vector<absl::string_view> names(
      kTextFieldNames.begin(), kTextFieldNames.begin() + static_cast<int>(TextField::kFullPath));
  if (kind == PK_FILE || kind == PK_CONNECT || kind == PK_HTTP) names.emplace_back("full_path");
  if (kind == PK_CONNECT || kind == PK_DNS || kind == PK_HTTP) names.emplace_back("hostname");
  if (kind == PK_CONNECT) names.insert(names.end(), {"ip", "direction"});
  if (kind == PK_FILE)
    names.insert(names.end(), {"requested_path", "symlink_target", "mode", "truncates"});
  if (kind == PK_EXEC)
    names.insert(names.end(), kTextFieldNames.begin() + static_cast<int>(TextField::kArg0),
                 kTextFieldNames.end());
  return names;
}

std::vector<absl::string_view> FieldNamesOf(pk_kind kind) {
  std::vector<absl::string_view> names = {"program", "parent", "ancestor", "marked"};
  if (kind == PK_EXEC)
    names.insert(names.end(),
                 {"args", "command", "written", "stdin", "subcommand", "options", "operands"});
  if (kind == PK_FILE) names.insert(names.end(), {"path", "access", "exists", "origin"});
  if (kind == PK_CONNECT)
    names.insert(names.end(), {"host", "cidr", "port", "protocol", "path", "exists", "outside"});
  if (kind == PK_DNS) names.emplace_back("host");
  if (kind == PK_HTTP) names.insert(names.end(), {"host", "port", "method", "path", "ref"});
  if (kind == PK_LISTEN) names.insert(names.end(), {"cidr", "port", "protocol", "path", "outside"});
  if (kind == PK_TOOL) names.insert(names.end(), {"name", "input", "host", "mcp", "repeats"});
  if (kind == PK_SYSCALL) names.insert(names.end(), {"name", "flags", "failed"});
  return names;
}

absl::StatusOr<uint32_t> AccessBits(const AnyOf& values) {
  std::vector<absl::string_view> names(kAccessNames.begin(), kAccessNames.end());
  names.emplace_back("change");
  uint32_t bits = 0;
  for (const Value& value : values) {
    ASSIGN_OR_RETURN(const size_t index, AsYaml(value).Choice("access", names));
    bits |= index < kAccessNames.size() ? 1U << index : uint32_t{PK_CHANGE};
  }
  return bits;
}

absl::StatusOr<pk_origin> OriginNamed(const Value& value) {
  ASSIGN_OR_RETURN(const size_t index, AsYaml(value).Choice("origin", kOriginNames));
  return static_cast<pk_origin>(PK_FROM_SANDBOX << index);
}

absl::StatusOr<uint32_t> ProtocolBits(const AnyOf& values) {
  uint32_t bits = 0;
  for (const Value& value : values) {
    ASSIGN_OR_RETURN(const size_t index, AsYaml(value).Choice("protocol", kProtocolNames));
    bits |= 1U << index;
  }
  return bits;
}

uint32_t AccessesOf(const Rule& rule) {
  return BitsOf(rule, Field::kAccess, PK_READ | PK_CHANGE, AccessBits);
}

uint32_t ProtocolsOf(const Rule& rule) {
  uint32_t protocols =
      BitsOf(rule, Field::kProtocol, PK_TCP | PK_UDP | PK_UNIX | PK_ICMP, ProtocolBits);
  if (rule.kind == PK_LISTEN) protocols &= ~PK_ICMP;
  if (rule.match.Find(Field::kPath) != nullptr) protocols &= PK_UNIX;
  for (const Field field : {Field::kHost, Field::kCidr, Field::kPort}) {
    if (rule.match.Find(field) != nullptr) protocols &= ~PK_UNIX;
  }
  if (const Condition* outside = rule.match.Find(Field::kOutside);
      outside != nullptr && outside->all[0].size() == 1 &&
      AsYaml(outside->all[0][0]).Flag("").value_or(false))
    protocols &= ~PK_UNIX;
  return protocols;
}

absl::StatusOr<Rule> ParseRule(const Yaml& node, Mode mode, ValueReader& values) {
  const Yaml* id = node.Find("id");
  RETURN_IF_ERROR(node.ExpectKeys(
      id != nullptr ? absl::StrCat("rule ", Quoted(id->text)) : "a rule", kRuleKeys));
  if (id == nullptr) return node.where.Error("a rule needs an id");
  Rule rule;
  rule.where = id->where;
  rule.mode = mode;
  ASSIGN_OR_RETURN(rule.id, ReadIdentifier(*id, "a rule's id"));
  const Yaml* on = node.Find("on");
  if (on == nullptr)
    return node.where.Error(
        "rule ", Quoted(rule.id),
        " needs \"on\": exec, file, connect, listen, syscall, dns, http or tool");
  ASSIGN_OR_RETURN(const size_t kind, on->Choice("kind of rule", kRuleKindNames));
  rule.kind = kRuleKinds.at(kind);
  rule.action = node.Find("mark") != nullptr ? PK_RECORD : PK_ALERT;
  for (const auto& [key, value] : node.entries)
    RETURN_IF_ERROR(ParseKey(key->text, *value, values, rule));
  rule.in_user_space = rule.when.has_value();
  if (rule.when && !FitsUserSpace(rule))
    return node.Find("when")->where.Error(
        "when is judged after the event, in user space, so its rule can only alert or record, has "
        "no mark or rate, and is not on tool");
  return rule;
}

}  // namespace picket
