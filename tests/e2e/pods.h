// Containers that Picket did not launch: runc or runsc with the real hook, in the mocks' network,
// as pods of a mock API server.
#ifndef PICKET_TESTS_E2E_PODS_H_
#define PICKET_TESTS_E2E_PODS_H_

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "control/cgroup.h"
#include "tests/e2e/networked.h"

namespace picket {

struct TestPod {
  std::string name = "agent";
  std::string space = "work";
  Labels labels = {{"app", "agent"}};
  bool has_hook = true;
  bool systemd_layout = false;
  bool listed = true;            // by the API server, before it starts
  std::string runtime = "runc";  // or traced, untraced, or with `nri` a runc's path
  bool is_privileged = false;
  std::string nri;  // a style of tests/mocks/nri.py, which then runs it
  Json seccomp;
  bool is_offline = false;  // under gVisor
};

class Pods : public Networked {
 protected:
  void SetUp() override;
  void TearDown() override;

  // One that selects the label app=agent. Returns once a running agent has read it.
  void SetPolicy(const std::string& body, const std::string& name = "team",
                 const std::string& select = "{labels: {app: agent}}");
  void StartAgent(const std::string& more_configuration = "");
  void StopAgent(int signal);

  // Its current folder is the workspace. The API server does not say that it runs, until Announce.
  std::unique_ptr<Process> StartPod(const std::string& script, const TestPod& pod = {});
  Outcome RunPod(const std::string& script, const TestPod& pod = {});
  void Announce(const TestPod& pod, const std::string& phase = "running");
  Outcome ExecIn(const TestPod& pod, const std::string& script) const;
  // Waits for it and for its last trail's end.
  Outcome FinishPod(Process& process, const TestPod& pod = {}) const;

  std::string IdOf(const TestPod& pod) const;
  // Oldest first.
  Words TrailsOf(const TestPod& pod) const;
  static std::vector<Json> RecordsOf(const std::string& trail);
  // A sample's value; -1 where there is none.
  double Metric(const std::string& sample) const;
  bool IsReported(const std::string& text) const;
  void Touch(const std::string& name) const { workspace_.Write(name, ""); }

  // Have later agents use an NRI runtime, and the policy resources of the mock API server.
  void UseNri();
  void UseResources() { kubernetes_ = ", resources: true"; }

  std::optional<Process> agent_;

 private:
  std::string CgroupOf(const TestPod& pod) const;
  Json Bundle(const std::string& script, const TestPod& pod) const;

  std::optional<Cgroup> cgroup_;
  std::optional<Process> api_;
  std::optional<Process> nri_;
  std::string kubernetes_;             // more of that setting
  std::map<std::string, int> starts_;  // by pod
};

}  // namespace picket

#endif  // PICKET_TESTS_E2E_PODS_H_
