"""Asking git about a checkout, without letting the checkout run anything."""

import os
from collections.abc import Sequence
from pathlib import Path

from parley.adapters.discovery import find_program, search_path
from parley.core import process


async def ignored(root: Path, paths: Sequence[str]) -> set[str]:
    """Those of `paths` that git ignores."""
    program = find_program("git", search_path(None))
    if not (paths and program and (root / ".git").exists()):
        return set()
    finished = await process.run(
        [str(program), "-c", "core.fsmonitor=false", "check-ignore", "-z", "--stdin"],
        cwd=root,
        stdin=os.fsencode("\0".join(paths)),
    )
    return set(os.fsdecode(finished.stdout).split("\0")) - {""}
