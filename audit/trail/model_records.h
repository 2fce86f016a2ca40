// The records of what a model was asked, and what it asked for. docs/models.md describes each
// field.
#ifndef PICKET_AUDIT_TRAIL_MODEL_RECORDS_H_
#define PICKET_AUDIT_TRAIL_MODEL_RECORDS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/json_fields.h"

namespace picket {

// One request to a model, and its reply. It follows the reply's tool calls.
struct ModelRecord {
  static constexpr const char* kType = "model";

  int64_t turn = 0;
  std::string host;
  uint32_t connection = 0;
  std::optional<std::string> api;
  std::optional<std::string> model;
  std::optional<int> status;
  std::optional<std::string> stop_reason;
  std::optional<bool> incomplete;
  std::optional<int64_t> input_tokens;
  std::optional<int64_t> output_tokens;
  std::optional<int64_t> cached_tokens;
  std::optional<int64_t> cache_write_tokens;
  int64_t total_tokens = 0;  // what the limit counts
  std::optional<bool> estimated;
  uint64_t prompt_bytes = 0;
  std::string prompt_sha256;
  uint64_t reply_bytes = 0;
  std::string reply_sha256;
  // Only `model: full` keeps the rest.
  std::optional<Json> prompt;
  std::optional<std::string> reply;
  std::optional<bool> text_cut;
  PICKET_FIELDS(turn, host, connection, api, model, status, stop_reason, incomplete, input_tokens,
                output_tokens, cached_tokens, cache_write_tokens, total_tokens, estimated,
                prompt_bytes, prompt_sha256, reply_bytes, reply_sha256, prompt, reply, text_cut)
};

struct ToolRecord {
  static constexpr const char* kType = "tool";

  std::string id;
  std::string name;
  Json input;
  std::optional<bool> input_cut;
  uint64_t input_bytes = 0;
  std::string input_sha256;
  std::optional<int64_t> turn;  // a call to an MCP server has none
  std::string host;
  uint32_t connection = 0;
  std::optional<bool> mcp;
  std::optional<bool> hosted;  // the model's provider has run it
  std::optional<uint16_t> repeats;
  PICKET_FIELDS(id, name, input, input_cut, input_bytes, input_sha256, turn, host, connection, mcp,
                hosted, repeats)
};

// What the agent told the model of a call, or an MCP server told the agent.
struct ToolResultRecord {
  static constexpr const char* kType = "tool_result";

  std::string id;
  std::optional<bool> mcp;
  std::optional<bool> failed;
  uint64_t bytes = 0;
  std::string sha256;
  std::optional<std::string> text;
  std::optional<bool> text_cut;
  PICKET_FIELDS(id, mcp, failed, bytes, sha256, text, text_cut)
};

// How an exec came to be linked to a tool call.
struct ToolLink {
  static constexpr const char* kCommand = "command";      // it runs the call's whole command
  static constexpr const char* kPart = "part";            // it runs one of that command's parts
  static constexpr const char* kArgument = "argument";    // a text of the call is an argument
  static constexpr const char* kAncestor = "ancestor";    // it descends from a linked exec
  static constexpr const char* kAmbiguous = "ambiguous";  // several calls fit, so none is named
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_MODEL_RECORDS_H_
