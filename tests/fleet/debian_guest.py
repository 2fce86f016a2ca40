"""Runs as root in the Debian 13 guest, in a folder that has the package."""

import json
import os
import pathlib
import subprocess
import time
import unittest

CONFIG = pathlib.Path("/etc/picket/agent.yaml")
SETTINGS = "admit: {groups: developers}\ncontainers: {policies: policies}\n"
POLICY = """
select: {labels: {app: agent}}
egress: [db, {cidr: 172.16.0.0/12}]
rules: [{id: keep, on: file, match: {path: /kept, access: delete}, action: deny}]
"""
PODMAN = "podman run --rm --network none --runtime runc"


def sh(script, check=True):
    done = subprocess.run(["bash", "-ec", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          stdin=subprocess.DEVNULL, text=True, timeout=300)
    if check and done.returncode != 0:
        raise AssertionError(f"{script} ended with {done.returncode}:\n{done.stdout}")
    return done.stdout


def login(user, script):
    """The command for a script in a session of that user's, in their project."""
    pathlib.Path(f"/home/{user}/script").write_text(f"cd ~/project; {script}")
    return f"runuser --login {user} -c 'bash ~/script'"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("gave up waiting")
        time.sleep(0.2)


def setUpModule():
    assert os.path.isdir("/run/in-guest"), "this changes the system, and runs only in a guest"
    sh("""
      dpkg --install picket_*.deb
      groupadd developers
      useradd --create-home --groups developers alice
      useradd --create-home bob
      echo 'bob ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/bob
      for user in alice bob; do install -d -o $user /home/$user/project; done
      mkdir -p /etc/picket/policies /srv/image/bin
      cp /usr/bin/busybox /srv/image/bin/
      for name in sh rm ls wget httpd; do ln -s busybox /srv/image/bin/$name; done
      echo hello >/srv/image/kept""")
    CONFIG.write_text(SETTINGS)
    pathlib.Path("/etc/picket/policies/team.yaml").write_text(POLICY)


class Sandbox:
    """One that waits, and then tries a denied program."""

    def __init__(self, user, flags):
        self.project = pathlib.Path(f"/home/{user}/project")
        sh(f"rm -f {self.project}/*")
        (self.project / "team.yaml").write_text(
            "rules: [{id: no, on: exec, match: {program: touch}, action: deny}]")
        self.process = subprocess.Popen(
            login(user, f"picket run --name waits --policy team.yaml {flags} -- sh -c "
                  "': >up; until [ -e go ]; do sleep 0.2; done; /bin/touch made; true'"),
            shell=True, stdin=subprocess.DEVNULL)
        eventually(lambda: (self.project / "up").exists() or self.process.poll() is not None)
        registered = pathlib.Path("/var/lib/picket/running/waits").read_text()
        self.cgroup = pathlib.Path(json.loads(registered)["cgroups"][0])

    def finish(self):
        """Returns its trail."""
        (self.project / "go").touch()
        assert self.process.wait(120) == 0
        assert not (self.project / "made").exists()
        eventually(lambda: not self.cgroup.parent.exists())
        sh("picket verify waits")
        return [json.loads(line) for line in sh("picket log --json waits").splitlines()]


def check_detached_outlives_logout(test, user):
    """Ending the user's sessions kills all that is in them, as KillUserProcesses does."""
    sh(login(user, "picket create --tier process --name lives"))
    sh(f"loginctl terminate-user {user}", check=False)
    eventually(lambda: user not in sh("loginctl list-sessions"))
    test.assertEqual(sh(f"runuser -u {user} picket exec lives echo alive"), "alive\n")
    sh("picket kill lives; picket verify lives")


class WithoutTheService(unittest.TestCase):
    def setUp(self):
        sh("systemctl stop picket")

    def test_sudo_works_and_systemd_leaves_the_limits_alone(self):
        sandbox = Sandbox("bob", "--cpus 1.5 --memory 300m")
        uid = sh("id -u bob").strip()
        self.assertRegex(str(sandbox.cgroup), f"/user-{uid}.slice/picket-[0-9a-f]+.scope/")
        sh("systemctl daemon-reload; systemctl daemon-reexec")
        self.assertEqual((sandbox.cgroup / "cpu.max").read_text(), "150000 100000\n")
        self.assertEqual((sandbox.cgroup / "memory.max").read_text(), f"{300 << 20}\n")
        self.assertNotIn("service", sandbox.finish()[0])

    def test_a_detached_sandbox_outlives_logout(self):
        check_detached_outlives_logout(self, "bob")


class WithTheService(unittest.TestCase):
    def setUp(self):
        sh("systemctl start picket")

    def test_a_sandbox_outlasts_a_reload_and_a_restart(self):
        sandbox = Sandbox("alice", "--cpus 1.5")
        agent = sh("systemctl show --value -p MainPID picket")
        CONFIG.write_text("admit: [")
        self.assertIn("failed", sh("systemctl reload picket", check=False))
        CONFIG.write_text(SETTINGS + "metrics: 9464")
        sh("systemctl reload picket")
        eventually(lambda: "9464" in sh("ss -ltn"))
        self.assertEqual(sh("systemctl show --value -p MainPID picket"), agent)
        sh("systemctl restart picket; systemctl daemon-reload")
        self.assertEqual((sandbox.cgroup / "cpu.max").read_text(), "150000 100000\n")
        trail = sandbox.finish()
        self.assertTrue(trail[0]["service"])
        self.assertEqual((trail[-1]["violations"], trail[-1]["lost"]), ({"no": 1}, 0))

    def test_a_detached_sandbox_outlives_logout(self):
        check_detached_outlives_logout(self, "alice")

    def test_the_limits_and_the_firewall_of_the_callers_unit_hold(self):
        server = subprocess.Popen("exec busybox httpd -f -p 127.0.0.1:8000 -h /srv/image",
                                  shell=True)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)

        def in_unit(setting):
            return sh(f"systemd-run -qP --uid alice --working-directory /home/alice/project "
                      f"-p {setting} picket run --tier process --memory 1g --host-port 8000 -- "
                      "sh -c 'cat /sys/fs/cgroup/memory.max; "
                      "timeout 10 busybox wget -qO- 127.0.0.1:8000/kept; true'")
        self.assertRegex(in_unit("MemoryMax=400M"),
                         f"your cgroup lowers the memory limit.*\n{400 << 20}\nhello\n")
        self.assertNotIn("hello", in_unit("IPAddressDeny=any"))

    def test_docker_28_on_a_network_of_its_own(self):
        pathlib.Path("/etc/docker/daemon.json").write_text(json.dumps({
            "default-runtime": "picket",
            "runtimes": {"picket": {"path": "/usr/bin/picket-hook",
                                    "runtimeArgs": ["--runtime", "runc"]}}}))
        sh("""
          systemctl restart docker
          tar -C /srv/image -c . | docker import - tools
          docker network create team
          docker run -d --network team --name db tools httpd -f""")
        self.assertRegex(sh("dockerd --version"), "version (2[89]|[3-9].)")
        self.assertRegex(
            sh("docker run --rm --network team --annotation app=agent tools sh -c "
               "'wget -qO- db/kept; rm /kept 2>&1; ls /kept'"),
            "^hello\n.*not permitted\n/kept\n$")

    def test_podman_as_root(self):
        script = "--rootfs /srv/image:O sh -c 'rm /kept 2>&1; ls /kept'"
        self.assertRegex(sh(f"{PODMAN} --annotation app=agent {script}"), "permitted\n/kept\n$")
        self.assertIn("No such file", sh(f"{PODMAN} {script}", check=False))

    def test_podman_without_root(self):
        sh("cp -r /srv/image /home/bob/image; chown -R bob: /home/bob/image")
        podman = PODMAN + " --hooks-dir /usr/share/containers/oci/hooks.d"
        script = "--rootfs ~/image ls /kept"
        self.assertRegex(sh(login("bob", f"{podman} {script}")), "(?m)^/kept$")
        self.assertIn("only those that root starts",
                      sh(login("bob", f"{podman} --annotation app=agent {script}"), check=False))

    def test_inside_a_container_it_enforces_or_says_what_it_lacks(self):
        sh("""
          mkdir -p /srv/host/{usr,etc,work}
          cp -P /bin /sbin /lib /lib64 /srv/host/
          cp /etc/{passwd,group} /srv/host/etc/
          echo key >/srv/host/work/.netrc
          tar -C /srv/host -c . | docker import - host""")
        inside = ("docker run --rm --network none -v /usr:/usr:ro -v /srv/host/work:/work -w /work "
                  "{} host picket run -- sh -c 'echo works; cat .netrc'; echo status $?")
        self.assertRegex(sh("set +e;" + inside.format("--privileged")),
                         "(?s)works\n.*credential-files.*status 137")
        self.assertRegex(sh("set +e;" + inside.format("")), "CAP_.*\nstatus 125")


if __name__ == "__main__":
    unittest.main()
