"""A real cluster. The control plane runs here, and the one node in a guest, since a kubelet changes
its machine. No proxy serves Services, so their addresses are this namespace's own, and CoreDNS has
fixed names."""

import json
import os
import pathlib
import shutil
import sys

from support import TOP, FleetTest, eventually, run

API, DNS, SERVICE = "10.96.0.1", "10.96.0.10", "10.96.0.20"
OUTSIDE = "203.0.113.10"


def write(name, text):
    pathlib.Path(name).write_text(text if isinstance(text, str) else json.dumps(text))


def kubectl(*words, **options):
    return run("kubectl", *words, **options)


def make_network():
    run("ip", "tuntap", "add", "node", "mode", "tap")
    for address in API, DNS, SERVICE, OUTSIDE:
        run("ip", "address", "add", f"{address}/24", "dev", "node")
    run("ip", "link", "set", "node", "up")
    run("ip", "route", "add", "10.244.0.0/24", "via", "10.96.0.2")


def make_credentials():
    run("openssl", "req", "-newkey", "rsa:2048", "-noenc", "-x509", "-subj", "/CN=api",
        "-addext", f"subjectAltName=IP:{API}", "-keyout", "api.key", "-out", "api.crt")
    write("tokens.csv", "test-token,admin,1,system:masters")
    write("kubeconfig", {
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {
            "server": f"https://{API}", "certificate-authority": os.path.abspath("api.crt")}}],
        "users": [{"name": "test", "user": {"token": "test-token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]})
    os.environ.update(KUBECONFIG=os.path.abspath("kubeconfig"), HOME=os.getcwd(),
                      XDG_CACHE_HOME=os.path.expanduser("~/.cache"))


def make_images():
    run(TOP / "scripts/build-image", "picket.tar")
    os.makedirs("tools/bin")
    shutil.copy("/bin/busybox", "tools/bin")
    for name in "sh", "sleep":
        os.symlink("busybox", f"tools/bin/{name}")
    shutil.copy(TOP / "build/tests/probe", "tools/bin")
    run("umoci", "init", "--layout", "layout")
    run("umoci", "new", "--image", "layout:1")
    run("umoci", "insert", "--image", "layout:1", "tools", "/")
    run("umoci", "config", "--image", "layout:1", "--config.cmd=sleep", "--config.cmd=inf",
        "--config.env=PATH=/bin")
    run("tar", "-cf", "tools.tar", "-C", "layout", ".")


class ClusterTest(FleetTest):
    needs = ["coredns", "etcd", "helm", "kubelet", "qemu-system-x86_64", "umoci"]
    containerd = ""  # the node's configuration, a file beside this one

    def start_cluster(self):
        make_network()
        make_credentials()
        make_images()
        shutil.copytree(TOP / "tests/fleet/node-files", "node-files")
        shutil.copy(TOP / "tests/fleet" / self.containerd, "containerd.toml")
        shutil.copy(TOP / "tests/fleet/node", "node")
        os.mkdir("jobs")
        self.start(TOP / "scripts/in-guest", self.guest, "--", "./node", grace=30,
                   env={**os.environ, "PICKET_GUEST_TAP": "node", "PICKET_GUEST_TIMEOUT": "3000"})
        self.start("etcd", "--data-dir=etcd")
        self.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--secure-port=443",
                   f"--advertise-address={API}", "--service-cluster-ip-range=10.96.0.0/24",
                   "--tls-cert-file=api.crt", "--tls-private-key-file=api.key",
                   "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
                   "--service-account-key-file=api.key", "--service-account-issuer=https://api",
                   "--service-account-signing-key-file=api.key", "--allow-privileged",
                   "--kubelet-preferred-address-types=InternalIP")
        eventually(lambda: kubectl("get", "--raw=/readyz", check=False) == "ok", "the API server")
        common = "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"
        self.start("kube-controller-manager", *common, "--root-ca-file=api.crt",
                   "--service-account-private-key-file=api.key", "--node-monitor-grace-period=10m")
        self.start("kube-scheduler", *common)
        write("Corefile", f""".:53 {{
            bind {DNS}
            log
            hosts {{
                {SERVICE} db.default.svc.cluster.local
                {OUTSIDE} ok.test no.test
            }}
        }}""")
        self.start("coredns")
        os.mkdir("site")
        write("site/index.html", "served")
        self.start(sys.executable, "-um", "http.server", "--directory=site", "80")
        eventually(lambda: " Ready" in kubectl("get", "nodes"), "the node", 400)

    def on_node(self, script):
        write("jobs/next", script)
        os.rename("jobs/next", "jobs/job.sh")
        output = pathlib.Path("jobs/job.sh.out")
        eventually(output.exists, script)
        text = output.read_text()
        output.unlink()
        return text
