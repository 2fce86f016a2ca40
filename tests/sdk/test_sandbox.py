"""The SDK against real sandboxes. The end-to-end tests run it, as an ordinary user."""

import asyncio
import pathlib
import signal
import subprocess
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import picket

POLICY = pathlib.Path.home() / "sdk.yaml"
POLICY.write_text("""rules:
- {id: no-touch, on: exec, match: {program: touch}, action: deny, reason: Leave it}
- {id: no-id, on: exec, match: {program: id}, action: kill, reason: Too curious}
""")


def ends(box):
    for _ in range(600):
        try:
            box.exec("true")
        except picket.SandboxEnded:
            return True
        time.sleep(0.1)
    return False


class Blocking(unittest.TestCase):
    def setUp(self):
        self.box = self.enterContext(picket.Sandbox(policy=POLICY, env={"SHARED": "1"}))

    def test_a_command_has_its_own_input_output_and_status(self):
        result = self.box.exec("cat; echo $SHARED $OWN $PWD >&2; exit 3", input=b"\xff" * 3000000,
                               env={"OWN": "a b"}, cwd=pathlib.Path("/tmp"))
        self.assertEqual((result.status, result.stderr), (3, b"1 a b /tmp\n"))
        self.assertTrue(result.stdout == b"\xff" * 3000000)
        self.assertEqual(self.box.exec(["echo", "$HOME; é"]).text, "$HOME; é\n")
        self.assertEqual(self.box.exec(["true"], input=bytes(3000000)).status, 0)
        with self.assertRaisesRegex(picket.CommandFailed, "absent"):
            self.box.exec(["absent"], check=True)

    def test_output_comes_while_the_command_runs(self):
        output = self.box.stream("echo a; until [ -e /tmp/go ]; do sleep 0.05; done; echo b >&2")
        self.assertEqual(next(output), picket.Output("stdout", b"a\n"))
        self.box.write("/tmp/go", "")
        self.assertEqual(list(output), [picket.Output("stderr", b"b\n")])

    def test_output_past_the_limit_is_counted_and_reaches_the_callback(self):
        pieces = []
        result = self.box.exec("head -c 300000 /dev/zero", max_output=10, on_stdout=pieces.append)
        self.assertEqual((len(result.stdout), result.dropped), (10, 299990))
        self.assertEqual(len(b"".join(pieces)), 300000)

    def test_a_server_is_started_and_then_called_from_threads(self):
        self.box.write("/tmp/page", "served")
        listens = threading.Event()
        server = self.box.start(["python3", "-um", "http.server", "-b", "127.0.0.1"], cwd="/tmp",
                                on_stdout=lambda data: listens.set())
        self.assertTrue(listens.wait(60))
        with ThreadPoolExecutor() as pool:
            results = pool.map(self.box.exec, ["curl -s 127.0.0.1:8000/page"] * 4)
        self.assertEqual([result.text for result in results], ["served"] * 4)
        self.assertTrue(server.running)
        server.send_signal()
        self.assertEqual(server.wait().status, 128 + signal.SIGTERM)

    def test_a_time_limit_raises_with_the_output_so_far(self):
        with self.assertRaises(picket.CommandTimeout) as raised:
            self.box.exec("echo begun; sleep 100", timeout=1.5)
        self.assertEqual(raised.exception.result.text, "begun\n")

    def test_files_go_in_and_out(self):
        self.box.write("/tmp/a b", b"\0\xff")
        self.assertEqual(self.box.read("/tmp/a b"), b"\0\xff")
        with self.assertRaisesRegex(picket.CopyFailed, "No such file"):
            self.box.read("/tmp/absent")
        with self.assertRaises(picket.CopyFailed):
            self.box.write("/absent/file", "")

    def test_violations_are_objects(self):
        denial, = self.box.exec("touch /tmp/a; true").denials
        self.assertEqual((denial.rule, denial.reason), ("no-touch", "Leave it"))
        violation, = self.box.violations()
        self.assertEqual((violation.rule, violation.verdict), ("no-touch", "deny"))
        self.assertEqual(violation.record["type"], "exec")
        self.assertEqual(self.box.close().violations, {"no-touch": 1})
        self.assertEqual(self.box.violations(), [violation])

    def test_a_kill_by_a_rule_is_an_exception_with_its_reason(self):
        for command in "id; sleep 100", "true":
            with self.assertRaises(picket.KilledByRule) as raised:
                self.box.exec(command)
            killed = raised.exception
            self.assertEqual((killed.rule, killed.reason, killed.sandbox_ended),
                             ("no-id", "Too curious", True))


class Lifetime(unittest.TestCase):
    def of_a_crashed_owner(self, outlive):
        crashed = subprocess.run(
            [sys.executable, "-c", "import os, picket;"
             f"print(picket.Sandbox(outlive={outlive}).open().id, flush=True);"
             "os.kill(os.getpid(), 9)"], stdout=subprocess.PIPE, text=True)
        return self.enterContext(picket.Sandbox.connect(crashed.stdout.strip()))

    def test_a_sandbox_outlives_a_crashed_owner_only_if_asked(self):
        asked = self.of_a_crashed_owner(outlive=True)
        self.assertTrue(ends(self.of_a_crashed_owner(outlive=False)))
        self.assertEqual(asked.exec("echo alive").text, "alive\n")

    def test_a_failure_to_start_names_its_cause(self):
        for options, cause in [({"teir": "process"}, "--teir"), ({"memory": "lots"}, "lots"),
                               ({"policy": "absent.yaml"}, "absent.yaml"),
                               ({"program": "/absent"}, "cannot run /absent")]:
            with self.assertRaisesRegex(picket.PicketError, cause):
                picket.Sandbox(**options).open()


class Asynchronous(unittest.IsolatedAsyncioTestCase):
    async def test_commands_run_at_once_and_a_cancelled_one_ends(self):
        async with picket.AsyncSandbox(POLICY, tier="process") as box:
            begun = asyncio.Event()
            task = asyncio.create_task(box.exec("echo $$ >/tmp/pid; echo up; exec sleep 100",
                                                on_stdout=lambda data: begun.set()))
            await begun.wait()
            await box.write("/tmp/file", "text")
            results = await asyncio.gather(*(box.exec(f"cat /tmp/file; exit {n}") for n in (0, 1)))
            self.assertEqual([(each.text, each.status) for each in results],
                             [("text", 0), ("text", 1)])
            self.assertEqual([output.data async for output in box.stream("echo a")], [b"a\n"])
            task.cancel()
            pid = int(await box.read("/tmp/pid"))
            await box.exec(f"while kill -0 {pid}; do sleep 0.05; done", timeout=60)
            with self.assertRaisesRegex(picket.KilledByRule, "Too curious"):
                await box.exec("id; sleep 100")
        self.assertEqual([each.rule for each in await box.violations()], ["no-id"])


if __name__ == "__main__":
    unittest.main()
