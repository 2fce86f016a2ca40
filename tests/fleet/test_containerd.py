"""What the chart's init container does to a node's configuration of containerd. The node is a set
of namespaces, in which containerd only reads files: a stand-in says whether it came back."""

import json
import os
import pathlib
import subprocess
import time

from support import TOOLS, TOP, FleetTest, run

CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNC = f"{CRI}.containerd.runtimes.runc"
PLAIN = f'# The node\'s own.\nversion = 2\nimports = ["/etc/containerd/conf.d/*.toml"]\n[{CRI}]\n'
NODE = """
mount -t overlay -o lowerdir=/etc,upperdir=etc,workdir=work overlay /etc
mount -t overlay -o lowerdir=/usr/bin:bin overlay /usr/bin
mount --bind lib /var/lib
[ -z "$NOEXEC" ] || mount -o remount,bind,noexec /var/lib
mount --bind opt /opt
"$@"
"""
CTR = """#!/bin/sh
[ "$1" != oci ] || exec echo '{"process": {"rlimits": []}}'
if grep -q "$BREAKS" /etc/containerd/config.toml; then state=error; else state=ok; fi
echo "io.containerd.grpc.v1    cri    linux/amd64    $state"
"""


class Hook(FleetTest):
    needs = ["helm", "jq"]

    def setUp(self):
        super().setUp()
        for folder in "etc/containerd/conf.d", "work", "bin", "lib/picket", "opt":
            os.makedirs(folder)
        run("cp", TOOLS / "containerd/usr/bin/containerd", TOP / "build/picket-hook", "bin")
        pathlib.Path("bin/ctr").write_text(CTR)
        os.chmod("bin/ctr", 0o755)
        self.config = pathlib.Path("etc/containerd/config.toml")
        self.restarts = pathlib.Path("restarts")
        self.restarts.touch()

    def on_node(self, *command, **variables):
        return subprocess.run(
            ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", NODE, "-",
             *command], text=True, capture_output=True, timeout=120,
            env={"PATH": "/usr/sbin:/usr/bin", "BREAKS": "^never", "RESTART_WAIT": "1",
                 "RESTART_COMMAND": f"echo >>{self.restarts.absolute()}", **variables})

    def converge(self, *runtimes, **variables):
        done = self.on_node(TOP / "deploy/image/picket-containerd", *runtimes, **variables)
        self.assertEqual(done.returncode, 0, done.stderr)

    def refusal(self, *runtimes, **variables):
        before = self.config.read_bytes()
        done = self.on_node(TOP / "deploy/image/picket-containerd", *runtimes, **variables)
        self.assertEqual((done.returncode, self.config.read_bytes()), (1, before))
        return done.stderr

    def hooks(self):
        spec = json.loads(pathlib.Path("lib/picket/containerd/runc.json").read_text())
        return [hook["path"] for hook in spec["hooks"]["createRuntime"]]

    def test_it_adds_to_any_file_and_leaves_that_as_it_was(self):
        own = '{"hooks": {"createRuntime": [{"path": "/theirs"}]}}'
        pathlib.Path("etc/own.json").write_text(own)
        texts = [
            PLAIN,
            f"{PLAIN}[{RUNC}.options]\nSystemdCgroup = true\n".replace("\n", "\r\n"),
            self.on_node("containerd", "config", "default").stdout,
            f'{PLAIN}[{RUNC}] # main\nbase_runtime_spec="/etc/own.json"\n[{CRI}.cni]\n']
        for text in texts:
            self.config.write_bytes(text.encode())
            self.config.chmod(0o640)
            self.converge("runc")
            self.assertIn('base_runtime_spec = "/var/lib/picket/containerd/runc.json"',
                          self.on_node("containerd", "config", "dump").stdout)
            self.converge()
            self.assertEqual(self.config.read_bytes(), text.encode())
        self.assertEqual(self.hooks(), ["/theirs", "/var/lib/picket/bin/picket-hook"])
        self.assertEqual(pathlib.Path("etc/own.json").read_text(), own)
        self.assertEqual(self.config.stat().st_mode & 0o777, 0o640)
        self.assertEqual(len(self.restarts.read_text()), 2 * len(texts))

    def test_it_finds_a_folder_that_can_run_the_hook_and_restarts_only_once(self):
        self.config.write_text(PLAIN)
        self.converge("runc", NOEXEC="yes")
        self.converge("runc", NOEXEC="yes")
        self.assertEqual(self.hooks(), ["/opt/picket/bin/picket-hook"])
        self.assertEqual(self.restarts.read_text(), "\n")
        self.converge("--purge")
        self.assertEqual((os.listdir("opt/picket/bin"), os.listdir("lib/picket")), ([], []))

    def test_what_would_not_work_is_never_left_in_place(self):
        self.config.write_text(PLAIN)
        self.assertIn("containerd has no runtime crun", self.refusal("crun"))
        drop_in = pathlib.Path("etc/containerd/conf.d/later.toml")
        drop_in.write_text(f'version = 2\n[{RUNC}]\nruntime_type = "io.containerd.runc.v2"\n')
        self.assertIn("imports overrides the runtime runc", self.refusal("runc"))
        drop_in.unlink()
        self.assertEqual(self.restarts.read_text(), "")
        self.assertIn("is as it was", self.refusal("runc", BREAKS="picket"))
        self.assertIn("did not start with this configuration before", self.refusal("runc"))
        self.assertEqual(self.restarts.read_text(), "\n\n")

    def leave_as_the_first_release_did(self, age):
        self.config.write_text(PLAIN)
        dump = self.on_node("containerd", "--config=/etc/containerd/config.toml", "config", "dump")
        original = self.config.rename("etc/containerd/config.toml.before-picket")
        os.utime(original, (0, time.time() - age))
        self.config.write_text(dump.stdout.replace(
            'base_runtime_spec = ""', 'base_runtime_spec = "/var/lib/picket/base-spec.json"'))
        run("install", "-D", "/dev/null", "lib/picket/bin/picket-hook")

    def test_an_upgrade_brings_the_configuration_back_even_if_a_frozen_import_is_gone(self):
        drop_in = pathlib.Path("etc/containerd/conf.d/earlier.toml")
        drop_in.write_text("version = 2\noom_score = -5\n")
        self.leave_as_the_first_release_did(age=0)
        drop_in.unlink()
        self.converge()
        self.assertEqual(self.config.read_text(), PLAIN)
        self.assertEqual(sorted(os.listdir("etc/containerd")), ["conf.d", "config.toml"])

    def test_an_upgrade_keeps_an_edit_that_was_made_to_the_dump(self):
        self.leave_as_the_first_release_did(age=3600)
        self.config.write_text(self.config.read_text().replace("oom_score = 0", "oom_score = -7"))
        self.converge()
        self.assertIn("oom_score = -7", self.config.read_text())
        self.assertNotIn("/var/lib/picket", self.config.read_text())
        self.assertEqual(pathlib.Path(f"{self.config}.before-picket").read_text(), PLAIN)
