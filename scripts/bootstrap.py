"""Set the clone up with nothing but Python: uv goes into .tools, and the rest into .venv."""

import compileall
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV_VERSION = "0.14.0"
BIN = "Scripts" if os.name == "nt" else "bin"

if sys.version_info < (3, 11):  # noqa: UP036 (the python3 that comes with macOS is older)
    sys.exit(
        f"Parley needs Python 3.11 or later, and this is {sys.version.split()[0]}. "
        "Run it with a newer one, from https://www.python.org/downloads/ or your package manager."
    )


def install() -> Path:
    """Bring .venv in line with the lock file, and return its Python."""
    environment = {**os.environ, "UV_PROJECT_ENVIRONMENT": str(ROOT / ".venv")}
    environment.pop("VIRTUAL_ENV", None)
    sync = [uv(), "sync", "--quiet", "--frozen", "--all-extras", "--python", sys.executable]
    if not (ROOT / ".venv").exists():
        sync.append("--compile-bytecode")
    if subprocess.call(sync, cwd=ROOT, env=environment):
        sys.exit("Installing the dependencies failed; uv says why above.")
    # Where Python is told not to cache bytecode, every start would compile the source again.
    for package in ROOT.glob("*/parley"):
        compileall.compile_dir(package, quiet=1)
    return ROOT / ".venv" / BIN / "python"


def uv() -> str:
    home = ROOT / ".tools" / "uv"
    if not shutil.which("uv", path=home / BIN):
        print("Installing uv and Parley's dependencies into this clone.", file=sys.stderr)
        venv.create(home, with_pip=True, clear=True)
        pip = [home / BIN / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
        if subprocess.call([*pip, "install", f"uv=={UV_VERSION}"]):
            sys.exit("Installing uv failed; pip says why above.")
    return str(home / BIN / "uv")


if __name__ == "__main__":
    install()
