#include "policy/parse/yaml.h"

#include <absl/strings/str_split.h>
#include <yaml.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/text.h"

namespace picket {

namespace {

std::string ToText(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// A node, with the size that it would have with its aliases expanded.
struct SizedNode {
  std::shared_ptr<Yaml> node;
  std::string anchor;
  size_t values = 1;
  size_t bytes = 0;
  size_t depth = 0;
};

class TreeBuilder {
 public:
  explicit TreeBuilder(const std::string& file) : file_(std::make_shared<std::string>(file)) {}

  Location At(const yaml_mark_t& mark) const { return {file_, mark.line + 1, mark.column + 1}; }

  absl::Status Add(const yaml_event_t& event) {
    const Location where = At(event.start_mark);
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return AddScalar(event, where);
      case YAML_ALIAS_EVENT:
        return AddAlias(ToText(event.data.alias.anchor), where);
      case YAML_SEQUENCE_START_EVENT:
        return Begin(Yaml::Type::kList, event.data.sequence_start.anchor, where);
      case YAML_MAPPING_START_EVENT:
        return Begin(Yaml::Type::kMap, event.data.mapping_start.anchor, where);
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return End();
      default:
        return absl::OkStatus();
    }
  }

  Yaml::Ptr Root() const { return root_ ? root_ : Make(Yaml::Type::kNull, {file_, 1, 1}); }

 private:
  static std::shared_ptr<Yaml> Make(Yaml::Type type, const Location& where) {
    auto node = std::make_shared<Yaml>();
    node->type = type;
    node->where = where;
    return node;
  }

  absl::Status AddScalar(const yaml_event_t& event, const Location& where) {
    const auto& scalar = event.data.scalar;
    auto node = Make(Yaml::Type::kText, where);
    node->text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    const std::string tag = ToText(scalar.tag);
    if (!tag.empty() && !absl::StartsWith(tag, "tag:yaml.org,")) {
      return where.Error("YAML reads ", Quoted(tag), " as a tag; put the value in quotes");
    }
    if (absl::StrContains(node->text, '\0')) return where.Error("a value cannot hold a zero byte");
    // A bare `~` stays text: in a policy it is the home folder.
    if (scalar.style == YAML_PLAIN_SCALAR_STYLE && (node->text.empty() || node->text == "null")) {
      node->type = Yaml::Type::kNull;
    }
    return Attach({.node = node, .anchor = ToText(scalar.anchor), .bytes = scalar.length}, where);
  }

  absl::Status AddAlias(const std::string& name, const Location& where) {
    const auto anchored = anchors_.find(name);
    if (anchored == anchors_.end()) {
      return where.Error("no anchor is named ", Quoted(name),
                         "; if this is a pattern, put it in quotes");
    }
    return Attach(anchored->second, where);
  }

  absl::Status Begin(Yaml::Type type, const yaml_char_t* anchor, const Location& where) {
    open_.push_back({.node = Make(type, where), .anchor = ToText(anchor)});
    return CheckDepth(0, where);
  }

  absl::Status CheckDepth(size_t below, const Location& where) const {
    if (open_.size() + below <= kMaxYamlDepth) return absl::OkStatus();
    return where.Error("nested deeper than the limit of ", kMaxYamlDepth, " levels");
  }

  absl::Status End() {
    SizedNode done = std::move(open_.back());
    open_.pop_back();
    done.depth++;
    if (done.node->is_map()) RETURN_IF_ERROR(PairUp(*done.node));
    const Location where = done.node->where;
    return Attach(std::move(done), where, /*counted=*/true);
  }

  static absl::Status PairUp(Yaml& map) {
    absl::flat_hash_set<absl::string_view> keys;
    std::vector<const Yaml*> merged;
    const std::vector<Yaml::Ptr> items = std::exchange(map.items, {});
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      const Yaml& key = *items[i];
      if (!key.is_text()) return key.where.Error("a key must be plain text");
      if (key.text == "<<") {
        for (const Yaml* source : items[i + 1]->AsList()) merged.push_back(source);
      } else if (keys.insert(key.text).second) {
        map.entries.emplace_back(items[i], items[i + 1]);
      } else {
        return key.where.Error("duplicate key ", Quoted(key.text));
      }
    }
    for (const Yaml* source : merged) {
      if (!source->is_map()) return source->where.Error("only a map can be merged with <<");
      for (const auto& entry : source->entries) {
        if (keys.insert(entry.first->text).second) map.entries.push_back(entry);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Attach(SizedNode value, const Location& where, bool counted = false) {
    values_ += counted ? 1 : value.values;
    bytes_ += counted ? 0 : value.bytes;
    if (values_ > kMaxYamlValues || bytes_ > kMaxExpandedBytes) {
      return where.Error("with its aliases expanded, the file is past the limit of ",
                         kMaxYamlValues, " values or ", kMaxExpandedBytes >> 20, " MiB");
    }
    RETURN_IF_ERROR(CheckDepth(value.depth, where));
    if (const std::string name = std::exchange(value.anchor, {}); !name.empty())
      anchors_[name] = value;
    if (open_.empty()) {
      if (value.node->is_null()) return absl::OkStatus();
      if (root_) return where.Error("a second YAML document starts here; a file holds only one");
      root_ = value.node;
      return absl::OkStatus();
    }
    SizedNode& parent = open_.back();
    parent.node->items.push_back(value.node);
    parent.values += value.values;
    parent.bytes += value.bytes;
    parent.depth = std::max(parent.depth, value.depth);
    return absl::OkStatus();
  }

  std::shared_ptr<const std::string> file_;
  std::vector<SizedNode> open_;
  absl::flat_hash_map<std::string, SizedNode> anchors_;
  Yaml::Ptr root_;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

// These look like spaces, so no other message would make sense.
absl::string_view NameOddSpace(absl::string_view text) {
  if (absl::StrContains(text, "\u00a0"))
    return "; there is a no-break space (U+00A0) here, which YAML takes for a letter";
  return absl::StrContains(text, '\t') ? "; there is a tab here, where YAML needs spaces" : "";
}

absl::Status SyntaxError(const yaml_parser_t& parser, const TreeBuilder& builder,
                         absl::string_view text) {
  if (parser.error == YAML_READER_ERROR) {
    const absl::string_view before = text.substr(0, parser.problem_offset);
    const yaml_mark_t mark{0, static_cast<size_t>(std::count(before.begin(), before.end(), '\n')),
                           before.size() - (before.rfind('\n') + 1)};
    return builder.At(mark).Error(parser.problem, "; save the file as UTF-8 text");
  }
  const absl::string_view context = parser.context == nullptr ? "" : parser.context;
  // The parser may notice only on the next line.
  const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
  const size_t line = std::min(parser.problem_mark.line, lines.size() - 1);
  for (const size_t each : {line, line - (line > 0 ? 1 : 0)}) {
    if (const absl::string_view odd = NameOddSpace(lines[each]); !odd.empty())
      return builder.At({0, each, std::min(lines[each].find('\t'), lines[each].find("\u00a0"))})
          .Error("not valid YAML: ", parser.problem, odd);
  }
  absl::string_view hint;
  if (absl::StrContains(context, "alias") || absl::StrContains(context, "flow")) {
    hint = "; a value that starts with * or holds { } [ ] or a comma needs quotes";
  } else if (absl::StrContains(context, "next token")) {
    hint = "; quote a value that starts with @ or %";
  }
  return builder.At(parser.problem_mark)
      .Error("not valid YAML: ", parser.problem, context.empty() ? "" : " ", context, hint);
}

}  // namespace

std::string Location::ToString() const {
  if (line == 0) return file ? *file : "";
  return absl::StrCat(*file, ":", line, ":", column);
}

const Yaml* Yaml::Find(absl::string_view key) const {
  for (const auto& [name, value] : entries) {
    if (name->text == key) return value.get();
  }
  return nullptr;
}

absl::StatusOr<std::string> Yaml::Text(absl::string_view what) const {
  if (is_text() && !text.empty()) return text;
  return where.Error(what, is_list() || is_map() ? " must be a single value" : " has no value");
}

absl::StatusOr<bool> Yaml::Flag(absl::string_view what) const {
  ASSIGN_OR_RETURN(const size_t index, Choice(what, {"true", "false", "yes", "no", "on", "off"}));
  return index % 2 == 0;
}

absl::StatusOr<size_t> Yaml::Choice(absl::string_view what,
                                    absl::Span<const absl::string_view> names) const {
  ASSIGN_OR_RETURN(const std::string name, Text(what));
  const auto* found = std::find(names.begin(), names.end(), absl::AsciiStrToLower(name));
  if (found == names.end())
    return where.Error("unknown ", what, " ", Quoted(name), Suggest(name, names),
                       NameOddSpace(name));
  return found - names.begin();
}

absl::Status Yaml::ExpectKeys(absl::string_view what,
                              absl::Span<const absl::string_view> keys) const {
  if (!is_map() && !is_null())
    return where.Error(what, " must be a map of keys and values", NameOddSpace(text));
  for (const auto& [key, value] : entries) {
    if (std::find(keys.begin(), keys.end(), key->text) == keys.end()) {
      return key->where.Error("unknown key ", Quoted(key->text), " in ", what,
                              Suggest(key->text, keys), NameOddSpace(key->text));
    }
  }
  return absl::OkStatus();
}

std::vector<const Yaml*> Yaml::AsList() const {
  if (is_null()) return {};
  if (!is_list()) return {this};
  std::vector<const Yaml*> list;
  list.reserve(items.size());
  for (const Ptr& item : items) list.push_back(item.get());
  return list;
}

absl::StatusOr<Yaml::Ptr> ParseYaml(absl::string_view text, const std::string& file) {
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) return Error("out of memory");
  const absl::Cleanup delete_parser = [&] { yaml_parser_delete(&parser); };
  yaml_parser_set_input_string(
      &parser, reinterpret_cast<const unsigned char*>(text.empty() ? "" : text.data()),
      text.size());
  TreeBuilder builder(file);
  while (true) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) return SyntaxError(parser, builder, text);
    const absl::Cleanup delete_event = [&] { yaml_event_delete(&event); };
    if (event.type == YAML_STREAM_END_EVENT) return builder.Root();
    RETURN_IF_ERROR(builder.Add(event));
  }
}

}  // namespace picket
