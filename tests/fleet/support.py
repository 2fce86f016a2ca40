"""What the tests of the fleet share. Each test runs in a network namespace with no route out."""

import ctypes
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import time
import unittest

TOP = pathlib.Path(__file__).resolve().parents[2]
TOOLS = pathlib.Path("/opt/picket/cluster")
PICKET = TOP / "build/picket"
CLONE_NEWNET = 0x40000000
os.environ["PATH"] = f"/usr/sbin:/usr/bin:{TOOLS}/bin:{os.environ['PATH']}"
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]


def run(*command, check=True, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    if check and done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def eventually(condition, what, timeout=300):
    """Only a failing test waits this out."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.5)
    return result


class FleetTest(unittest.TestCase):
    needs: list[str] = []
    guest = ""  # one to download before the test leaves the network

    def setUp(self):
        missing = [name for name in self.needs if not shutil.which(name)]
        if missing or os.geteuid() != 0:
            (self.fail if "CI" in os.environ else self.skipTest)(f"needs {missing or 'root'}")
        if self.guest:
            run(TOP / "scripts/in-guest", "--prepare", self.guest)
        # A guest has its own /tmp and /var/tmp.
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="fleet-", dir=TOP / "build"))
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        self.download()
        self.assertEqual(ctypes.CDLL(None).unshare(CLONE_NEWNET), 0)
        run("ip", "link", "set", "lo", "up")

    def download(self):
        """For whatever else the test needs from the network."""

    def start(self, *command, grace=0, **options):
        """Runs until the test ends, with its output in NAME.log."""
        with open(f"{pathlib.Path(command[0]).name}.log", "ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **options)

        def stop():
            process.terminate()
            try:
                process.wait(grace)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self.addCleanup(stop)
        return process

    def show_logs(self):
        for log in sorted(self.folder.glob("*.log")):
            print(f"--- {log.name}", *log.read_text(errors="replace").splitlines()[-8:],
                  sep="\n", file=sys.stderr)
