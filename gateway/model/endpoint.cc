#include "gateway/model/endpoint.h"

#include "base/text.h"

namespace picket {

ModelEndpoint ModelEndpoint::Of(const std::string& method, const std::string& path) {
  const auto is = [&path](std::initializer_list<const char*> patterns) {
    return MatchesAny(path, patterns);
  };
  if (method == "GET" && is({"*/responses/resp_*"}) && !is({"*/responses/*/*"}))
    return {Type::kFetch, ModelApi::kResponses};
  if (method != "POST") return {};
  if (is({"*/count_tokens", "*/input_tokens", "*:countTokens", "*/count-tokens:*"}))
    return {Type::kCounting};
  if (is({"*/batches", "*:batchGenerateContent", "*/threads/*runs*", "*/interactions",
          "*/realtime/*", "*/model/*/invoke*", "*/model/*/converse*"}))
    return {Type::kUnread};
  // Adding to a thread or a conversation starts no turn.
  if (is({"*/threads/*", "*/conversations/*"})) return {};
  ModelEndpoint endpoint{Type::kTurn};
  if (is({"*/v1/messages", "*:rawPredict", "*:streamRawPredict"}))
    endpoint.api = ModelApi::kMessages;
  if (is({"*/responses", "*/responses/compact"})) endpoint.api = ModelApi::kResponses;
  if (is({"*/chat/completions"})) endpoint.api = ModelApi::kChat;
  if (is({"*:generateContent", "*:streamGenerateContent"})) endpoint.api = ModelApi::kGemini;
  if (endpoint.api == ModelApi::kUnknown) return {};
  if (is({"*/models/*:*"})) {
    const std::string last = path.substr(path.rfind('/') + 1);
    endpoint.model = last.substr(0, last.find(':'));
  }
  return endpoint;
}

}  // namespace picket
