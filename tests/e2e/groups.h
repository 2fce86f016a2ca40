// Tags that choose which end-to-end tests run in each QEMU guest, and on the microvm tier.
// Emulation is slow, so each of those runs only a group of the tests: `e2e-tests --group=NAME`.
//
// A tag names a fixture or a test's class, so renaming either without its tag fails to compile.
#ifndef PICKET_TESTS_E2E_GROUPS_H_
#define PICKET_TESTS_E2E_GROUPS_H_

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>
#include <type_traits>

namespace picket {

// A test that has a variant for each tier joins a group with the variant of the group's `tier`.
struct TestGroup {
  std::string_view name;
  std::string_view tier = "process";
  bool with_container = false;
};

// Guests have other verifiers and pure cgroup v2. The tests of enforcement run once under each set
// of hooks, and the conformance suite in every guest.
inline constexpr TestGroup kGuest61Tracepoints{.name = "linux-6.1-tracepoints"};
inline constexpr TestGroup kGuest61Lsm{.name = "linux-6.1-lsm"};
inline constexpr TestGroup kGuest612Lsm{.name = "linux-6.12-lsm"};
// As a stock Ubuntu is booted: `bpf` is not among the LSMs.
inline constexpr TestGroup kGuestFmodRet{.name = "linux-6.1-fmod_ret"};
// The same, on a kernel that preempts, where only the tracepoints hold.
inline constexpr TestGroup kGuestPreempting{.name = "linux-6.12-tracepoints"};
inline constexpr TestGroup kGuestNewest{.name = "linux-newest-lsm"};
inline constexpr TestGroup kGuestArm64{.name = "linux-arm64-lsm"};
// Without KVM, each microVM takes ten seconds to start.
inline constexpr TestGroup kMicrovmTier{.name = "microvm", .tier = "microvm"};
// CI has no time for these. They take the tests whose subject is not enforcement, and the slowest.
inline constexpr TestGroup kGuest612LsmSlow{.name = "linux-6.12-lsm-slow"};
inline constexpr TestGroup kMicrovmSlow{.name = "microvm-slow", .tier = "microvm"};

// Adds the test's variant for the container tier to the group as well.
constexpr TestGroup WithContainer(TestGroup group) {
  group.with_container = true;
  return group;
}

// Registers a tag. An empty `test` stands for every test of the suite. Use the macros below.
bool TagTests(std::string_view suite, std::string_view test,
              std::initializer_list<TestGroup> groups);

// Puts every test of the fixture into the groups. Write it after the fixture.
#define RUN_SUITE_IN(suite, ...)                            \
  static_assert(std::is_base_of_v<::testing::Test, suite>); \
  [[maybe_unused]] const bool kTagged##suite = TagTests(#suite, "", {__VA_ARGS__})

// Puts one test into the groups. Write it after the test.
#define RUN_TEST_IN(suite, test, ...)                                                     \
  static_assert(std::is_base_of_v<::testing::Test, GTEST_TEST_CLASS_NAME_(suite, test)>); \
  [[maybe_unused]] const bool kTagged##suite##test = TagTests(#suite, #test, {__VA_ARGS__})

}  // namespace picket

#endif  // PICKET_TESTS_E2E_GROUPS_H_
