"""Build the wheel, the sdist and the VS Code extension into dist/, at pyproject.toml's version."""

import shutil
import subprocess
import sys
import tomllib

from bootstrap import ROOT, uv

if not (npm := shutil.which("npm")):
    sys.exit("The extension needs Node 22 or later, and npm is not on the PATH.")

version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
for earlier in (ROOT / "dist").glob("parley*"):
    earlier.unlink()
for command in (
    [uv(), "build", "--quiet"],
    [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund"],
    [npm, "run", "package"],
):
    if subprocess.call(command, cwd=ROOT):
        sys.exit("The build failed, for the reason above.")
for name in ("parley_lsp-{}-py3-none-any.whl", "parley_lsp-{}.tar.gz", "parley-{}.vsix"):
    print((ROOT / "dist" / name.format(version)).resolve(strict=True))
