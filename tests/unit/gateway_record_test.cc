#include "agent/recording/gateway_record.h"

#include <gmock/gmock.h>

#include "tests/support/scratch.h"

namespace picket {
namespace {

Json Report(const Json& changes) {
  Json report = {{"record", {{"type", "dns"}, {"host", "a.test"}}},
                 {"process", {1, 0, 2, 99}},
                 {"rules", {3}},
                 {"verdict", PK_DENY}};
  report.merge_patch(changes);
  return report;
}

TEST(GatewayRecord, AGatewayCannotForgeOtherRecordsOrFields) {
  EXPECT_EQ(Must(GatewayRecord::Parse(Report({{"record", {{"seq", 0}}}}), 4)).fields().text(),
            Fields().Text("host", "a.test").text());
  for (const char* forged :
       {R"({"record": {"type": "end"}})", R"({"rules": [4]})", R"({"deciding_rule": -1})",
        R"({"verdict": 9})", R"({"enforced": 4})", R"({"process": [1]})"})
    EXPECT_FALSE(GatewayRecord::Parse(Report(Json::parse(forged)), 4).ok()) << forged;
}

}  // namespace

}  // namespace picket
