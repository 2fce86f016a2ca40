#include "agent/containers/selection.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"

namespace picket {

namespace {

std::string SelectionPath(const StateFolder& state) { return state.path() + "/selection.json"; }

}  // namespace

PodName PodName::FromAnnotations(const Json& annotations) {
  return {TextOf(annotations, "io.kubernetes.cri.sandbox-namespace"),
          TextOf(annotations, "io.kubernetes.cri.sandbox-name")};
}

absl::StatusOr<std::optional<Selection>> Selection::Read(const StateFolder& state) {
  const absl::StatusOr<std::string> text = ReadFile(SelectionPath(state), 16 << 20);
  if (absl::IsNotFound(text.status())) return std::nullopt;
  RETURN_IF_ERROR(text.status());
  const Json stored = Json::parse(*text, nullptr, false);
  if (!FieldOf(stored, "selectors").is_array()) return Error(SelectionPath(state), " is damaged");
  const std::vector<std::string> pods = TextsOf(stored, "selected_pods");
  Selection selection{.exempt = TextsOf(stored, "exempt"),
                      .selected_pods = {pods.begin(), pods.end()},
                      .wait = absl::Milliseconds(NumberOf(stored, "wait_ms"))};
  for (const Json& selector : stored["selectors"])
    selection.selectors.push_back(Selector::FromJson(selector));
  return selection;
}

absl::Status Selection::Write(const StateFolder& state) const {
  Json stored = {{"selectors", Json::array()},
                 {"exempt", exempt},
                 {"selected_pods", selected_pods},
                 {"wait_ms", absl::ToInt64Milliseconds(wait)}};
  for (const Selector& selector : selectors) stored["selectors"].push_back(selector.ToJson());
  // The hook also runs for the containers of users who are not root.
  return ReplaceFile(SelectionPath(state), ToLine(stored), 0644);
}

void Selection::Remove(const StateFolder& state) { unlink(SelectionPath(state).c_str()); }

bool Selection::MaySelect(const PodName& pod) const {
  return !Exempts(pod) && std::ranges::any_of(selectors, [&pod](const Selector& selector) {
    return selector.CoversNamespace(pod.space);
  });
}

bool Selection::Selects(const PodName& pod, const Labels& labels) const {
  return !Exempts(pod) && std::ranges::any_of(selectors, [&](const Selector& selector) {
    return selector.Selects(pod.space, labels);
  });
}

}  // namespace picket
