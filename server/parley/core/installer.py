"""Works out how this copy of Parley was installed, and so how to install it again."""

import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

NAME = "parley-lsp"


def install_advice(extras: list[str]) -> str:
    """Say how to reinstall with these extras. The command names a source, never a registry."""
    wanted = f"[{','.join(extras)}]"
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    if source := _source():
        return f"Run `{join([*_install_command(), f'{NAME}{wanted} @ {source}'])}`."
    return f"In a clone of Parley, run `{join([*_install_command(), f'.{wanted}'])}`."


def _source() -> str | None:
    """The URL that the installer recorded (PEP 610), unless that is a file that is gone."""
    origin = json.loads(distribution(NAME).read_text("direct_url.json") or "{}")
    url: str | None = origin.get("url")
    if not url or (url.startswith("file:") and not Path(url2pathname(urlsplit(url).path)).exists()):
        return None
    if not (vcs := origin.get("vcs_info")):
        return url
    revision = vcs.get("requested_revision")
    return f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")


def _install_command() -> list[str]:
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return ["uv", "tool", "install"]
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return ["pipx", "install", "--force"]
    if (distribution(NAME).read_text("INSTALLER") or "").strip() == "uv":
        return ["uv", "pip", "install", "--python", sys.executable]
    return [sys.executable, "-m", "pip", "install"]
