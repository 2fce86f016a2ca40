// Runs the end-to-end tests. `--group=NAME` runs only those that are tagged for that group, and
// `--group=host` all that boot no microVM, but for the suites named InGuest.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <string>
#include <vector>

#include "tests/e2e/caller_account.h"
#include "tests/e2e/groups.h"

namespace picket {
namespace {

struct GroupTag {
  std::string_view suite;
  std::string_view test;
  TestGroup group;
};

std::vector<GroupTag>& GroupTags() {
  static std::vector<GroupTag> tags;
  return tags;
}

// A test's name without its parameter, and its tier if the parameter is one.
struct TestVariant {
  std::string_view suite;
  std::string_view test;
  std::string_view tier;
};

TestVariant VariantOf(const ::testing::TestInfo& info) {
  constexpr std::array<std::string_view, 4> kTiers = {"process", "container", "gvisor", "microvm"};
  const std::string_view name = info.name();
  const size_t slash = name.find('/');
  // A tier comes last in the parameter's name.
  const std::string_view parameter =
      slash == std::string_view::npos ? "" : name.substr(name.find_last_of("/_") + 1);
  return {.suite = info.test_suite_name(),
          .test = name.substr(0, slash),
          .tier = std::ranges::count(kTiers, parameter) != 0 ? parameter : ""};
}

bool IsInGroup(const TestVariant& variant, std::string_view group) {
  return std::ranges::any_of(GroupTags(), [&](const GroupTag& tag) {
    return tag.group.name == group && tag.suite == variant.suite &&
           (tag.test.empty() || tag.test == variant.test) &&
           (variant.tier.empty() || variant.tier == tag.group.tier ||
            (variant.tier == "container" && tag.group.with_container));
  });
}

bool BootsMicrovm(const TestVariant& variant) {
  return variant.tier == kMicrovmTier.tier || IsInGroup(variant, kMicrovmTier.name) ||
         IsInGroup(variant, kMicrovmSlow.name);
}

// The full names of the group's tests. There are none if the group is unknown.
std::vector<std::string> TestsOfGroup(std::string_view group) {
  std::vector<std::string> names;
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const ::testing::TestSuite& suite = *all.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const ::testing::TestInfo& info = *suite.GetTestInfo(j);
      const TestVariant variant = VariantOf(info);
      const bool is_for_host = !BootsMicrovm(variant) && !variant.suite.starts_with("InGuest");
      if (group == "host" ? is_for_host : IsInGroup(variant, group))
        names.push_back(absl::StrCat(suite.name(), ".", info.name()));
    }
  }
  return names;
}

}  // namespace

bool TagTests(std::string_view suite, std::string_view test,
              std::initializer_list<TestGroup> groups) {
  for (const TestGroup& group : groups) GroupTags().push_back({suite, test, group});
  return true;
}

}  // namespace picket

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  if (geteuid() == 0) picket::CreateCallerAccount();
  if (argc == 1) return RUN_ALL_TESTS();

  constexpr std::string_view kFlag = "--group=";
  const std::string_view argument = argv[1];
  if (argc > 2 || !argument.starts_with(kFlag) || GTEST_FLAG_GET(filter) != "*") {
    std::cerr << "usage: e2e-tests [--group=NAME | --gtest_filter=FILTER] [GTEST_FLAG...]\n";
    return 2;
  }
  const std::vector<std::string> tests = picket::TestsOfGroup(argument.substr(kFlag.size()));
  if (tests.empty()) {
    std::cerr << "e2e-tests: " << argument << " has no tests; tests/e2e/groups.h has the groups\n";
    return 2;
  }
  GTEST_FLAG_SET(filter, absl::StrJoin(tests, ":"));
  return RUN_ALL_TESTS();
}
