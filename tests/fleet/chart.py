"""What the tests of the chart on a cluster share."""

import json
import os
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
AGENTS = "app.kubernetes.io/name=picket"
NO_DRAFT = "  - {id: no-draft, on: file, match: {path: /draft, access: change}, action: deny}\n"
# It tries the forbidden again and again, so any moment without a guard leaves /notes behind.
STEADY = "while :; do echo >/notes; sleep 0.5; done 2>/dev/null"


def helm(*words, policy=POLICY, top=TOP, **values):
    write("values.json", {"image": {"repository": "localhost/picket"}, "hook": {"wait": "30s"},
                          "policies": {"agents.yaml": policy}, **values})
    run("helm", *words, "picket", top / "deploy/helm/picket", "--namespace=picket",
        "--values=values.json")


def start_pod(name, script, app="agent", init=None, **more):
    def container(name, script):
        return {"name": name, "image": "localhost/tools:1", "command": ["sh", "-c", script]}
    spec = {"restartPolicy": "Never", "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 0, "containers": [container("main", script)],
            "initContainers": [container("setup", init)] if init else [], **more}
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
    address = kubectl("get", "pods", "--namespace=picket", "--selector", AGENTS,
                      "-o=jsonpath={.items[0].status.podIP}")
    return run("curl", "--silent", "--max-time", "20", f"{address}:9464/metrics", check=False)


def select_nodes(nodes):
    kubectl("patch", "--namespace=picket", "daemonset/picket", "--patch",
            json.dumps({"spec": {"template": {"spec": {"nodeSelector": nodes}}}}))


class ChartTest(ClusterTest):
    """A chart's whole life is one test, since a node starts slowly."""

    def run_steps(self, *steps):
        for step in steps:
            start = time.monotonic()
            try:
                step()
            except BaseException:
                self.show_logs()
                for words in (["get", "events", "-A"], ["get", "pods,picket", "-A"],
                              ["logs", "--namespace=picket", "ds/picket", "--all-containers"]):
                    print(kubectl(*words, check=False), file=sys.stderr)
                raise
            print(f"{step.__name__}: {time.monotonic() - start:.0f} s", file=sys.stderr)

    def install_release(self):
        """With PICKET_TEST_RELEASE, a built checkout of an earlier release, the life begins with
        that one's chart and image."""
        release = os.environ.get("PICKET_TEST_RELEASE")
        if release:
            run(f"{release}/scripts/build-image", "release.tar")
            self.on_node("ctr -n k8s.io images import --base-name localhost/release release.tar")
            helm("install", "--create-namespace", top=pathlib.Path(release),
                 image={"repository": "localhost/release"})
            await_agent()
            start_pod("steady", STEADY)
            await_phase("steady", "Running")

    def install(self, **values):
        start_pod("early", "sleep inf")
        await_phase("early", "Running")
        helm("upgrade", "--install", "--create-namespace", **values)
        await_agent()
        self.assertRegex(agent_metrics(), 'picket_sensor_info{hooks="lsm",outdated="false"')

    def run_good_and_bad_pods(self):
        start_pod("good", "wget -qO- ok.test && wget -qO- db")
        start_pod("bad", "echo too late", init="/bin/probe fork 0; sleep inf")
        if "PICKET_TEST_RELEASE" not in os.environ:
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

    def kill_the_agent(self):
        # Stopped first, so that it cannot leave in good order.
        self.on_node("kill -STOP $(cat /var/lib/picket/agent.pid)")
        select_nodes({"absent": "yes"})
        self.on_node("kill -KILL $(cat /var/lib/picket/agent.pid)")
        eventually(lambda: not kubectl("get", "pods", "-A", "--selector", AGENTS, "-o=name"),
                   "no agent")
        start_pod("other", "echo >/notes", app="web")
        self.assertEqual(await_end("other"), "Succeeded")

    def upgrade(self, **values):
        def sensor():
            return json.loads(self.on_node("cat /var/lib/picket/sensor.json"))
        before = sensor()
        self.on_node("""sed -i 's/"build":"/&of an earlier /' /var/lib/picket/sensor.json""")
        helm("upgrade", "--force-conflicts", "--set=podAnnotations.release=second",
             policy=POLICY + NO_DRAFT, **values)
        await_agent()
        self.assertNotEqual(sensor()["ids"]["program on_open"], before["ids"]["program on_open"])
        said = inside("steady", "wget -qO- ok.test; ls /notes")
        self.assertRegex(said, "^served.*No such file")

    def uninstall(self):
        run("helm", "uninstall", "picket", "--namespace=picket", "--timeout=5m")
        left = self.on_node("""grep picket/pins /proc/mounts; ls -d /var/lib/picket/{bin,pins} 2>&-
            cmp /etc/containerd/config.toml containerd.toml; ls /etc/containerd
            find /sys/fs/cgroup -name 'picket-*'; grep -l prog_tag /proc/*/fdinfo/* 2>&- |
              cut -d/ -f3 | xargs -I{} cat /proc/{}/comm | grep picket
            cp -r /var/lib/picket/{trails,node.pub} .""")
        self.assertEqual(left, "config.toml\n")
        start_pod("free", f"echo >/notes && wget -qO- {OUTSIDE}")
        self.assertEqual(await_end("free"), "Succeeded")

    def records(self, pod, kind):
        return [each for trail in sorted(pathlib.Path("trails").iterdir())
                for each in map(json.loads, trail.read_text().splitlines())
                if each["pod"]["name"].startswith(pod) and each["type"] == kind]

    def prove_the_trails(self):
        run(PICKET, "verify", "--key=node.pub", "trails")
        self.assertEqual(self.records("good", "end")[0]["violations"], {})
        self.assertFalse(self.records("good", "start")[0]["container"]["late"])
        self.assertEqual(self.records("good", "exec")[0]["pod"], {
            "namespace": "default", "name": "good", "container": "main",
            "image": "localhost/tools:1"})
        self.assertEqual(self.records("steady", "end")[-1]["reason"], "retired")
        # Only the agent that was killed left a gap: no upgrade did, and no change of sensors.
        self.assertEqual({gap["reason"][:14] for gap in self.records("steady", "gap")},
                         {"the agent died"})
        self.assertLess(self.records("steady", "gap")[-1]["mono"],
                        self.records("steady", "agent")[-2]["mono"])
        if "PICKET_TEST_RELEASE" not in os.environ:
            self.assertEqual(self.records("early", "gap")[0]["reason"],
                             "the container ran before it was bound")
