"""The simulated machine builds with today's library, and runs one small row of each load."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from driver.simulated import LOADS, SHARE

BENCH = Path(__file__).resolve().parent
# The library builds several times faster as one unit that is not optimised.
QUICK_BUILD = ("-Dunity=on", "-Dunity_size=1000", "-Doptimization=0", "-Dwerror=true")
BENCHMARK_ONLY = ("-Dtests=disabled", "-Dsamples=disabled", "-Dbenchmarks=enabled")


class ManyCores(unittest.TestCase):
    def test_long_jobs_keep_four_cores_busy(self) -> None:
        with tempfile.TemporaryDirectory(prefix="jobpool-cores-") as folder:
            build, saved = Path(folder, "build"), Path(folder, "figures.json")
            setup = ["meson", "setup", str(build), str(BENCH.parent), *QUICK_BUILD, *BENCHMARK_ONLY]
            subprocess.run(setup, env=os.environ | {"CXX": "g++"}, check=True)
            run = [sys.executable, str(BENCH / "many_cores.py"), str(build), f"--json={saved}"]
            run += ["--pools=jobpool", f"--loads={','.join(LOADS)}", "--row=4,1,50000"]
            subprocess.run([*run, "--rounds=1"], check=True)
            rows = json.loads(saved.read_text())["rows"]

        self.assertEqual([row["load"] for row in rows], [*LOADS])
        for row in rows:
            with self.subTest(row["load"]):
                # The time is virtual, so the host's load cannot move it.
                least = 40 if row["load"] == "scan" else 50  # A scan does its work twice.
                self.assertTrue(least < row["medians"]["jobpool"][SHARE] <= 101, row)


if __name__ == "__main__":
    unittest.main()
