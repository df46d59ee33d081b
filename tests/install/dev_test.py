"""./dev's own set-up, on a copy of the script whose PATH has stand-ins for apt, sudo and Meson."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from commands import ROOT

REAL_TOOLS = "bash cat chmod dirname env flock grep mkdir realpath rm sort stat xargs echo".split()
LIBRARY = ["g++", "libconcurrentqueue-dev", "meson", "ninja-build", "pkgconf"]

STAND_INS = {
    "id": 'echo "$USER_ID"',
    "sudo": 'echo sudo >>"$WORK/calls"; "$@"',
    "dpkg-query": 'grep -qxF -- "${!#}" "$WORK/installed" && echo "ii "',
    "apt-get": """echo noise; cat
        [[ $* == *' install '* ]] || exit 0
        [[ -z $APT_FAILS ]] || exit 100
        for word; do [[ $word == -* || $word == *=* || $word == install ]] || echo "$word"; done \
            >>"$WORK/installed"
        """,
    "meson": 'echo noise; echo meson >>"$WORK/calls"',
    # What it "builds" reports its process id, folder, arguments and input.
    "ninja": """echo noise; cat
        mkdir -p "$(dirname "$2/$3")"
        echo '#!/bin/sh
        printf "%s|" $$ "$PWD" "$@"; cat; exit 7' >"$2/$3"
        chmod +x "$2/$3"
        """,
}


class Dev(unittest.TestCase):
    def setUp(self) -> None:
        self.work = Path(tempfile.mkdtemp(prefix="jobpool-dev-")).resolve()
        self.addCleanup(shutil.rmtree, self.work)
        self.clone = self.work / "a clone"
        shutil.copytree(ROOT / ".ci", self.clone / ".ci")
        shutil.copy(ROOT / "dev", self.clone)
        self.bin = self.work / "bin"
        self.bin.mkdir()
        for name in REAL_TOOLS:
            (self.bin / name).symlink_to(shutil.which(name) or self.fail(f"no {name}"))
        for name, script in STAND_INS.items():
            (self.bin / name).write_text(f"#!{self.bin / 'bash'}\n{script}\n")
            (self.bin / name).chmod(0o755)
        for name in ("calls", "installed"):
            (self.work / name).touch()
        self.env = {"PATH": str(self.bin), "WORK": str(self.work), "USER_ID": "0"}

    def dev(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        pipe = subprocess.PIPE
        command = [str(self.clone / "dev"), *arguments]
        with subprocess.Popen(
            command, cwd=self.work, env=self.env, text=True, stdin=pipe, stdout=pipe, stderr=pipe
        ) as process:
            self.pid = process.pid
            output = process.communicate("input")
        return subprocess.CompletedProcess(command, process.returncode, *output)

    def lines(self, name: str) -> list[str]:
        return (self.work / name).read_text().split()

    def test_run_becomes_the_sample(self) -> None:
        done = self.dev("run", "hello", "two words", "")
        self.assertEqual(done.stdout, f"{self.pid}|{self.work}|two words||input", done.stderr)
        self.assertEqual(done.returncode, 7)

    def test_demo_defaults_to_the_repository(self) -> None:
        self.assertIn(f"|{self.clone}|.|", self.dev("demo").stdout)
        self.assertIn(f"|{self.work}|here|", self.dev("demo", "here").stdout)

    def test_only_missing_packages_of_this_command_are_installed(self) -> None:
        self.dev("run", "hello")
        self.assertCountEqual(self.lines("installed"), LIBRARY)
        self.dev("demo")
        self.assertCountEqual(self.lines("installed"), [*LIBRARY, "libcli11-dev", "libssl-dev"])
        self.assertNotIn("sudo", self.lines("calls"))

    def test_the_first_test_command_needs_only_doctest(self) -> None:
        (self.bin / "sed").symlink_to(shutil.which("sed") or self.fail("no sed"))
        self.assertEqual(self.dev("test").returncode, 0)
        self.assertCountEqual(self.lines("installed"), [*LIBRARY, "doctest-dev"])

    def test_folder_is_configured_again_only_after_a_change(self) -> None:
        self.dev("demo")
        self.dev("demo")
        self.assertEqual(self.lines("calls").count("meson"), 1)
        (self.clone / "build-dev/tools/usr/bin").mkdir(parents=True)
        self.dev("demo")
        self.assertEqual(self.lines("calls").count("meson"), 2)

    def test_other_users_go_through_sudo(self) -> None:
        self.env["USER_ID"] = "1000"
        self.assertEqual(self.dev("demo").returncode, 7)
        self.assertIn("sudo", self.lines("calls"))

    def test_without_sudo_it_says_what_to_run(self) -> None:
        self.env["USER_ID"] = "1000"
        (self.bin / "sudo").unlink()
        done = self.dev("demo")
        self.assertRegex(done.stderr, "as root, run: apt-get install .*libssl-dev")
        self.assertEqual((done.returncode, self.lines("calls")), (1, []))

    def test_failed_install_stops_it(self) -> None:
        self.env["APT_FAILS"] = "yes"
        done = self.dev("demo")
        self.assertIn("could not install", done.stderr)
        self.assertEqual((done.returncode, self.lines("calls")), (1, []))

    def test_without_apt_it_names_the_packages_and_goes_on(self) -> None:
        (self.bin / "apt-get").unlink()
        done = self.dev("run", "pgzip")
        self.assertIn("zlib1g-dev", done.stderr)
        self.assertEqual(done.returncode, 7)

    def test_unknown_words_are_named_before_anything_is_installed(self) -> None:
        for arguments in (["dmeo"], ["run", "helo"], ["run", "hello wait_all"], ["test", "tsna"]):
            with self.subTest(arguments):
                done = self.dev(*arguments)
                self.assertIn(f"'{arguments[-1]}'", done.stderr)
                self.assertEqual((done.returncode, self.lines("installed")), (2, []))


if __name__ == "__main__":
    unittest.main()
