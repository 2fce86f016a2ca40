#include "sandbox-launcher/workspace/trail_writes.h"

#include <gmock/gmock.h>

#include <string>

#include "tests/support/scratch.h"

namespace picket {
namespace {

TEST(TrailWrites, OnlyAWholeTrailClearsTheWorkload) {
  const Scratch folder;
  const auto after = [&folder](const std::string& fields) {
    return TrailWrites(folder.Write("t.jsonl", "{\"seq\":0," + fields + "}\n"));
  };
  EXPECT_FALSE(after(R"("type":"file","path":"/w/a","access":["read"])").MayHaveChanged("/w/a"));
  EXPECT_TRUE(after(R"("type":"file","path":"/w/a","access":["write"])").MayHaveChanged("/w/a"));
  EXPECT_TRUE(after(R"("type":"gap")").MayHaveChanged("/w/a"));
  EXPECT_TRUE(TrailWrites(folder.PathOf("absent.jsonl")).MayHaveChanged("/w/a"));

  const TrailWrites moved =
      after(R"("type":"file","path":"/w/a","target":"/w/link/hooks","access":["rename"])");
  EXPECT_TRUE(moved.MayHaveChanged("/w/a/inner"));
  EXPECT_FALSE(moved.MayHaveChanged("/w/.git/hooks/pre-commit"));
  EXPECT_TRUE(moved.MayHaveChangedByStealth("/w/.git/hooks/pre-commit", "/w"));
  EXPECT_FALSE(moved.MayHaveChangedByStealth("/w/.git/config", "/w"));
}

}  // namespace
}  // namespace picket
