// Which containers a policy is for. The OCI hook has this too, so it uses little else.
#ifndef PICKET_POLICY_SELECTOR_H_
#define PICKET_POLICY_SELECTOR_H_

#include <map>
#include <string>
#include <vector>

#include "base/json.h"

namespace picket {

using Labels = std::map<std::string, std::string>;

// Returns those of a JSON object's fields that are strings.
Labels LabelsOf(const Json& object);

// Whether the text matches one of the globs, which are as in a shell.
bool MatchesAny(const std::vector<std::string>& globs, const std::string& text);

struct Selector {
  static Selector FromJson(const Json& described);
  Json ToJson() const;

  // Whether the selector covers this namespace. Outside Kubernetes, a container's namespace is
  // empty.
  bool CoversNamespace(const std::string& space) const {
    return namespaces.empty() || MatchesAny(namespaces, space);
  }
  bool Selects(const std::string& space, const Labels& given) const;

  std::vector<std::string> namespaces;                     // globs; with none, any
  std::map<std::string, std::vector<std::string>> labels;  // each must match one of its globs
};

}  // namespace picket

#endif  // PICKET_POLICY_SELECTOR_H_
