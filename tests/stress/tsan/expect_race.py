"""Passes if ThreadSanitizer reports the race that the given program makes on request."""

import subprocess
import sys

run = subprocess.run([sys.argv[1], "race"], capture_output=True, text=True, timeout=60, check=False)
if "ThreadSanitizer: data race" not in run.stderr or "raced_on" not in run.stderr:
    sys.exit(f"the race on raced_on was not reported (exit code {run.returncode}):\n{run.stderr}")
