// The webhook, and OTLP's logs as JSON over HTTP.

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "agent/http_client.h"
#include "agent/outputs/sink.h"
#include "base/json.h"
#include "base/text.h"

namespace picket {
namespace {

HttpClient::Result PostToOutput(const OutputConfig& config, std::string body) {
  HttpClient::Request request{.url = config.target,
                              .headers = config.headers,
                              .body = std::move(body),
                              .timeout = absl::Seconds(10),
                              .ca_file = config.ca,
                              .cert_file = config.cert,
                              .key_file = config.key};
  if (std::ranges::none_of(request.headers, [](const std::string& header) {
        return absl::StartsWithIgnoreCase(header, "Content-Type:");
      }))
    request.headers.emplace_back("Content-Type: application/json");
  return HttpClient::Fetch(request);
}

Delivery DeliveryOf(const HttpClient::Result& result, size_t records) {
  if (result.outcome.ok() && result.status >= 300)
    return {Error("the server redirects, with status ", result.status)};
  // A token that has expired is an outage, which someone will mend.
  const bool is_final =
      !result.outcome.ok() && !result.IsTransient() && result.status != 401 && result.status != 403;
  return {result.outcome, is_final ? records : 0, result.retry_after};
}

Json OtlpAttribute(const char* key, const std::string& value) {
  return {{"key", key}, {"value", {{"stringValue", value}}}};
}

Json OtlpLogRecord(const OutgoingRecord& record) {
  using Level = std::pair<int, const char*>;
  static const std::map<std::string, Level> kLevels = {
      {"", {9, "INFO"}}, {"high", {17, "ERROR"}}, {"critical", {21, "FATAL"}}};
  const Level level =
      kLevels.contains(record.severity) ? kLevels.at(record.severity) : Level(13, "WARN");
  return {{"timeUnixNano", absl::StrCat(absl::ToUnixNanos(record.time))},
          {"severityNumber", level.first},
          {"severityText", level.second},
          {"body", {{"stringValue", record.text}}},
          {"attributes",
           {OtlpAttribute("picket.sandbox", record.sandbox),
            OtlpAttribute("picket.type", record.type)}}};
}

Delivery ExportLogs(const OutputConfig& config, const std::string& host,
                    std::span<const OutgoingRecord> records) {
  Json scope = {{"scope", {{"name", "picket"}, {"version", PICKET_VERSION}}}};
  for (const OutgoingRecord& record : records) scope["logRecords"].push_back(OtlpLogRecord(record));
  Json resource = {
      {"resource",
       {{"attributes",
         {OtlpAttribute("service.name", "picket"), OtlpAttribute("host.name", host)}}}}};
  resource["scopeLogs"].push_back(std::move(scope));
  Json request;
  request["resourceLogs"].push_back(std::move(resource));
  const HttpClient::Result result = PostToOutput(config, request.dump());
  Delivery delivery = DeliveryOf(result, records.size());
  // The protocol allows a 64-bit number as a text too.
  const Json partial = FieldOf(Json::parse(result.body, nullptr, false), "partialSuccess");
  size_t rejected = 0;
  if (!absl::SimpleAtoi(TextOf(partial, "rejectedLogRecords"), &rejected))
    rejected = NumberOf(partial, "rejectedLogRecords");
  if (!delivery.status.ok() || rejected == 0) return delivery;
  return {Error("the collector rejects them: ", Quoted(TextOf(partial, "errorMessage"))),
          std::min(rejected, records.size())};
}

}  // namespace

Sink WebhookSink(const OutputConfig& config) {
  return {[config](std::span<const OutgoingRecord> records) {
    return DeliveryOf(PostToOutput(config, records[0].text), 1);
  }};
}

Sink OtlpSink(const OutputConfig& config, const std::string& host) {
  return {std::bind_front(ExportLogs, config, host), 512, absl::Milliseconds(200)};
}

}  // namespace picket
