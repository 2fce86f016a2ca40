#include "policy/selector.h"

#include <fnmatch.h>

#include <algorithm>

namespace picket {

Labels LabelsOf(const Json& object) {
  Labels labels;
  for (const auto& [key, value] : object.items()) {
    if (value.is_string()) labels[key] = value.get<std::string>();
  }
  return labels;
}

bool MatchesAny(const std::vector<std::string>& globs, const std::string& text) {
  return std::ranges::any_of(globs, [&text](const std::string& glob) {
    return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
  });
}

Selector Selector::FromJson(const Json& described) {
  Selector selector{.namespaces = TextsOf(described, "namespaces")};
  const Json& labels = FieldOf(described, "labels");
  for (const auto& label : labels.items())
    selector.labels[label.key()] = TextsOf(labels, label.key().c_str());
  return selector;
}

Json Selector::ToJson() const { return {{"namespaces", namespaces}, {"labels", labels}}; }

bool Selector::Selects(const std::string& space, const Labels& given) const {
  return CoversNamespace(space) && std::ranges::all_of(labels, [&given](const auto& label) {
           const auto found = given.find(label.first);
           return found != given.end() && MatchesAny(label.second, found->second);
         });
}

}  // namespace picket
