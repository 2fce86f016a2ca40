#include "agent/recording/rule_amender.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "policy/parse/restore.h"

namespace picket {

absl::StatusOr<std::unique_ptr<RuleAmender>> RuleAmender::Create(const Json& start) {
  const Json& described = FieldOf(start, "policy");
  if (std::ranges::none_of(FieldOf(described, "rules"),
                           [](const Json& rule) { return rule.contains("user_space"); }))
    return nullptr;
  ASSIGN_OR_RETURN(const Policy policy, RestorePolicy(described));
  auto judge = std::make_unique<RuleAmender>();
  ASSIGN_OR_RETURN(judge->user_rules_, UserRuleEvaluator::Create(policy.rules, start));
  for (const Rule& rule : policy.rules) {
    judge->actions_.push_back(rule.action);
    judge->modes_.push_back(rule.mode);
  }
  return judge;
}

void RuleAmender::Recall(const Record& record) {
  if (deed_.Read(record)) family_.Track(deed_);
}

std::string RuleAmender::Amend(const EventView& event, const Fields& fields) {
  if (!record_
           .Parse(absl::StrCat(R"({"seq":0,"type":")", kKindNames.at(event->kind), "\"",
                               fields.text(), "}"))
           .ok() ||
      !deed_.Read(record_))
    return "";
  const std::vector<size_t> hits = user_rules_.Judge(deed_, family_.Track(deed_), deed_.marks);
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
