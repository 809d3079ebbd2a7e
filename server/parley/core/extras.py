"""The parts of Parley that are installed only on request."""

import os
import sys
from importlib.util import find_spec

from parley.core.errors import UsageError

_LIBRARIES = {
    "hub": ("nacl", "websockets"),
    "crew": ("dbos", "cronsim", "tzlocal"),
    "telegram": ("telegram",),
    "memory": ("fastembed",),
}


def installed(extra: str) -> bool:
    return all(map(find_spec, _LIBRARIES[extra]))


def states() -> dict[str, bool]:
    return {extra: installed(extra) for extra in _LIBRARIES}


def require(extra: str) -> None:
    if not installed(extra):
        raise UsageError(
            f"This needs Parley's {extra} extra, which is not installed.", _how_to_add(extra)
        )


def _how_to_add(extra: str) -> str:
    """Names the extras that are here too: an installer drops those that it is not asked for."""
    wanted = ",".join(name for name in _LIBRARIES if name == extra or installed(name))
    if source := _source():
        return f"Run `{_install_command(f'parley-lsp[{wanted}] @ {source}')}`."
    return f"In a clone of Parley, run `{_install_command(f'.[{wanted}]')}`."


def _source() -> str | None:
    """The URL that this copy was installed from (PEP 610), unless that is gone."""
    import json
    from importlib.metadata import distribution
    from pathlib import Path
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    origin = json.loads(distribution("parley-lsp").read_text("direct_url.json") or "{}")
    url: str | None = origin.get("url")
    if not url or (url.startswith("file:") and not Path(url2pathname(urlsplit(url).path)).exists()):
        return None
    if not (vcs := origin.get("vcs_info")):
        return url
    revision = vcs.get("requested_revision")
    return f"{vcs['vcs']}+{url}{f'@{revision}' if revision else ''}"


def _install_command(requirement: str) -> str:
    import shlex
    import subprocess
    from importlib.metadata import distribution
    from pathlib import Path

    if Path(sys.prefix, "uv-receipt.toml").exists():
        installer = ["uv", "tool", "install"]
    elif Path(sys.prefix, "pipx_metadata.json").exists():
        installer = ["pipx", "install", "--force"]
    elif (distribution("parley-lsp").read_text("INSTALLER") or "").strip() == "uv":
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*installer, requirement])
