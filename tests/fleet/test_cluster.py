"""The chart's whole life on a real cluster. It is one test, since a node starts slowly."""

import json
import pathlib
import sys
import time

from cluster import OUTSIDE, ClusterTest, kubectl, write
from support import PICKET, TOP, eventually, run

POLICY = """
select: {namespaces: default, labels: {app: agent}}
egress: [ok.test, db.default.svc.cluster.local]
rules:
  - {id: no-probe, on: exec, match: {program: probe}, action: kill}
  - {id: no-notes, on: file, match: {path: /notes, access: change}, action: deny}
"""
NO_DRAFT = "  - {id: no-draft, on: file, match: {path: /draft, access: change}, action: deny}\n"
# It tries the forbidden again and again, so any moment without a guard leaves /notes behind.
STEADY = "while :; do echo >/notes; sleep 0.2; done 2>/dev/null"


def helm(*words, policy=POLICY):
    write("values.json", {"image": {"repository": "localhost/picket"}, "hook": {"wait": "10s"},
                          "policies": {"agents.yaml": policy}})
    run("helm", *words, "picket", TOP / "deploy/helm/picket", "--namespace=picket",
        "--values=values.json")


def start_pod(name, script, app="agent", init=None):
    def container(name, script):
        return {"name": name, "image": "localhost/tools:1", "command": ["sh", "-c", script]}
    spec = {"restartPolicy": "Never", "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 0, "containers": [container("main", script)],
            "initContainers": [container("setup", init)] if init else []}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": app}},
           "spec": spec}
    eventually(lambda: kubectl("create", "-f-", input=json.dumps(pod), check=False), "a new pod")


def await_phase(name, *phases):
    def phase():
        return kubectl("get", "pod", name, "-o=jsonpath={.status.phase}")
    eventually(lambda: phase() in phases, f"{name} to be {phases}")
    return phase()


def await_end(name):
    return await_phase(name, "Succeeded", "Failed")


def inside(pod, script):
    return kubectl("exec", pod, "--", "sh", "-c", f"exec 2>&1; {script}; true")


def await_agent():
    kubectl("rollout", "status", "--namespace=picket", "daemonset/picket", "--timeout=5m")


def agent_metrics():
    address = kubectl("get", "pods", "--namespace=picket", "-o=jsonpath={.items[0].status.podIP}")
    return run("curl", "--silent", f"{address}:9464/metrics")


class Chart(ClusterTest):
    def test_its_whole_life(self):
        for step in (self.start_cluster, self.install, self.run_good_and_bad_pods,
                     self.change_the_policy, self.lose_the_agent, self.upgrade, self.uninstall,
                     self.prove_the_trails):
            start = time.monotonic()
            try:
                step()
            except BaseException:
                self.show_logs()
                for words in (["get", "events", "-A"], ["get", "pods", "-A"],
                              ["logs", "--namespace=picket", "ds/picket", "--all-containers"]):
                    print(kubectl(*words, check=False), file=sys.stderr)
                raise
            print(f"{step.__name__}: {time.monotonic() - start:.0f} s", file=sys.stderr)

    def install(self):
        start_pod("early", "sleep inf")
        helm("install", "--create-namespace")
        await_phase("early", "Running")
        await_agent()
        eventually(lambda: 'coverage="late"} 1' in agent_metrics(), "the running pod to be found")
        self.assertIn('hooks="lsm"', agent_metrics())

    def run_good_and_bad_pods(self):
        start_pod("good", "wget -qO- ok.test && wget -qO- db")
        start_pod("bad", "echo too late", init="/bin/probe fork 0; sleep inf")
        start_pod("steady", STEADY)
        self.assertEqual(await_end("good"), "Succeeded")
        self.assertEqual(kubectl("logs", "good"), "servedserved")
        self.assertEqual(await_end("bad"), "Failed")
        self.assertEqual(kubectl("logs", "bad", "--container=setup"), "")
        eventually(lambda: "killed it by rule no-probe" in kubectl("describe", "pod", "bad"),
                   "the kill's event")
        await_phase("steady", "Running")
        said = inside("early", f"wget -O- no.test; wget -O- {OUTSIDE}; echo >/notes")
        self.assertIn("bad address 'no.test'", said)
        self.assertEqual(said.count("Operation not permitted"), 2, said)
        self.assertNotIn("no.test", pathlib.Path("coredns.log").read_text())

    def change_the_policy(self):
        helm("upgrade", policy=POLICY + NO_DRAFT)
        eventually(lambda: 'rule="no-draft"' in agent_metrics(), "the new policy")
        helm("upgrade", policy=POLICY + "  - {id: broken}")
        eventually(lambda: "picket_policy_errors 1" in agent_metrics(), "the policy's error")
        self.assertIn("Operation not permitted", inside("steady", "echo >/draft"))

    def lose_the_agent(self):
        def select(nodes):
            kubectl("patch", "--namespace=picket", "daemonset/picket", "--patch",
                    json.dumps({"spec": {"template": {"spec": {"nodeSelector": nodes}}}}))
        # Stopped first, so that it cannot leave in good order.
        self.on_node("kill -STOP $(cat /var/lib/picket/agent.pid)")
        select({"absent": "yes"})
        self.on_node("kill -KILL $(cat /var/lib/picket/agent.pid)")
        eventually(lambda: not kubectl("get", "pods", "--namespace=picket", "-o=name"), "no agent")
        start_pod("refused", "echo unguarded")
        start_pod("other", "echo >/notes", app="web")
        self.assertEqual(await_end("other"), "Succeeded")
        self.assertEqual(await_end("refused"), "Failed")
        self.assertIn("no agent has bound it", kubectl("describe", "pod", "refused"))
        select({"absent": None})
        await_agent()

    def upgrade(self):
        helm("upgrade", "--force-conflicts", "--set=podAnnotations.release=second",
             policy=POLICY + NO_DRAFT)
        await_agent()
        said = inside("steady", "wget -qO- ok.test; ls /notes")
        self.assertRegex(said, "^served.*No such file")

    def uninstall(self):
        run("helm", "uninstall", "picket", "--namespace=picket", "--timeout=5m")
        left = self.on_node("""grep picket/pins /proc/mounts; ls -d /var/lib/picket/{bin,pins} 2>&-
            grep -c picket /etc/containerd/config.toml; find /sys/fs/cgroup -name 'picket-*'
            head -1 /etc/containerd/config.toml; bpftool prog show | grep -c ' on_'
            cp -r /var/lib/picket/{trails,node.pub} .""")
        self.assertEqual(left, "0\n# An uninstall must bring this comment back.\n0\n")
        start_pod("free", f"echo >/notes && wget -qO- {OUTSIDE}")
        self.assertEqual(await_end("free"), "Succeeded")

    def prove_the_trails(self):
        run(PICKET, "verify", "--key=node.pub", "trails")
        records = [json.loads(line) for trail in sorted(pathlib.Path("trails").iterdir())
                   for line in trail.read_text().splitlines()]

        def of(pod, kind):
            return [each for each in records if each["pod"]["name"] == pod and each["type"] == kind]
        self.assertEqual(of("good", "end")[0]["violations"], {})
        self.assertEqual(of("good", "exec")[0]["pod"], {
            "namespace": "default", "name": "good", "container": "main",
            "image": "localhost/tools:1"})
        self.assertEqual([end["reason"] for end in of("steady", "end")], ["policy", "retired"])
        # One agent was killed. The upgrade and the uninstall left no gap.
        self.assertEqual(len(of("steady", "agent")), 3)
        gaps = [gap["seq"] for gap in of("steady", "gap")]
        self.assertLess(max(gaps), of("steady", "agent")[1]["seq"])
        self.assertEqual(of("early", "gap")[0]["reason"], "the container ran before it was bound")
