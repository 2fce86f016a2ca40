#include "sandbox-launcher/pipeline/fingerprint.h"

#include <algorithm>
#include <string>
#include <utility>

#include "audit/trail/node_key.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "policy/describe.h"

namespace picket {

namespace {

std::string FingerprintWith(const Json& policy, const Step& step, const Json& inputs) {
  Json all = {step.command, policy, inputs, step.output.size, step.output.files};
  for (const Value& name : step.output.names) all.push_back(name.text);
  for (const EnvRequest& variable : step.policy.env) all.push_back(variable.value.value_or(""));
  return Sha256(ToLine(all));
}

Json RulesOfRun(const std::string& trail) {
  absl::StatusOr<TrailReader> reader = TrailReader::OpenStored(FindStored(trail).value_or(trail));
  Record first;
  if (!reader.ok() || !reader->Next(first).value_or(false)) return Json::array();
  return FieldOf(FieldOf(FromLine(first.line()), "policy"), "rules");
}

}  // namespace

std::string FingerprintOf(const Step& step, const Json& inputs) {
  return FingerprintWith(Describe(step.policy), step, inputs);
}

bool HasFingerprint(const Step& step, const Json& inputs, const std::string& fingerprint,
                    const std::string& trail) {
  if (fingerprint == FingerprintOf(step, inputs)) return true;
  Json policy = Describe(step.policy);
  for (Json earlier : RulesOfRun(trail)) {
    const auto rule = std::ranges::find(step.policy.rules, TextOf(earlier, "id"), &Rule::id);
    if (rule == step.policy.rules.end() || !rule->built_in) continue;
    Json& described = policy["rules"][rule - step.policy.rules.begin()];
    // These are the user's to choose.
    for (const char* key : {"action", "mode"}) earlier[key] = described[key];
    described = std::move(earlier);
  }
  return fingerprint == FingerprintWith(policy, step, inputs);
}

}  // namespace picket
