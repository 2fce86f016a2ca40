#include "audit/analysis/recorded_event.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "audit/trail/parsed_record.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

using Element = simdjson::dom::element;

// Each of a record's names meets dozens of literals. This comparison is inlined, unlike a view's.
struct FieldName {
  std::string_view text;
  [[gnu::always_inline]] bool operator==(const char* literal) const {
    return text.size() == std::strlen(literal) &&
           std::memcmp(text.data(), literal, std::strlen(literal)) == 0;
  }
};

absl::string_view ViewOf(const Element& value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? absl::string_view(text.data(), text.size()) : "";
}

int64_t IntegerOf(const Element& value) {
  int64_t number = 0;
  return value.get(number) == simdjson::SUCCESS ? number : 0;
}

bool IsTrue(const Element& value) {
  bool flag = false;
  return value.get(flag) == simdjson::SUCCESS && flag;
}

// The exact bytes come after the text, and replace it.
void ReadText(const Element& value, bool encoded, std::string& text) {
  const absl::string_view view = ViewOf(value);
  if (!encoded || !absl::Base64Unescape(view, &text)) text.assign(view.data(), view.size());
}

void ReadTexts(const Element& value, bool encoded, std::vector<std::string>& texts) {
  texts.clear();
  if (simdjson::dom::array items; value.get(items) == simdjson::SUCCESS) {
    for (const Element item : items) ReadText(item, encoded, texts.emplace_back());
  }
}

template <size_t N>
uint32_t BitOf(absl::string_view name, const Names<N>& names) {
  const size_t index = std::ranges::find(names, name) - names.begin();
  return index < N ? 1U << index : 0;
}

template <size_t N>
uint32_t BitsIn(const Element& value, const Names<N>& names) {
  uint32_t bits = 0;
  if (simdjson::dom::array items; value.get(items) == simdjson::SUCCESS) {
    for (const Element item : items) bits |= BitOf(ViewOf(item), names);
  }
  return bits;
}

template <typename Visit>
void ForEachField(const Element& value, Visit visit) {
  if (simdjson::dom::object fields; value.get(fields) == simdjson::SUCCESS) {
    for (const auto [name, field] : fields) {
      const bool encoded = name.ends_with("_base64");
      visit(FieldName{name.substr(0, name.size() - (encoded ? 7 : 0))}, field, encoded);
    }
  }
}

void ReadProcess(const Element& process, RecordedEvent& deed) {
  Program& program = deed.event.program;
  ForEachField(process, [&](FieldName name, const Element& value, bool encoded) {
    if (name == "id") deed.process = ViewOf(value);
    if (name == "parent_id") deed.parent_process = ViewOf(value);
    if (name == "program") ReadText(value, encoded, program.path);
    if (name == "invoked_as") ReadText(value, encoded, program.invoked_as);
    if (name == "interpreter") ReadText(value, encoded, program.interpreter);
  });
}

void ReadForebears(const Element& lists, std::vector<Program>& forebears) {
  ForEachField(lists, [&](FieldName name, const Element& value, bool encoded) {
    std::vector<std::string> texts;
    ReadTexts(value, encoded, texts);
    forebears.resize(std::max(forebears.size(), texts.size()));
    for (size_t i = 0; i < texts.size(); ++i) {
      if (name == "program") forebears[i].path = texts[i];
      if (name == "invoked_as") forebears[i].invoked_as = texts[i];
      if (name == "interpreter") forebears[i].interpreter = texts[i];
    }
  });
}

void ReadAction(FieldName name, const Element& value, bool encoded, Event& event) {
  const auto set_fact = [&](uint8_t fact, bool holds) {
    event.facts = holds ? event.facts | fact : event.facts & ~fact;
  };
  if (name == "path") ReadText(value, encoded, event.path);
  if (name == "target" || name == "method") ReadText(value, encoded, event.target);
  if (name == "host") ReadText(value, encoded, event.host);
  if (name == "args") ReadTexts(value, encoded, event.args);
  if (name == "access") event.access = BitsIn(value, kAccessNames);
  if (name == "protocol") event.protocol = BitOf(ViewOf(value), kProtocolNames);
  if (name == "port") event.port = IntegerOf(value);
  if (name == "ip") event.address = Address::Parse(ViewOf(value)).value_or(Address());
  if (name == "written") set_fact(PK_WRITTEN, IsTrue(value));
  if (name == "stdin") set_fact(PK_STDIN_PIPE, true);
  if (name == "exists") set_fact(PK_EXISTS, IsTrue(value));
  if (name == "outside") set_fact(PK_OUTSIDE, IsTrue(value));
  if (name == "exchange") event.flags = PK_EXCHANGE;
  if (name == "already_open") event.counts = false;
  if (name == "mono") event.mono = absl::Nanoseconds(IntegerOf(value));
  // Whether the lineage was whole follows from the earlier records.
  if (name == "truncated")
    event.unknown = BitsIn(value, kUnknownNames) &
                    ~(PK_UNKNOWN_PARENT | PK_UNKNOWN_ANCESTOR | PK_UNKNOWN_RULES);
}

}  // namespace

bool RecordedEvent::Read(const Record& record) {
  event.facts = PK_EXISTS;
  event.counts = true;
  event.access = event.protocol = event.flags = event.port = event.unknown = event.error = 0;
  event.address = {};
  for (std::string* text : {&event.path, &event.target, &event.host, &event.program.path,
                            &event.program.invoked_as, &event.program.interpreter, &cwd})
    text->clear();
  for (std::vector<std::string>* texts : {&event.args, &marks, &rules, &parent_args})
    texts->clear();
  forebears.clear();
  type = process = parent_process = "";
  verdict = PK_RECORD;
  folded = 0;
  refused = failed = probe = inbound = of_runtime = of_guard = false;
  absl::string_view error;
  bool resolved = true;
  ForEachField(record.parsed().root, [&](FieldName name, const Element& value, bool encoded) {
    ReadAction(name, value, encoded, event);
    if (name == "type") type = ViewOf(value);
    if (name == "process") ReadProcess(value, *this);
    if (name == "verdict")
      verdict = static_cast<pk_action>(
          std::countr_zero(BitOf(ViewOf(value), kActionNames) | 1U << 5) % 5);
    if (name == "outcome") refused = ViewOf(value) == "refused";
    if (name == "rules") ReadTexts(value, false, rules);
    if (name == "marks") ReadTexts(value, false, marks);
    if (name == "cwd") ReadText(value, encoded, cwd);
    if (name == "forebears") ReadForebears(value, forebears);
    if (name == "parent_args") ReadTexts(value, encoded, parent_args);
    if (name == "errno") error = ViewOf(value);
    if (name == "resolved") resolved = IsTrue(value);
    if (name == "folded") folded = IntegerOf(value);
    if (name == "probe") probe = true;
    if (name == "inbound") inbound = true;
    if (name == "sensor") of_runtime = ViewOf(value) == "host";
    if (name == "why") of_guard = true;
  });
  // One that was found running counts as born there, with its own program.
  const uint32_t kind = type == "process" ? 1U << PK_FORK : BitOf(type, kKindNames);
  if (kind == 0) return false;
  event.kind = static_cast<pk_kind>(std::countr_zero(kind));
  failed = !error.empty();
  // A move's `read` was the verdict's doing. One that an LSM hook judged had not failed yet.
  if (event.kind == PK_FILE && !event.target.empty()) event.access &= ~PK_READ;
  if (failed && !resolved)
    event.error = error == "EBUSY" || error == "EXDEV" || error == "EROFS" ? EBUSY : EINVAL;
  if (event.kind != PK_SYSCALL) return true;
  event.syscall = SyscallNumber(std::string(record.Text("/name")));
  event.arguments = ArgumentsShowing(event.syscall, record.Texts("/flags"));
  event.facts = failed ? PK_FAILED : 0;
  return true;
}

}  // namespace picket
