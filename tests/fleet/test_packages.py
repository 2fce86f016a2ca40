"""Picket as it is installed."""

import pathlib
import re

from support import TOP, FleetTest, run

# In a mount namespace of its own, where the installation goes to layers and the checkout is hidden.
INSTALL_AND_RUN = """
for folder in usr etc var; do
  mkdir -p $folder/upper $folder/work
  mount -t overlay -o lowerdir=/$folder,upperdir=$folder/upper,workdir=$folder/work layer /$folder
done
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /tmp
mkdir /tmp/work
dpkg --path-include='*' --install picket_*.deb >&2
cd /tmp/work
mount -t tmpfs tmpfs "$0"
export PICKET_STATE_DIR=/tmp/state
picket agent & agent=$!
picket run -- sh -c 'echo works; cat /etc/shadow' || echo "status $?"
picket verify last >&2
kill $agent; wait $agent
getent group picket | cut -d: -f1
systemd-analyze verify --man=no /usr/lib/systemd/system/picket.service
grep -h /usr/bin/picket /usr/lib/systemd/system/picket.service \\
  /usr/share/containers/oci/hooks.d/picket.json
zcat /usr/share/man/man1/picket.1.gz | groff -man -Tascii -ww -P-cbou 2>&1 |
  grep -e warning -e --workspace-mode
bash -c '. /usr/share/bash-completion/completions/picket; complete -p picket'
dpkg --remove picket >&2
ls /usr/bin/picket* || echo removed
"""


class Packages(FleetTest):
    needs = ["cpack", "dpkg-shlibdeps", "groff", "runc", "systemd-analyze"]

    def test_the_deb_does_the_main_job_without_the_checkout(self):
        run("cpack", "--config", TOP / "build/CPackConfig.cmake", "-B", ".")
        self.assertRegex(
            run("unshare", "--mount", "sh", "-ec", INSTALL_AND_RUN, TOP),
            "^works\nstatus 137\npicket\nExecStart=/usr/bin/picket agent\n.* --check\n"
            ".*/usr/bin/picket-hook.*\n( *--workspace-mode.*\n)+complete .* picket\nremoved\n$")

    def test_cmake_installs_under_any_prefix(self):
        run("cmake", "--install", TOP / "build", "--prefix", self.folder)
        self.assertIn("examples pass", run("bin/picket", "check", "picket:baseline"))
        self.assertIn(f"ExecStart={self.folder}/bin/picket",
                      pathlib.Path("lib/systemd/system/picket.service").read_text())

    def test_the_demo_builds_all_that_is_installed(self):
        demo = (TOP / "scripts/demo").read_text()
        built = run("ninja", "-C", TOP / "build", "-t", "commands",
                    re.findall(r"^scripts/build (\w+)$", demo, re.MULTILINE)[0])
        for made in ["picket.1", "completion fish", "-o picket-hook "]:
            self.assertIn(made, built)
