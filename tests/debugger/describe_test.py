"""gdb can call Pool::Describe in a stuck program.

Usage: describe_test.py GDB PROGRAM
"""

import subprocess
import sys
import unittest

GDB, PROGRAM = sys.argv[1:]
# docs/recipes.md gives this command.
DESCRIBE = 'printf "%s", stuck_pool->Describe()._M_dataplus._M_p'


class Describe(unittest.TestCase):
    def test_names_the_running_job_and_the_one_behind_it(self) -> None:
        command = [GDB, "-batch", "-nx", "-iex", "set debuginfod enabled off"]
        for step in ("run", DESCRIBE, "kill"):
            command += ["-ex", step]
        done = subprocess.run(
            [*command, PROGRAM], input="", capture_output=True, errors="replace", timeout=100
        )
        for expected in (
            'pool "orders": open\n',
            "blocked pushers 1",
            'worker 0 runs "import"',
            r'"caf\xE9\x0A" with key 7 waits for its key',
        ):
            self.assertIn(expected, done.stdout, done.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
