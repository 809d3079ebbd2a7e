"""Run `parley` from this clone, setting it up first: python3 scripts/run.py review FILE"""

import os
import subprocess
import sys

from bootstrap import install

command = [str(install().with_name("parley")), *sys.argv[1:]]
if os.name == "nt":  # there, exec hands the terminal back while the program still runs
    sys.exit(subprocess.call(command))
os.execv(command[0], command)
