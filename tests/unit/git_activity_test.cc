#include "sandbox-launcher/git/git_activity.h"

#include <gmock/gmock.h>

#include "tests/support/scratch.h"

namespace picket {
namespace {

TEST(GitActivity, OnlyAWholeTrailWithNoChangeToGitsFilesClearsARun) {
  const Scratch folder;
  const auto touched = [&folder](const std::string& fields) {
    return FindGitActivity(folder.Write("t.jsonl", "{\"seq\":0," + fields + "}\n")).touched;
  };
  EXPECT_FALSE(touched(R"("type":"file","path":"/w/.git/config","access":["read"])"));
  EXPECT_FALSE(touched(R"("type":"file","path":"/w/notes","access":["write"])"));
  EXPECT_TRUE(touched(R"("type":"file","path":"/w/.git/config","access":["read","write"])"));
  EXPECT_TRUE(touched(R"("type":"file","path":"/w/a","target":"/w/HEAD","access":["rename"])"));
  EXPECT_TRUE(touched(R"("type":"gap")"));
  EXPECT_TRUE(touched("damaged"));
  EXPECT_TRUE(FindGitActivity(folder.PathOf("absent.jsonl")).touched);
}

}  // namespace
}  // namespace picket
