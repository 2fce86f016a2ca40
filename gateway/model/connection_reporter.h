// Judges the tool calls on one connection, and sends its records of models to the agent.
#ifndef PICKET_GATEWAY_MODEL_CONNECTION_REPORTER_H_
#define PICKET_GATEWAY_MODEL_CONNECTION_REPORTER_H_

#include <string>

#include "gateway/model/model_state.h"
#include "gateway/tcp/connection_policy.h"

namespace picket {

class ConnectionReporter : public ModelReporter {
 public:
  // It copies what it needs of the connection, which may end first.
  ConnectionReporter(Judge& judge, const ConnectionPolicy& connection, std::string host)
      : judge_(judge),
        ticket_(connection.ticket()),
        action_(connection.Record()),
        host_(std::move(host)) {}

  std::string JudgeCall(const ToolCall& call, ToolRecord record, bool is_kept) override;
  void Report(ModelRecord record) override;
  void Report(ToolResultRecord record) override;
  void ReportUnread(const std::string& why, bool is_refused) override;
  void ReportTokenLimit() override { judge_.ReportTokenLimit(); }

 private:
  Judge& judge_;
  const pk_ticket ticket_;
  const NetworkAction action_;
  const std::string host_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_CONNECTION_REPORTER_H_
