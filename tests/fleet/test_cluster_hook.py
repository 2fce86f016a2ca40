"""The chart on a node whose containerd has no NRI, with the cgroupfs driver."""

from chart import (NO_DRAFT, POLICY, ChartTest, agent_metrics, await_agent, await_end, helm, inside,
                   select_nodes, start_pod)
from cluster import kubectl
from support import eventually


class WithTheHook(ChartTest):
    guest = "6.1"
    containerd = "containerd-1.toml"

    def test_its_whole_life(self):
        self.run_steps(self.start_cluster, self.install_release, self.install,
                       self.check_the_configuration, self.run_good_and_bad_pods,
                       self.change_the_policy, self.lose_the_agent, self.upgrade, self.uninstall,
                       self.prove_the_trails)

    def check_the_configuration(self):
        self.assertEqual(
            self.on_node("grep -v 'added by picket' /etc/containerd/config.toml"),
            self.on_node("cat containerd.toml"))

    def change_the_policy(self):
        helm("upgrade", policy=POLICY + NO_DRAFT)
        eventually(lambda: 'rule="no-draft"' in agent_metrics(), "the new policy")
        helm("upgrade", policy=POLICY + "  - {id: broken}")
        eventually(lambda: "picket_policy_errors 1" in agent_metrics(), "the policy's error")
        self.assertIn("Operation not permitted", inside("steady", "echo >/draft"))

    def lose_the_agent(self):
        self.kill_the_agent()
        start_pod("refused", "echo unguarded")
        self.assertEqual(await_end("refused"), "Failed")
        self.assertIn("no agent has bound it", kubectl("describe", "pod", "refused"))
        select_nodes({"absent": None})
        await_agent()
