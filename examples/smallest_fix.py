"""Have a panel try a task, and apply the smallest patch that passes a check.

python smallest_fix.py "Fix the failing test" "pytest -q"
"""

import sys

from parley.api import Parley

task, check = sys.argv[1:]

with Parley() as parley:
    result = parley.compare(task, write=True, check=check)
    passing = [p for p in result.patches if p.files and p.check and p.check.status == "passed"]
    if not passing:
        sys.exit("No patch passed the check.")
    best = min(passing, key=lambda patch: len(patch.diff))
    parley.apply(result.run, best.target)
    print(f"Applied the patch of {best.target}.")
