"""The chart on a node with containerd 2, systemd and its cgroup driver. PICKET_TEST_CONTAINERD
names a folder with another build of containerd's programs."""

import json
import os
import pathlib
import shutil
import subprocess
import sys

from chart import (ChartTest, agent_metrics, await_agent, await_end, await_phase, inside,
                   select_nodes, start_pod)
from cluster import OUTSIDE, kubectl, write
from support import PICKET, TOOLS, TOP, eventually, run

VALUES = {
    "envSecrets": ["siem"],
    "agent": {"outputs": {"otlp": {"url": f"http://{OUTSIDE}:8099", "records": "all",
                                   "headers": {"Authorization": "Bearer ${TOKEN}"}}}}}
RESOURCES = """
apiVersion: picket.dev/v1
kind: ClusterPicketPolicy
metadata: {name: no-memo}
spec:
  select: {labels: {app: agent}}
  rules:
    - {id: no-memo, on: file, match: {path: /memo, access: change}, action: deny}
    - {id: no-sync, on: syscall, match: {name: sync}, action: deny}
---
apiVersion: picket.dev/v1
kind: PicketPolicy
metadata: {name: own}
spec:
  select: {labels: {app: agent}}
  egress: [ok.test, no.test]
  rules: [{id: no-list, on: file, match: {path: /list, access: change}, action: deny}]
---
apiVersion: picket.dev/v1
kind: PicketPolicy
metadata: {name: typo}
spec:
  rules: [{id: x, on: exec, match: {program: id}, action: kil}]
"""
WALLED = """
apiVersion: picket.dev/v1
kind: PicketPolicy
metadata: {name: walled}
spec:
  select: {labels: {app: walled}}
  rules: [{id: no-probe, on: exec, match: {program: probe}, action: kill}]
"""
VOLUME = """
apiVersion: v1
kind: PersistentVolume
metadata: {name: outputs}
spec: {capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /srv/outputs}}
"""
PIPELINE = """
steps:
  - name: collect
    run: wget -qO "$PICKET_OUT/page" ok.test && cat private.txt && echo "$(echo $GREETING)"
    env: [GREETING]
    policy: collect.yaml
  - {name: parse, needs: collect, tier: gvisor, run: [sh, parse.sh]}
  - {name: send, needs: parse, policy: send.yaml, run: wget -qO- ok.test}
"""
COLLECT = """
egress: [ok.test]
rules: [{id: taint, on: file, match: {path: private.txt}, action: record, mark: tainted}]
"""
SEND = """
egress: [ok.test]
rules: [{id: leak, on: connect, match: {marked: tainted, outside: true}, action: kill}]
"""


def statuses():
    listed = json.loads(kubectl("get", "picket", "-o=json"))["items"]
    return {each["metadata"]["name"]: [each.get("status", {}).get(key)
                                       for key in ("valid", "nodes", "agents")] for each in listed}


class ThroughNri(ChartTest):
    guest = "debian-13"
    containerd = "containerd-2.toml"

    def download(self):
        given = os.environ.get("PICKET_TEST_CONTAINERD")
        if not given:
            run(TOP / "scripts/guest/download", "sid", "amd64", "containerd", "package")
        shutil.copytree(given or "package/usr/bin", "programs")
        for program in TOOLS / "bin/kubelet", shutil.which("runsc"), "/usr/lib/cni/ptp", \
                "/usr/lib/cni/host-local", "/usr/lib/cni/loopback", TOP / "tests/fleet/runsc-shim":
            shutil.copy(program, "programs")

    def test_its_whole_life(self):
        self.run_steps(self.start_cluster, self.install_release, self.install_with_an_output,
                       self.run_good_and_bad_pods, self.apply_resources, self.run_a_gvisor_pod,
                       self.run_a_pipeline, self.lose_the_agent, self.upgrade_with_an_output,
                       self.restart_containerd, self.uninstall, self.prove_the_trails,
                       self.prove_the_stream)

    def install_with_an_output(self):
        self.start(sys.executable, "-B", TOP / "tests/mocks/sinks.py", OUTSIDE)
        kubectl("create", "namespace", "picket", check=False)
        kubectl("create", "secret", "generic", "siem", "-n", "picket", "--from-literal=TOKEN=s3")
        self.install(**VALUES)
        self.assertIn("picket_nri_connected 1", agent_metrics())
        self.assertEqual(self.on_node("cmp /etc/containerd/config.toml containerd.toml"), "")

    def apply_resources(self):
        kubectl("apply", "-f-", input=RESOURCES)
        eventually(lambda: statuses() == {"no-memo": [True, 1, 1], "own": [True, 1, 1],
                                          "typo": [False, 0, 1]}, "the policies' status")
        self.assertRegex(kubectl("get", "picketpolicy", "typo"), r"spec.rules\[0\].action.*kill")
        said = inside("steady", "echo >/memo; echo >/list; wget -O- no.test; wget -O- db")
        self.assertEqual((said.count("not permitted"), said.count("bad address")), (2, 2), said)
        start_pod("confined", "sync; echo $?; sleep inf",
                  securityContext={"seccompProfile": {"type": "RuntimeDefault"}})
        eventually(lambda: kubectl("logs", "confined", check=False), "the confined pod's word")
        version = run("programs/containerd", "--version").split()[2].lstrip("v").split(".")
        # Without seccomp the call is made, and then its process is killed.
        survives = [int(part) for part in version[:2]] >= [2, 3]
        self.assertEqual(kubectl("logs", "confined").split()[-1], "0" if survives else "137")
        kubectl("delete", "pod", "confined")
        kubectl("delete", "-f-", input=RESOURCES)

    def run_a_gvisor_pod(self):
        kubectl("apply", "-f", TOP / "deploy/gvisor/runtime-class.yaml")
        kubectl("apply", "-f-", input=WALLED)
        eventually(lambda: statuses() == {"walled": [True, 1, 1]}, "the policy's status")
        start_pod("walled", "/bin/probe fork 0; sleep inf", app="walled",
                  runtimeClassName="gvisor-picket-offline")
        eventually(lambda: "killed it by rule no-probe" in kubectl("describe", "pod", "walled"),
                   "the kill of the gVisor pod")
        kubectl("delete", "pod", "walled", "--wait=false")

    def pipeline(self, *flags):
        done = subprocess.run(
            [PICKET, "pipeline", "--kubernetes", "--json", "--image=localhost/tools:1", *flags,
             "project/pipeline.yaml"], env={**os.environ, "GREETING": "hello"}, text=True,
            capture_output=True, timeout=900)
        print(done.stderr, file=sys.stderr)
        return done, {row["step"]: row for row in map(json.loads, done.stdout.splitlines())}

    def run_a_pipeline(self):
        self.on_node("install -d -m 777 /srv/outputs")
        kubectl("apply", "-f-", input=VOLUME)
        os.mkdir("project")
        for name, text in {"pipeline.yaml": PIPELINE, "collect.yaml": COLLECT, "send.yaml": SEND,
                           "private.txt": "private\n",
                           "parse.sh": "tr a-z A-Z <$PICKET_IN/collect/page >$PICKET_OUT/loud"
                           }.items():
            write(f"project/{name}", text)
        done, rows = self.pipeline("--runtime-class=gvisor=absent")
        self.assertIn('RuntimeClass "absent" not found', done.stderr)
        self.assertEqual(kubectl("get", "jobs,pvc", "-o=name"), "")

        self.start("sh", "-c", "exec kubectl get networkpolicies --watch --no-headers >ingress")
        done, rows = self.pipeline()
        self.assertEqual([row["state"] for row in rows.values()], ["done", "done", "failed"])
        for step in rows:
            self.assertIn(f"picket.dev/step={step}-", pathlib.Path("ingress").read_text())
        self.assertIn("collect | private\ncollect | hello\n", done.stderr)
        self.assertEqual(rows["parse"]["output"]["marks"], ["tainted"])
        self.assertEqual((done.returncode, rows["send"]["why"]), (1, "killed by rule leak"))

        write("project/send.yaml", "egress: [ok.test]")
        done, rows = self.pipeline("--resume", "--download=outputs")
        self.assertEqual([row["state"] for row in rows.values()], ["reused", "reused", "done"])
        self.assertEqual(pathlib.Path("outputs/parse/loud").read_text(), "SERVED")
        eventually(lambda: not kubectl("get", "jobs,picketsteps,secrets,networkpolicies",
                                       "-o=name"), "no steps")

    def lose_the_agent(self):
        self.kill_the_agent()
        start_pod("patient", "echo >/notes")
        eventually(lambda: "no agent answers" in kubectl("describe", "pod", "patient"),
                   "the refusal")
        select_nodes({"absent": None})
        await_agent()
        self.assertEqual(await_end("patient"), "Failed")
        self.assertIn("not permitted", kubectl("logs", "patient"))

    def upgrade_with_an_output(self):
        self.upgrade(**VALUES)

    def restart_containerd(self):
        self.on_node("systemctl restart containerd")
        start_pod("after", "echo >/notes")
        await_phase("after", "Failed")
        self.assertIn("not permitted", kubectl("logs", "after"))

    def prove_the_stream(self):
        self.assertEqual(self.records("walled", "start")[0]["sensor"], "gvisor")
        self.assertIn(".slice/cri-containerd-",
                      self.records("good", "start")[0]["container"]["cgroup"])
        self.assertEqual(list(self.records("send", "start")[0]["inputs"]), ["parse"])
        self.assertEqual(set(pathlib.Path("authorized").read_text().splitlines()), {"Bearer s3"})
        self.assertGreater(run(PICKET, "verify", "--key=node.pub", "exported").count("whole"), 8)
        self.assertIn("no-probe", run(PICKET, "log", "--violations", "exported"))
