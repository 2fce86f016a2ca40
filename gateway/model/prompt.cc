#include "gateway/model/prompt.h"

namespace picket {

namespace {

// Code Assist wraps Gemini's request.
const Json& UnwrappedRequest(const Json& request) {
  return FieldOf(request, "request").is_object() ? FieldOf(request, "request") : request;
}

const Json& MessagesOf(const Json& request) {
  for (const char* key : {"messages", "contents"}) {
    if (request.contains(key)) return FieldOf(request, key);
  }
  return FieldOf(request, "input");
}

// Follows the fields in which the APIs keep what people and tools have written, and so passes over
// images, signatures and the model's own calls.
void VisitTexts(const Json& value, const std::function<void(const std::string&)>& visit) {
  if (value.is_string()) visit(value.get_ref<const std::string&>());
  if (value.is_array()) {
    for (const Json& item : value) VisitTexts(item, visit);
  }
  if (!value.is_object()) return;
  for (const char* key : {"text", "content", "parts", "output", "stdout", "stderr"})
    VisitTexts(FieldOf(value, key), visit);
  if (const Json& response = FieldOf(FieldOf(value, "functionResponse"), "response");
      !response.is_null())
    visit(response.size() == 1 && response.front().is_string() ? response.front().get<std::string>()
                                                               : response.dump());
}

void AddResult(const Json& item, std::vector<PromptResult>& results) {
  const std::string type = TextOf(item, "type");
  const Json& response = FieldOf(item, "functionResponse");
  if (type == "tool_result") {
    results.push_back({TextOf(item, "tool_use_id"), "", FieldOf(item, "is_error") == true, &item});
  } else if (type.ends_with("_output")) {
    results.push_back({TextOf(item, "call_id"), "", TextOf(item, "status") == "failed", &item});
  } else if (item.contains("tool_call_id")) {
    results.push_back({TextOf(item, "tool_call_id"), "", false, &item});
  } else if (response.is_object()) {
    results.push_back({TextOf(response, "id"), TextOf(response, "name"),
                       FieldOf(response, "response").contains("error"), &item});
  }
}

}  // namespace

std::string PromptResult::Text() const {
  std::string text;
  VisitTexts(*holder, [&text](const std::string& part) {
    text.append(text.empty() ? "" : "\n").append(part);
  });
  return text;
}

std::vector<PromptResult> ResultsIn(const Json& request) {
  std::vector<PromptResult> results;
  for (const Json& message : MessagesOf(UnwrappedRequest(request))) {
    // Results that are known only by name answer the model's last calls.
    if (TextOf(message, "role") == "model") results.clear();
    AddResult(message, results);
    for (const char* key : {"content", "parts"}) {
      for (const Json& item : FieldOf(message, key)) AddResult(item, results);
    }
  }
  return results;
}

void ForEachPromptText(const Json& request, const PromptVisitor& visit) {
  const Json& inner = UnwrappedRequest(request);
  size_t position = 0;
  const auto visit_all = [&](const std::string& role, const Json& value) {
    VisitTexts(value, [&](const std::string& text) { visit(role, position, text); });
  };
  for (const char* key : {"system", "instructions", "systemInstruction", "system_instruction"})
    visit_all("system", FieldOf(inner, key));
  for (const Json& message : MessagesOf(inner)) {
    position++;
    visit_all(TextOf(message, "role", message.contains("call_id") ? "tool" : "user"), message);
  }
}

}  // namespace picket
