// Which links widen which patterns.
#include "policy/compile/links.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "policy/compile/compile.h"
#include "policy/evaluate/evaluator.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

class LinksInRules : public ::testing::Test {
 protected:
  void Link(const std::string& name, const std::string& target) const {
    const std::filesystem::path path = top_.PathOf(name);
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::create_symlink(target, path);
  }

  // `rule` lacks its ID and its braces. A pod's root is the scratch folder.
  absl::Status Resolve(const std::string& rule, bool pod = false, const std::string& more = "") {
    policy_ = Must(PolicyFrom(absl::StrCat(more, "\nrules: [{id: r, ", rule, "}]")));
    if (pod) policy_.tier = TierName::kPod;
    anchors_ = {pod ? "/w" : top_.PathOf("w"), "/h"};
    return ResolveLinks(policy_, anchors_, pod ? top_.path() : "");
  }

  bool Hits(const Event& event) const {
    return !Must(Evaluator::Create(Must(Compile(policy_.rules)), anchors_))
                ->Judge(event)
                .rules.empty();
  }
  bool HitsRead(const std::string& path) const {
    return Hits({.kind = PK_FILE, .path = path, .access = PK_READ, .facts = PK_EXISTS});
  }

  Scratch top_;
  Policy policy_;
  Anchors anchors_;
};

TEST_F(LinksInRules, ALongChainIsAnErrorButNeverInAPodAndALoopIsNone) {
  for (int i = 0; i < 100; ++i) Link(absl::StrCat("w/l", i), absl::StrCat("l", i + 1));
  Link("w/loop", "loop");
  Link("w/good", "real");
  const std::string chain = "on: file, match: {path: ['${workspace}/l0/', '${workspace}/good']}";
  EXPECT_THAT(std::string(Resolve(chain).message()),
              ::testing::HasSubstr("is a chain of more than 40 links"));
  EXPECT_TRUE(Resolve("on: file, match: {path: '${workspace}/loop/'}").ok());
  ASSERT_TRUE(Resolve(chain, true).ok());
  EXPECT_TRUE(HitsRead("/w/real"));
}

TEST_F(LinksInRules, APodsLinksCannotMakeItsPolicyInvalid) {
  std::string stars;
  std::string letters;
  for (int i = 0; i < 1900; ++i) stars += "/*";
  for (int i = 0; i < 1900; ++i) letters += "/a";
  Link("w/escaped", stars);
  Link("w/globs", letters);
  Link("w/good", "real");
  ASSERT_TRUE(Resolve("on: file, ignore_case: true, match: {path: ['${workspace}/escaped', "
                      "'${workspace}/globs', '${workspace}/good']}",
                      true)
                  .ok());
  EXPECT_TRUE(HitsRead("/w/real"));
}

TEST_F(LinksInRules, OnlyALinkThatNoWorkloadCouldWriteWidensAnException) {
  for (const char* place : {"w", "rw", "ro"}) Link(absl::StrCat(place, "/link"), "../secret");
  Link("ro/onward", "../rw/link");
  const std::string mounts = absl::StrCat("sandbox: {mounts: [{path: ", top_.PathOf("rw"),
                                          ", access: write}, {path: ", top_.PathOf("ro"), "}]}");
  const std::string secret = top_.PathOf("secret");
  for (const std::string link : {"w/link", "rw/link", "ro/onward", "ro/link"}) {
    ASSERT_TRUE(Resolve("on: file, except: {path: " + top_.PathOf(link) + "}", false, mounts).ok());
    EXPECT_EQ(HitsRead(secret), link != "ro/link") << link;
    ASSERT_TRUE(
        Resolve("on: exec, except: {program: " + top_.PathOf(link) + "}", false, mounts).ok());
    EXPECT_EQ(Hits({.program = {secret, secret}}), link != "ro/link") << link;
  }
  ASSERT_TRUE(Resolve("on: file, except: {path: /rw/link}", true).ok());
  EXPECT_TRUE(HitsRead("/secret"));
}

TEST_F(LinksInRules, WildcardsCoverWhatIsBehindTheLinksThatTheyMatch) {
  for (const char* file : {"a", "b", "c", "d", "e", "data/f1.key", "data/f.key", "keys/id_rsa"})
    top_.Write(absl::StrCat("w/", file), "");
  Link("w/x/y/z/.env", "../../../a");
  Link("w/x/private", "../data");
  Link("w/data/g2.key", "../b");
  Link("w/node_modules/p/.env", "../../c");
  Link("w/.env.example", "d");
  Link("w/other", "e");
  Link("w/.ssh", "keys");
  ASSERT_TRUE(Resolve("on: file, match: {path: ['.env*', '**/private/?[0-9].key']}, except: {path: "
                      "['*.example', '**/node_modules/**']}")
                  .ok());
  for (const char* file : {"w/a", "w/b", "w/data/f1.key", "w/keys/id_rsa"})
    EXPECT_TRUE(HitsRead(top_.PathOf(file))) << file;
  for (const char* file : {"w/c", "w/d", "w/e", "w/data/f.key"})
    EXPECT_FALSE(HitsRead(top_.PathOf(file))) << file;
}

}  // namespace
}  // namespace picket
