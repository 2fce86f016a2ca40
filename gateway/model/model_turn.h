// One request to a model and its reply, whatever carries them.
#ifndef PICKET_GATEWAY_MODEL_MODEL_TURN_H_
#define PICKET_GATEWAY_MODEL_MODEL_TURN_H_

#include <memory>
#include <string>

#include "audit/trail/node_key.h"
#include "gateway/model/model_state.h"

namespace picket {

// The error of a turn that takes the sandbox past its token limit, or comes after that.
absl::Status TokenLimitError();

class ModelTurn {
 public:
  // With ModelApi::kUnknown, the reply's first event tells which it is.
  ModelTurn(ModelState& state, std::shared_ptr<ModelReporter> reporter, ModelApi api);
  ModelTurn(const ModelTurn&) = delete;
  ModelTurn& operator=(const ModelTurn&) = delete;
  ~ModelTurn() { End(); }

  // `text` is the request as JSON. Reports the tool results in it. Returns whether it has changed
  // the request.
  bool ReadRequest(absl::string_view text, Json& request);
  // For a reply that is fetched afterwards, perhaps many times, and must be counted once.
  void NoteFetched() { is_fetched_ = true; }
  void NoteModel(std::string model) { record_.model = std::move(model); }
  void NoteStatus(int status) { record_.status = status; }
  // Takes each piece of the reply, for its size and its digest.
  void NoteReplyBytes(absl::string_view bytes);

  // As ReplyFormat's. They also fail at the token limit, and nothing of that event may pass then.
  absl::Status ReadEvent(ApiEvent event, ApiEvents& out);
  absl::Status ReadWhole(ApiEvent& reply);
  // Call it where the reply ends. Fails if it was of no known API, or the limit needs its count.
  absl::Status CheckEnd() const;
  bool is_over() const;

  // Reports the turn, unless that has been done.
  void End();

 private:
  void ReportResults(const Json& request, std::vector<const Json*>& reported);
  void ReadPrompt(const Json& request, const std::vector<const Json*>& results);
  bool AddOwedResults(Json& request);
  absl::Status ChooseFormat(const Json& data);
  absl::Status AfterReading();
  void Spend(int64_t total);
  bool has_error_status() const { return record_.status.value_or(200) / 100 != 2; }

  ModelState& state_;
  const std::shared_ptr<ModelReporter> reporter_;
  ModelApi api_;
  std::unique_ptr<ReplyFormat> format_;
  ModelRecord record_;
  Sha256Stream reply_digest_;
  std::string conversation_;
  size_t prompt_text_bytes_ = 0;
  size_t call_bytes_ = 0;
  size_t calls_ = 0;
  size_t noted_results_ = 0;
  int64_t spent_ = 0;
  bool hides_usage_ = false;
  bool is_fetched_ = false;
  bool is_counted_before_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_MODEL_TURN_H_
