#include "agent/containers/seccomp_profile.h"

#include <gmock/gmock.h>

#include "policy/compile/pod.h"
#include "policy/compile/strength.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

// In the manner of a runtime's default.
constexpr const char* kAllowList = R"({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [
  {"names": ["read", "syncfs", "socket"], "action": "SCMP_ACT_ALLOW"},
  {"names": ["clone"], "action": "SCMP_ACT_ALLOW", "args": [{"index": 0, "value": 2114060288, "op": "SCMP_CMP_MASKED_EQ"}]}]})";

class SeccompProfile : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(AdaptToPod(policy_).ok()); }

  std::string StrengthUnder(const Json& profile, const std::string& id) const {
    Policy policy = policy_;
    MarkRefusedRules(RefusedBy(profile, policy), policy);
    return StrengthOf(*std::ranges::find(policy.rules, id, &Rule::id), policy).ToString();
  }

  Policy policy_ = Must(PolicyFrom(R"(select: {}
rules:
  - {id: sync, on: syscall, match: {name: syncfs}, action: deny}
  - {id: alg, on: syscall, match: {name: socket, flags: AF_ALG}, action: deny}
  - {id: watched, on: syscall, match: {name: read}, action: deny, mode: audit}
  - {id: by-program, on: syscall, match: {name: read, program: cat}, action: deny})"));
};

TEST_F(SeccompProfile, AnAllowListLosesOnlyWhatARuleRefusesToEveryProgram) {
  const Json before = Json::parse(kAllowList);
  const Json after = AddRefusals(before, policy_).value_or(Json());
  EXPECT_EQ(after["syscalls"][0]["names"], Json({"read", "socket"}));
  EXPECT_EQ(after["syscalls"][1], before["syscalls"][1]);
  for (size_t i = 2; i < after["syscalls"].size(); ++i)
    EXPECT_EQ(after["syscalls"][i]["action"], "SCMP_ACT_ERRNO");
  EXPECT_EQ(StrengthUnder(before, "sync"), "detected");
  EXPECT_EQ(StrengthUnder(after, "sync"), "prevented");
  EXPECT_EQ(StrengthUnder(after, "escape-namespace"), "prevented");
  EXPECT_EQ(StrengthUnder(after, "alg"), "detected");
  EXPECT_EQ(StrengthUnder(after, "by-program"), "detected");
  EXPECT_EQ(AddRefusals(after, policy_), std::nullopt);
}

TEST_F(SeccompProfile, AHarsherDefaultAndItsErrorAreKept) {
  Json profile = Json::parse(kAllowList);
  profile["defaultAction"] = "SCMP_ACT_KILL_PROCESS";
  EXPECT_EQ(AddRefusals(profile, policy_).value_or(Json())["syscalls"].size(), 2U);
  profile.update({{"defaultAction", "SCMP_ACT_ERRNO"}, {"defaultErrnoRet", ENOSYS}});
  const Json rest = AddRefusals(profile, policy_).value_or(Json())["syscalls"].back();
  EXPECT_EQ(rest["errnoRet"], ENOSYS);
  EXPECT_THAT(
      TextsOf(rest, "names"),
      ::testing::AllOf(::testing::Contains("clone3"), ::testing::Not(::testing::Contains("read"))));
}

}  // namespace
}  // namespace picket
