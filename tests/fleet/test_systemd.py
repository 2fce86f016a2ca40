"""The package on Debian 13, in a guest with systemd, Docker and Podman."""

import shutil
import subprocess

from support import TOP, FleetTest, run


class Debian13(FleetTest):
    needs = ["cpack", "mmdebstrap", "qemu-system-x86_64"]
    guest = "debian-13"

    def test_the_package_serves_users_and_guards_containers(self):
        run("cpack", "--config", TOP / "build/CPackConfig.cmake", "-B", ".")
        shutil.copy(TOP / "tests/fleet/debian_guest.py", ".")
        guest = [TOP / "scripts/in-guest", self.guest, "--", "python3", "debian_guest.py", "-v"]
        self.assertEqual(subprocess.run(guest).returncode, 0)
