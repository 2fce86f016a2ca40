// The tool calls in a request to an MCP server, and the server's answer.
#ifndef PICKET_GATEWAY_MODEL_MCP_CALL_H_
#define PICKET_GATEWAY_MODEL_MCP_CALL_H_

#include <memory>
#include <string>

#include "audit/trail/node_key.h"
#include "gateway/model/model_state.h"

namespace picket {

class McpCall {
 public:
  // Whether this JSON-RPC message, or any in this batch, calls a tool.
  static bool IsIn(const Json& request);

  McpCall(ModelState& state, std::shared_ptr<ModelReporter> reporter)
      : state_(state), reporter_(std::move(reporter)) {}
  McpCall(const McpCall&) = delete;
  McpCall& operator=(const McpCall&) = delete;
  ~McpCall() { End(); }

  // Judges the calls. Returns the JSON-RPC answer to one that is denied, or null.
  absl::StatusOr<Json> Judge(const Json& request);
  void NoteStatus(int status) { status_ = status; }
  void NoteReplyBytes(absl::string_view bytes);
  // Reports the result, unless that has been done.
  void End();

 private:
  ModelState& state_;
  const std::shared_ptr<ModelReporter> reporter_;
  std::string id_;
  int status_ = 0;
  uint64_t bytes_ = 0;
  Sha256Stream digest_;
  std::string text_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_MCP_CALL_H_
