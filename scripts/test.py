"""Run every test that this machine can, setting the clone up first. Skipped tests are named.

Tests marked `sealed` run third-party programs, so they get a network with no route out.
"""

import argparse
import os
import shutil
import subprocess
import sys

from bootstrap import ROOT, install

parser = argparse.ArgumentParser(description="Run the tests.")
parser.add_argument("--quick", action="store_true", help="leave out the slow and sealed ones")
quick = parser.parse_args().quick

workers = (os.cpu_count() or 1) + 1 if quick else "auto"  # the extra one fills their waits
pytest = [install(), "-m", "pytest", "--quiet"]
pytest += ["--dist=worksteal", "--maxprocesses=4", f"--numprocesses={workers}"]
if quick:
    sys.exit(subprocess.call([*pytest, "-m", "not slow and not sealed"], cwd=ROOT))

sealed = ROOT / "scripts" / "sealed"
can_seal = (
    shutil.which("unshare") and subprocess.call([sealed, "true"], stderr=subprocess.DEVNULL) == 0
)

statuses = [
    subprocess.call([*pytest, "-m", "not sealed"], cwd=ROOT),
    subprocess.call([*([sealed] if can_seal else []), *pytest, "-m", "sealed"], cwd=ROOT),
]
sys.exit(any(statuses))
