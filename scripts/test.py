"""Run every test that this machine can, setting the clone up first. Skipped tests are named.

Tests marked `sealed` run third-party programs, so they get a network with no route out.
"""

import shutil
import subprocess
import sys

from bootstrap import ROOT, install

pytest = [install(), "-m", "pytest", "--quiet", "--numprocesses", "auto", "--maxprocesses", "4"]
sealed = ROOT / "scripts" / "sealed"
can_seal = (
    shutil.which("unshare") and subprocess.call([sealed, "true"], stderr=subprocess.DEVNULL) == 0
)

statuses = [
    subprocess.call([*pytest, "-m", "not sealed"], cwd=ROOT),
    subprocess.call([*([sealed] if can_seal else []), *pytest, "-m", "sealed"], cwd=ROOT),
]
sys.exit(any(statuses))
