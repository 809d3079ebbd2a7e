"""Build the wheel, the sdist and the VS Code extension into dist/, at pyproject.toml's version."""

import shutil
import subprocess
import sys

from bootstrap import ROOT, uv

npm = shutil.which("npm")
node = shutil.which("node")
# The extension's build script is TypeScript, which Node runs as it is from 22.18.
CHECK = "process.exit(process.features.typescript ? 0 : 1)"
if not (npm and node) or subprocess.call([node, "--eval", CHECK]):
    sys.exit("The extension needs Node 22.18 or later, with npm. Put those first on the PATH.")

version = subprocess.check_output([uv(), "version", "--short"], cwd=ROOT, text=True).strip()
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
