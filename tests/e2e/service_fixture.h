// A node whose agent is up and admits the caller, who therefore uses no sudo.
#ifndef PICKET_TESTS_E2E_SERVICE_FIXTURE_H_
#define PICKET_TESTS_E2E_SERVICE_FIXTURE_H_

#include <csignal>
#include <optional>
#include <string>

#include "base/files.h"
#include "tests/e2e/networked.h"

namespace picket {

class Served : public Networked {
 protected:
  void SetUp() override {
    Networked::SetUp();
    CallThroughService();
  }

  void TearDown() override {
    Networked::TearDown();
    if (agent_) EXPECT_EQ(agent_->Wait().status, 0);
  }

  // Gives the test an agent of its own, with more in its configuration.
  void StartService(const std::string& configuration, const std::string& admit = "") {
    UseOwnState(absl::StrCat("admit: {groups: ", kAdmittedId, admit, "}\n", configuration));
    CallThroughService();
    ASSERT_TRUE(agent_.emplace(Words{PICKET_PROGRAM, "agent"}, "/", Environment()).Says("serving"));
  }

  // Another admitted user.
  Outcome AsNeighbour(Words arguments) const {
    arguments.insert(arguments.begin(), PICKET_PROGRAM);
    return Execute(AsUser(kCallerId + 1, arguments));
  }

  std::optional<Process> agent_;
};

}  // namespace picket

#endif  // PICKET_TESTS_E2E_SERVICE_FIXTURE_H_
