"""The real sandboxes, and real projects with their dependencies installed."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools"

needs_sandbox = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("bwrap"), reason="bubblewrap is not installed"
)


def install_editable(project):
    """Give it a .venv that imports from its src folder, as `pip install -e .` does."""
    venv.create(project / ".venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": project / ".venv"}))
    (packages / "__editable__.shop-1.0.pth").write_text(f"{project / 'src'}\n")
    (packages / "rounding.py").write_text("def cents(x):\n    return round(x, 2)\n")
    return packages


def install_workspace(project):
    """Link its workspaces into node_modules, with npm."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    argv = ["npm", "install", "--offline", "--no-audit", "--no-fund", "--no-package-lock"]
    subprocess.run(argv, cwd=project, check=True, capture_output=True)
