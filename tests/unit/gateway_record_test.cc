#include "agent/recording/gateway_record.h"

#include <gmock/gmock.h>

#include "tests/support/scratch.h"

namespace picket {
namespace {

absl::StatusOr<GatewayRecord> ParseReport(const Json& changes) {
  Json report = ToJson(ActionReport{.record = {.type = NetworkAction::Type::kDns, .host = "a.test"},
                                    .process = {1, 0, 2, 99},
                                    .verdict = PK_DENY,
                                    .rules = {3}});
  report.merge_patch(changes);
  ASSIGN_OR_RETURN(const ActionReport typed, FromJson<ActionReport>(report));
  return GatewayRecord::Parse(typed, 4);
}

TEST(GatewayRecord, AGatewayCannotForgeOtherRecordsOrFields) {
  EXPECT_EQ(Must(ParseReport({{"record", {{"seq", 0}}}})).fields().text(),
            Fields().Text("host", "a.test").text());
  for (const char* forged : {R"({"record": {"type": "end"}})", R"({"rules": [4]})",
                             R"({"deciding_rule": -1})", R"({"deciding_rule": 4})",
                             R"({"verdict": 9})", R"({"enforced": 4})", R"({"process": [1]})"})
    EXPECT_FALSE(ParseReport(Json::parse(forged)).ok()) << forged;
}

}  // namespace

}  // namespace picket
