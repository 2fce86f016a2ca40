#include "agent/outputs/outputs.h"

#include "agent/outputs/shipper.h"
#include "base/files.h"

namespace picket {

namespace {

Delivery WriteToStdout(std::span<const OutgoingRecord> records) {
  // A line at a time, so that the log's lines come only between records where both share a pipe.
  for (const OutgoingRecord& record : records) {
    if (absl::Status written = WriteAll(STDOUT_FILENO, record.text + "\n"); !written.ok())
      return {std::move(written)};
  }
  return {};
}

Sink SinkOf(const OutputConfig& config, const std::string& host) {
  if (config.kind == OutputConfig::kStdout) return {WriteToStdout, 1024};
  if (config.kind == OutputConfig::kSyslog) return SyslogSink(config, host);
  return config.kind == OutputConfig::kOtlp ? OtlpSink(config, host) : WebhookSink(config);
}

}  // namespace

Outputs::Outputs(const AgentConfig& config, const StateFolder& state, Metrics& metrics) {
  const std::string host = config.NodeName();
  for (const OutputConfig& output : config.outputs)
    shippers_.push_back(std::make_shared<Shipper>(output, SinkOf(output, host), state, metrics));
}

Outputs::~Outputs() {
  const auto now = std::chrono::steady_clock::now();
  for (const auto& shipper : shippers_) shipper->Close(now);
}

absl::Status Outputs::Start() {
  for (const auto& shipper : shippers_) RETURN_IF_ERROR(shipper->Start());
  return absl::OkStatus();
}

void Outputs::Follow(TrailWriter& writer, bool is_inherited) {
  if (shippers_.empty()) return;
  const std::string piece = NameOf(writer.path());
  for (const auto& shipper : shippers_) shipper->Follow(piece, is_inherited ? writer.size() : 0);
  writer.Observe([this, piece] {
    for (const auto& shipper : shippers_) shipper->NoteGrowth(piece);
  });
}

void Outputs::Measure() {
  for (const auto& shipper : shippers_) shipper->Measure();
}

}  // namespace picket
