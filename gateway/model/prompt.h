// Finds the texts and the tool results in a request to any of the models' APIs.
#ifndef PICKET_GATEWAY_MODEL_PROMPT_H_
#define PICKET_GATEWAY_MODEL_PROMPT_H_

#include <functional>
#include <string>
#include <vector>

#include "base/json.h"

namespace picket {

struct PromptResult {
  std::string id;
  std::string name;  // only Gemini gives it, whose calls may have no ID
  bool has_failed = false;
  const Json* holder = nullptr;

  std::string Text() const;
};

// Returns the results in the request's messages, in order. They point into the request.
std::vector<PromptResult> ResultsIn(const Json& request);

// Visits each text of the instructions and the messages, in order. `position` counts the messages.
using PromptVisitor =
    std::function<void(const std::string& role, size_t position, const std::string& text)>;
void ForEachPromptText(const Json& request, const PromptVisitor& visit);

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_PROMPT_H_
