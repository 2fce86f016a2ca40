#include "policy/compile/compile.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "base/text.h"
#include "policy/address.h"
#include "policy/compile/command_patterns.h"
#include "policy/compile/pattern.h"
#include "policy/compile/pattern_tree.h"
#include "policy/compile/rule_needs.h"
#include "policy/compile/table_writer.h"
#include "policy/parse/quantity.h"
#include "policy/parse/rule.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

using CompiledPolicy = std::vector<pk_term>;

pk_term Term(pk_op op, uint32_t a, uint32_t b = 0, uint16_t unknown = 0) {
  return {static_cast<uint8_t>(op), 0, unknown, a, b};
}

absl::StatusOr<CompiledPolicy> FactTerms(const AnyOf& values, Field field, pk_fact fact) {
  CompiledPolicy terms;
  for (const Value& value : values) {
    if (field == Field::kStdin) {
      ASSIGN_OR_RETURN(const size_t kind, AsYaml(value).Choice("stdin", {"pipe", "socket"}));
      const pk_fact input = kind == 0 ? PK_STDIN_PIPE : PK_STDIN_SOCKET;
      terms.push_back(Term(PK_OP_FACT, input, input));
      continue;
    }
    ASSIGN_OR_RETURN(const bool expected,
                     AsYaml(value).Flag(absl::StrCat("value of ", NameIn(kFieldNames, field))));
    uint16_t unknown = fact == PK_WRITTEN ? PK_UNKNOWN_WRITTEN : 0;
    if (fact == PK_FAILED) unknown = PK_UNKNOWN_RESULT;
    terms.push_back(Term(PK_OP_FACT, fact, expected ? fact : 0, unknown));
  }
  return terms;
}

absl::StatusOr<CompiledPolicy> OriginTerms(const AnyOf& values) {
  CompiledPolicy terms;
  for (const Value& value : values) {
    ASSIGN_OR_RETURN(const pk_origin origin, OriginNamed(value));
    terms.push_back(Term(PK_OP_FACT, origin, origin));
  }
  return terms;
}

absl::StatusOr<CompiledPolicy> PortTerms(const AnyOf& values) {
  CompiledPolicy terms;
  for (const Value& value : values) {
    ASSIGN_OR_RETURN(const PortRange ports, value.where.Place(PortRange::Parse(value.text)));
    terms.push_back(Term(PK_OP_PORT, ports.first, ports.last));
  }
  return terms;
}

// A tool call's count of repeats is in its event's port.
absl::StatusOr<CompiledPolicy> RepeatTerms(const AnyOf& values) {
  CompiledPolicy terms;
  for (const Value& value : values) {
    ASSIGN_OR_RETURN(const int64_t least, value.where.Place(ParseCount(value.text, 1, UINT16_MAX)));
    terms.push_back(Term(PK_OP_PORT, least, UINT16_MAX));
  }
  return terms;
}

class Compiler {
 public:
  absl::StatusOr<Tables> Run(const std::vector<Rule>& rules) && {
    writer_.Add(header_);
    for (const Rule& rule : rules) {
      if (rule.in_user_space) RETURN_IF_ERROR(FindReach(rule));
      // Such a rule has no trigger, so it is never tried. It only keeps the other rules' indexes.
      if (rule.never_matched || rule.in_user_space) {
        rules_.push_back({});
        continue;
      }
      RETURN_IF_ERROR(AddRule(rule));
      if (writer_.size() + tree_.bytes() > PK_MAX_TABLE_BYTES) return TooLarge(rule);
    }
    const bool reads_commands = std::ranges::any_of(rules, ReadsCommands);
    for (const Pattern& grammar : reads_commands ? GrammarPatterns() : std::vector<Pattern>())
      RETURN_IF_ERROR(tree_.Add(PK_ROOT_COMMAND, grammar, 0));
    tree_.Write(writer_, header_);
    if (reads_commands || std::ranges::any_of(rules, NeedsKernelDetail))
      header_.roots[PK_ROOT_METHOD][PK_NEEDED_REVISION] = 1;
    if (std::ranges::any_of(rules, JudgesRingOperations))
      header_.roots[PK_ROOT_METHOD][PK_NEEDED_REVISION] = 2;
    if (std::ranges::any_of(
            rules, [](const Rule& rule) { return UsesField(rule, TextField::kRequestedPath); }))
      header_.roots[PK_ROOT_METHOD][PK_NEEDS_REQUESTED_PATHS] = 1;
    header_.rules = writer_.AddList(rules_).offset;
    std::vector<pk_list> triggers;
    triggers.reserve(triggers_.size());
    for (const std::vector<uint32_t>& triggered : triggers_)
      triggers.push_back(writer_.AddList(triggered));
    header_.triggers = writer_.AddList(triggers).offset;
    for (int kind = 0; kind < PK_KINDS; ++kind) {
      header_.all_rules[kind] = writer_.AddList(all_[kind]);
      header_.untriggered_rules[kind] = writer_.AddList(untriggered_[kind]);
    }
    if (writer_.size() > PK_MAX_TABLE_BYTES) return TooLarge(rules.back());
    Tables tables{std::move(writer_).Finish(), std::move(marks_), std::move(inputs_)};
    header_.size = tables.bytes.size();
    std::memcpy(tables.bytes.data(), &header_, sizeof(header_));
    return tables;
  }

 private:
  static absl::Status TooLarge(const Rule& rule) {
    return rule.where.Error("the policy's match tables are past the limit of ",
                            PK_MAX_TABLE_BYTES >> 20, " MiB");
  }

  absl::Status AddRule(const Rule& rule) {
    rule_ = &rule;
    RETURN_IF_ERROR(FindReach(rule));
    CompiledPolicy terms;
    excepts_ = false;
    RETURN_IF_ERROR(AddClause(rule.match, terms));
    IndexByTrigger(rule, terms);
    excepts_ = true;
    for (const Clause& except : rule.except) RETURN_IF_ERROR(AddClause(except, terms));

    pk_rule compiled{};
    compiled.terms = writer_.AddList(terms);
    compiled.kind = KindInTables(rule.kind);
    compiled.action = rule.action;
    compiled.audit = rule.mode == Mode::kAudit ? 1 : 0;
    for (const std::string& mark : rule.marks) {
      ASSIGN_OR_RETURN(const uint32_t bit, MarkBit({mark, rule.where}));
      compiled.marks |= 1ULL << bit;
    }
    if (rule.rate) {
      if (rates_ == PK_MAX_RATES)
        return rule.where.Error("more than the limit of ", PK_MAX_RATES, " rules with a rate");
      compiled.rate_slot = rates_++;
      compiled.rate_count = rule.rate->count;
      compiled.rate_window_ns = absl::ToInt64Nanoseconds(rule.rate->per);
    }
    rules_.push_back(compiled);
    return absl::OkStatus();
  }

  absl::Status FindReach(const Rule& rule) {
    if (rule.kind == PK_SYSCALL) {
      ASSIGN_OR_RETURN(syscalls_, SyscallsOf(rule));
      if (syscalls_.empty())
        return rule.where.Error("rule ", Quoted(rule.id), " can match no syscall");
      for (const int number : syscalls_)
        header_.named_syscalls[number / 64] |= 1ULL << (number % 64);
    }
    return absl::OkStatus();
  }

  // Indexes the rule under one test that it needs, so that it is tried only when that test holds.
  void IndexByTrigger(const Rule& rule, const CompiledPolicy& match) {
    const auto index = static_cast<uint32_t>(rules_.size());
    const pk_term* trigger = nullptr;
    for (const pk_term& term : match) {
      if (term.op == PK_OP_TEST &&
          (trigger == nullptr || triggers_[term.a].size() < triggers_[trigger->a].size()))
        trigger = &term;
    }
    all_[KindInTables(rule.kind)].push_back(index);
    (trigger != nullptr ? triggers_[trigger->a] : untriggered_[KindInTables(rule.kind)])
        .push_back(index);
  }

  absl::Status AddClause(const Clause& clause, CompiledPolicy& terms) {
    const size_t start = terms.size();
    const auto add_group = [&terms](const CompiledPolicy& group) {
      terms.insert(terms.end(), group.begin(), group.end());
      terms.back().ends = PK_ENDS_GROUP;
    };
    for (const Condition& condition : clause.conditions) {
      for (const AnyOf& values : condition.all) {
        ASSIGN_OR_RETURN(const CompiledPolicy group, GroupOf(condition.field, values));
        add_group(group);
      }
    }
    if (!excepts_ && (rule_->kind == PK_CONNECT || rule_->kind == PK_LISTEN)) {
      if (ProtocolsOf(*rule_) == 0)
        return rule_->where.Error(
            "rule ", Quoted(rule_->id),
            " can match nothing: a Unix socket has only a path, and other sockets have none");
      // libc looks for sockets that are not there. Only a rule that names the path means those.
      if (clause.Find(Field::kPath) == nullptr && clause.Find(Field::kExists) == nullptr)
        add_group({Term(PK_OP_FACT, PK_EXISTS, PK_EXISTS)});
    }
    if (terms.size() == start) add_group({Term(PK_OP_FACT, 0, 0)});
    terms.back().ends |= PK_ENDS_CLAUSE;
    return absl::OkStatus();
  }

  absl::StatusOr<CompiledPolicy> GroupOf(Field field, const AnyOf& values) {
    field_ = field;
    const pk_root executables = excepts_ ? PK_ROOT_TRUSTED : PK_ROOT_PROGRAM;
    switch (field) {
      case Field::kProgram:
        return TestTerms(rule_->kind == PK_EXEC ? PK_OP_TEST : PK_OP_SELF, executables, values,
                         PK_UNKNOWN_PROGRAM);
      case Field::kParent:
        return TestTerms(PK_OP_PARENT, executables, values, PK_UNKNOWN_PARENT);
      case Field::kAncestor:
        return TestTerms(PK_OP_ANCESTOR, executables, values, PK_UNKNOWN_ANCESTOR);
      case Field::kSubcommand:
      case Field::kOptions:
      case Field::kOperands:
      case Field::kRef:
      case Field::kArgs:
        return TestTerms(PK_OP_TEST, PK_ROOT_ARG, values, PK_UNKNOWN_ARGS);
      case Field::kCommand:
        return TestTerms(PK_OP_TEST, PK_ROOT_COMMAND, values, PK_UNKNOWN_ARGS);
      case Field::kPath:
        return TestTerms(PK_OP_TEST, rule_->kind == PK_FILE ? PK_ROOT_FILE : PK_ROOT_SOCKET, values,
                         PK_UNKNOWN_PATH);
      case Field::kHost:
        return TestTerms(PK_OP_TEST, PK_ROOT_HOST, values, PK_UNKNOWN_HOST);
      case Field::kMethod:
        return TestTerms(PK_OP_TEST, PK_ROOT_METHOD, values, PK_UNKNOWN_HOST);
      case Field::kOutside:
        return FactTerms(values, field, PK_OUTSIDE);
      case Field::kMarked:
        return MarkTerms(values);
      case Field::kWritten:
        return FactTerms(values, field, PK_WRITTEN);
      case Field::kStdin:
        return FactTerms(values, field, PK_STDIN_PIPE);
      case Field::kExists:
        return FactTerms(values, field, PK_EXISTS);
      case Field::kOrigin:
        return OriginTerms(values);
      case Field::kFailed:
        return FactTerms(values, field, PK_FAILED);
      case Field::kAccess:
      case Field::kProtocol: {
        ASSIGN_OR_RETURN(const uint32_t bits,
                         field == Field::kAccess ? AccessBits(values) : ProtocolBits(values));
        return CompiledPolicy{Term(field == Field::kAccess ? PK_OP_ACCESS : PK_OP_PROTOCOL, bits)};
      }
      case Field::kCidr:
        return CidrTerms(values);
      case Field::kPort:
        return PortTerms(values);
      case Field::kInput:
        return InputTerms(values);
      case Field::kMcp:
        return FactTerms(values, field, kMcpFact);
      case Field::kRepeats:
        return RepeatTerms(values);
      case Field::kName:
        if (rule_->kind == PK_TOOL)
          return TestTerms(PK_OP_TEST, PK_ROOT_COMMAND, values, PK_UNKNOWN_PATH);
        return SyscallTerms(field, values);
      case Field::kFlags:
        return SyscallTerms(field, values);
    }
    return absl::InternalError("unknown field");
  }

  absl::StatusOr<CompiledPolicy> TestTerms(pk_op op, pk_root root, const AnyOf& values,
                                           pk_unknown unknown) {
    const bool lineage = op != PK_OP_TEST;
    std::string key = absl::StrCat(lineage, root, rule_->ignore_case,
                                   root == PK_ROOT_ARG ? NameIn(kFieldNames, field_) : "");
    for (const Value& value : values) absl::StrAppend(&key, absl::string_view("\0", 1), value.text);
    const auto [known, fresh] =
        tests_.try_emplace(key, lineage ? lineage_tests_ : triggers_.size());
    const uint32_t test = known->second;
    if (fresh) {
      if (lineage ? ++lineage_tests_ > PK_MAX_LINEAGE_TESTS : test >= PK_MAX_TESTS) {
        return values[0].where.Error(
            "more than the limit of ",
            lineage ? PK_MAX_LINEAGE_TESTS : PK_MAX_TESTS - PK_MAX_LINEAGE_TESTS,
            lineage ? " different conditions on parent, ancestor, and program outside exec rules"
                    : " different conditions on paths and text");
      }
      if (!lineage) triggers_.emplace_back();
      for (const Value& value : values) RETURN_IF_ERROR(AddPatterns(root, value, test));
    }
    if (root == PK_ROOT_FILE && !excepts_ && (AccessesOf(*rule_) & PK_READ) != 0)
      tree_.MarkAsReadTest(test);
    return CompiledPolicy{Term(op, test, 0, unknown)};
  }

  absl::StatusOr<CompiledPolicy> InputTerms(const AnyOf& values) {
    constexpr size_t kMostInputTests = 1000;
    if (inputs_.size() == kMostInputTests || triggers_.size() >= PK_MAX_TESTS)
      return values[0].where.Error("more than the limit of ", kMostInputTests,
                                   " conditions on input");
    ASSIGN_OR_RETURN(InputTest test,
                     InputTest::FromGlobs(triggers_.size(), values, rule_->ignore_case));
    triggers_.emplace_back();
    return CompiledPolicy{
        Term(PK_OP_TEST, inputs_.emplace_back(std::move(test)).number(), 0, PK_UNKNOWN_ARGS)};
  }

  absl::StatusOr<std::vector<Pattern>> ParsePatterns(pk_root root, const std::string& text) const {
    if (field_ >= Field::kSubcommand && field_ <= Field::kOperands)
      return ParseCommandPattern(field_, text);
    return root < PK_ROOT_ARG ? ParsePathPattern(text) : ParseTextPattern(text);
  }

  absl::Status AddPatterns(pk_root root, const Value& value, uint32_t test) {
    if (root == PK_ROOT_HOST && Address::Parse(value.text))
      return value.where.Error("host takes a name; for an address, use cidr");
    if (root == PK_ROOT_HOST && value.text.find_first_of("/:") != std::string::npos)
      return value.where.Error("host takes a name alone, without a scheme, port or path");
    std::string text = root == PK_ROOT_HOST ? CanonicalHost(value.text) : value.text;
    if (root == PK_ROOT_METHOD) absl::AsciiStrToUpper(&text);
    if (root == PK_ROOT_SOCKET && rule_->kind == PK_HTTP && text == "/") text = kRootOfSite;
    if (field_ == Field::kRef && !text.starts_with("refs/") && text != "*")
      text.insert(0, "refs/heads/");
    ASSIGN_OR_RETURN(std::vector<Pattern> patterns, value.where.Place(ParsePatterns(root, text)));
    for (Pattern& pattern : patterns) {
      if (rule_->ignore_case && root < PK_ROOT_HOST) IgnoreCase(pattern);
      if (const absl::Status added = tree_.Add(root, pattern, test); !added.ok())
        return value.where.Error(added.message());
      if (tree_.bytes() > PK_MAX_TABLE_BYTES) return TooLarge(*rule_);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<uint32_t> MarkBit(const Value& mark) {
    RETURN_IF_ERROR(ReadIdentifier(AsYaml(mark), "a mark").status());
    // No other rule can spell the node's marks.
    const std::string name = rule_->of_node ? "node:" + mark.text : mark.text;
    const size_t bit = std::find(marks_.begin(), marks_.end(), name) - marks_.begin();
    if (bit == PK_MAX_MARKS)
      return mark.where.Error("more than the limit of ", PK_MAX_MARKS, " marks");
    if (bit == marks_.size()) marks_.push_back(name);
    return bit;
  }

  absl::StatusOr<CompiledPolicy> MarkTerms(const AnyOf& values) {
    CompiledPolicy terms;
    for (const Value& value : values) {
      ASSIGN_OR_RETURN(const uint32_t bit, MarkBit(value));
      terms.push_back(Term(PK_OP_MARKED, bit));
    }
    return terms;
  }

  absl::StatusOr<CompiledPolicy> CidrTerms(const AnyOf& values) {
    static_assert(sizeof(Cidr) == sizeof(pk_cidr));
    CompiledPolicy terms;
    for (const Value& value : values) {
      ASSIGN_OR_RETURN(const Cidr cidr, value.where.Place(Cidr::Parse(value.text)));
      terms.push_back(Term(PK_OP_CIDR, writer_.Add(cidr)));
    }
    return terms;
  }

  absl::StatusOr<CompiledPolicy> SyscallTerms(Field field, const AnyOf& values) {
    CompiledPolicy terms;
    if (field == Field::kName) {
      ASSIGN_OR_RETURN(const std::set<int> numbers, SyscallsNamed(values));
      for (const int number : numbers) terms.push_back(Term(PK_OP_SYSCALL, number));
    } else {
      ASSIGN_OR_RETURN(const std::vector<pk_argument> tests, FlagTests(values, syscalls_));
      for (const pk_argument& test : tests)
        terms.push_back(Term(PK_OP_ARGUMENT, writer_.Add(test)));
    }
    return terms;
  }

  TableWriter writer_;
  PatternTree tree_;
  pk_tables header_{};
  std::vector<pk_rule> rules_;
  std::array<std::vector<uint32_t>, PK_KINDS> all_;
  std::array<std::vector<uint32_t>, PK_KINDS> untriggered_;
  // Lineage tests take the lowest numbers, and trigger nothing.
  std::vector<std::vector<uint32_t>> triggers_{PK_MAX_LINEAGE_TESTS};
  absl::flat_hash_map<std::string, uint32_t> tests_;
  uint32_t lineage_tests_ = 0;
  std::vector<std::string> marks_;
  std::vector<InputTest> inputs_;
  uint8_t rates_ = 0;

  // The rule, the clause and the condition at hand.
  const Rule* rule_ = nullptr;
  Field field_ = Field::kProgram;
  std::set<int> syscalls_;
  bool excepts_ = false;
};

}  // namespace

absl::StatusOr<Tables> Compile(const std::vector<Rule>& rules) { return Compiler().Run(rules); }

absl::Status BindAnchors(const Anchors& anchors, pk_binding& binding) {
  for (const pk_anchor anchor : {PK_AT_WORKSPACE, PK_AT_HOME}) {
    const std::string& path = anchor == PK_AT_HOME ? anchors.home : anchors.workspace;
    if (path.size() > PK_MAX_ANCHOR)
      return Error("the path ", Quoted(path), " is longer than the limit of ", PK_MAX_ANCHOR,
                   " bytes");
    binding.anchor_sizes[anchor] = path.size();
    path.copy(reinterpret_cast<char*>(binding.anchors[anchor]), path.size());
  }
  return absl::OkStatus();
}

}  // namespace picket
