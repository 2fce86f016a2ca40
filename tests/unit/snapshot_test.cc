#include "sandbox-launcher/snapshots/snapshot.h"

#include <gmock/gmock.h>

#include <string>

#include "tests/support/scratch.h"

namespace picket {
namespace {

TEST(Snapshot, KeepsFoldersTogetherAndTellsAbsentFromUnknown) {
  const FileVersion file{.mode = S_IFREG};
  const FileVersion directory{.mode = S_IFDIR};
  const Scratch folder;
  const std::string saved = folder.PathOf("one.tree");
  ASSERT_TRUE(Snapshot({{"/w/a.b", directory},
                        {"/w/a/\xff", file},
                        {"/w", directory},
                        {"/w/out", {.mode = S_IFDIR, .state = FileVersion::State::kIgnored}},
                        {"/w/a", directory},
                        {"/w/a.b", file}})
                  .Save(saved)
                  .ok());
  const Snapshot snapshot = Must(Snapshot::Load(saved));
  EXPECT_EQ(snapshot.Within("/w/a").size(), 2U);
  EXPECT_TRUE(snapshot.Lookup("/w/a.b").has_content());
  EXPECT_TRUE(AreSame(snapshot.Lookup("/w/a/b/c"), {}));
  EXPECT_TRUE(snapshot.Lookup("/w/out/a").is_unknown());
  EXPECT_TRUE(snapshot.Lookup("/other").is_unknown());

  const std::string bytes = folder.Read("one.tree");
  EXPECT_FALSE(Snapshot::Load(folder.Write("cut.tree", bytes.substr(0, bytes.size() - 2))).ok());
}

}  // namespace
}  // namespace picket
