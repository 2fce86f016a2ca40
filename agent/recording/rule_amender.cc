#include "agent/recording/rule_amender.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "policy/compile/rule_needs.h"
#include "policy/parse/restore.h"

namespace picket {

absl::StatusOr<std::unique_ptr<RuleAmender>> RuleAmender::Create(const StartRecord& start) {
  if (std::ranges::none_of(FieldOf(start.policy, "rules"),
                           [](const Json& rule) { return rule.contains("user_space"); }))
    return nullptr;
  ASSIGN_OR_RETURN(const Policy policy, RestorePolicy(start.policy));
  auto amender = std::make_unique<RuleAmender>();
  ASSIGN_OR_RETURN(amender->user_rules_, UserRuleEvaluator::Create(policy.rules, start));
  for (const Rule& rule : policy.rules) {
    amender->actions_.push_back(rule.action);
    amender->modes_.push_back(rule.mode);
    amender->needs_digests_ |= UsesField(rule, TextField::kSha256);
  }
  return amender;
}

std::string RuleAmender::Amend(const EventView& event, const Fields& fields,
                               const ProcessTable::Image& process) {
  if (!record_
           .Parse(absl::StrCat(R"({"seq":0,"type":")", kKindNames.at(event->kind), "\"",
                               fields.text(), "}"))
           .ok() ||
      !recorded_.Read(record_))
    return "";
  recorded_.event.mono = absl::Nanoseconds(event->mono_ns);
  const std::vector<size_t> hits = user_rules_.Judge(recorded_, process, recorded_.marks);
  if (hits.empty()) return "";
  OwnedEvent amended{*event.operator->(), std::string(event.Text({0, event->text_size})),
                     event.Rules()};
  pk_event& head = amended.head;
  for (const size_t rule : hits) {
    if (amended.rules.size() < PK_MAX_MATCHED) {
      amended.rules.push_back(rule);
    } else {
      head.unknown |= PK_UNKNOWN_RULES;
    }
    head.verdict = std::max<uint8_t>(head.verdict, actions_[rule]);
    if (modes_[rule] == Mode::kEnforce)
      head.enforced = std::max<uint8_t>(head.enforced, actions_[rule]);
  }
  return amended.Bytes();
}

}  // namespace picket
