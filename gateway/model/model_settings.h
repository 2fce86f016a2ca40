// What a policy asks of the gateway about models.
#ifndef PICKET_GATEWAY_MODEL_MODEL_SETTINGS_H_
#define PICKET_GATEWAY_MODEL_MODEL_SETTINGS_H_

#include <vector>

#include "policy/compile/model_hosts.h"

namespace picket {

struct ModelSettings {
  static ModelSettings Of(const Policy& policy) {
    ModelSettings settings{WatchedHosts(policy), policy.model_detail,
                           policy.limits.tokens.value_or(-1)};
    settings.refuses_unread = policy.limits.tokens.has_value();
    for (const Rule& rule : policy.rules) {
      if (rule.kind != PK_TOOL) continue;
      settings.holds_calls |= rule.blocks();
      settings.judges_calls |= rule.blocks() || !rule.marks.empty();
    }
    settings.refuses_unread |= settings.judges_calls;
    return settings;
  }

  bool is_watching() const { return !hosts.empty(); }

  std::vector<WatchedHost> hosts;
  ModelDetail detail = ModelDetail::kNone;
  int64_t token_limit = -1;
  bool holds_calls = false;     // a rule could deny a call
  bool judges_calls = false;    // or set a mark
  bool refuses_unread = false;  // such a rule, or the token limit, depends on a model's traffic
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_MODEL_SETTINGS_H_
