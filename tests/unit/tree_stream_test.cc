// What a hostile sandbox could send to `picket cp`.
#include "sandbox-launcher/init/tree_stream.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/files.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

std::string TreeEntry(uint32_t mode, const std::string& name, const std::string& content = "") {
  const std::array<uint32_t, 4> head = {mode, static_cast<uint32_t>(name.size()),
                                        static_cast<uint32_t>(content.size()), 0};
  return std::string(reinterpret_cast<const char*>(head.data()), sizeof(head)) + name + content;
}

std::string TreeFolder(const std::string& name, const std::string& entries) {
  return TreeEntry(S_IFDIR | 0755, name) + entries + TreeEntry(0, "");
}

// Receives it into the scratch folder's `into`. Returns whether there was no failure.
bool ReceiveTree(std::string bytes, const Scratch& scratch) {
  std::FILE* stream = fmemopen(bytes.data(), bytes.size(), "r");
  TreeReceiver receiver(stream, TreeReceiver::Side::kHost);
  receiver.Receive(AT_FDCWD, scratch.PathOf("into"));
  std::fclose(stream);
  return receiver.failures().empty();
}

TEST(TreeStream, NothingIsWrittenOutsideTheCopy) {
  const std::string file = TreeEntry(S_IFREG | 0644, "victim", "changed");
  for (const std::string& bytes :
       {TreeEntry(S_IFREG | 0644, "../victim", "changed"), TreeFolder("..", file),
        TreeFolder("top", TreeFolder("..", TreeFolder("..", file))), TreeFolder("planted", file),
        TreeFolder("top", TreeEntry(S_IFLNK | 0777, "up", "../..") + TreeFolder("up", file)),
        TreeFolder("top", TreeEntry(S_IFLNK | 0777, "here", ".") +
                              TreeEntry(S_IFLNK | 0777, "up", "here/..")),
        TreeEntry(S_IFCHR | 0666, "device")}) {
    const Scratch scratch;
    scratch.Write("victim", "mine");
    scratch.Write("into/other", "");
    std::filesystem::create_symlink("..", scratch.PathOf("into/planted"));
    EXPECT_FALSE(ReceiveTree(bytes, scratch)) << bytes;
    EXPECT_EQ(scratch.Read("victim"), "mine") << bytes;
    EXPECT_FALSE(std::filesystem::is_symlink(scratch.PathOf("into/top/up"))) << bytes;
  }
}

TEST(TreeStream, AFileIsReplacedOnlyByAWholeOneThatIsNotSetuid) {
  const Scratch scratch;
  scratch.Write("into/file", "mine");
  const std::string whole = TreeEntry(S_IFREG | S_ISUID | 0755, "file", "changed");
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_FALSE(ReceiveTree(whole.substr(0, size), scratch));
    EXPECT_EQ(scratch.Read("into/file"), "mine");
  }
  EXPECT_TRUE(ReceiveTree(whole, scratch));
  EXPECT_EQ(scratch.Read("into/file"), "changed");
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(scratch.PathOf("into/file")).permissions() & perms::set_uid,
            perms::none);
  EXPECT_THAT(ListFolder(scratch.PathOf("into")), ::testing::ElementsAre("file"));
}

}  // namespace

}  // namespace picket
