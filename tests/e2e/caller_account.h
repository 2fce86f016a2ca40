// The account of the tests' caller. It exists only in the test program's own mount namespace, so
// the machine's accounts never change.
#ifndef PICKET_TESTS_E2E_CALLER_ACCOUNT_H_
#define PICKET_TESTS_E2E_CALLER_ACCOUNT_H_

#include <sys/types.h>

#include <string>

namespace picket {

inline constexpr const char* kCallerName = "picket-tester";
// The caller's one supplementary group.
inline constexpr gid_t kTeamId = 4330;
inline constexpr const char* kTeamName = "picket-team";

// Enters the namespace. There the caller has an account, may use sudo without a password, and can
// reach the checkout and the build. Needs root, and a process with one thread.
void CreateCallerAccount();

void SetCallerHome(const std::string& home);

}  // namespace picket

#endif  // PICKET_TESTS_E2E_CALLER_ACCOUNT_H_
