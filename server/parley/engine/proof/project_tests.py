"""Adds a proof's test to the user's project."""

import os
from contextlib import ExitStack
from pathlib import Path

from parley.core.errors import ParleyError, UsageError, remedy_for
from parley.core.paths import has_no_linked_parent
from parley.engine.results import Finding


def add_test(finding: Finding, root: Path) -> list[Path]:
    """Write all of the test's files, or none. No file of the user's is replaced."""
    if not (finding.proof and finding.proof.has_test):
        remedy = f"Try `parley findings prove {finding.id}`."
        raise UsageError(f"No test has proved finding {finding.id}.", remedy)
    files = {name: text.encode() for name, text in finding.proof.files.items()}
    missing = {name: data for name, data in files.items() if not _has_content(root / name, data)}
    for name in missing:
        if os.path.lexists(root / name) or not has_no_linked_parent(root, name):
            remedy = f"Move it, or copy the test from `parley findings show {finding.id}`."
            raise UsageError(f"{name} already exists, or lies behind a link.", remedy)
    with ExitStack() as undo:
        for name, data in missing.items():
            try:
                (file := root / name).parent.mkdir(parents=True, exist_ok=True)
                file.touch(0o777 if data.startswith(b"#!") else 0o666, exist_ok=False)
                undo.callback(file.unlink)
                file.write_bytes(data)
            except OSError as cause:
                problem = f"Cannot write {name}: {cause.strerror}."
                raise ParleyError(problem, remedy_for(cause)) from cause
        undo.pop_all()
    return [root / name for name in files]


def _has_content(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data
