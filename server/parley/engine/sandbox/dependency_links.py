"""Links the project's dependencies into a copy, for a sandbox that cannot mount them.

A plain link is enough for most. But a workspace's packages and an editable install lead back to the
user's own files, so those are pointed at the copy.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from parley.engine.sandbox.dependencies import InstalledDependencies


def link_dependencies(installed: InstalledDependencies, root: Path, copy: Path) -> dict[str, str]:
    """Make the links, and return the variables that a command needs."""
    for name, folder in installed.dependencies.items():
        if folder.name == "node_modules":
            _link_packages(folder, copy / name, root, copy)
        else:
            (copy / name).symlink_to(folder)
    sources = [copy / source.relative_to(root) for source in _editable(installed, root)]
    return {"PYTHONPATH": os.pathsep.join(map(str, dict.fromkeys(sources)))} if sources else {}


def _link_packages(folder: Path, place: Path, root: Path, copy: Path) -> None:
    place.mkdir()
    for entry in folder.iterdir():
        real = Path(os.path.realpath(entry))
        if real.is_relative_to(root) and "node_modules" not in real.relative_to(root).parts:
            (place / entry.name).symlink_to(copy / real.relative_to(root))
        elif entry.name.startswith("@") or entry.name == ".bin":
            _link_packages(entry, place / entry.name, root, copy)
        else:
            (place / entry.name).symlink_to(entry)


def _editable(installed: InstalledDependencies, root: Path) -> Iterator[Path]:
    """Yield the project's folders that its Python environments import from."""
    for environment in installed.environments:
        for file in environment.glob("lib/*/site-packages/*.pth"):
            for line in file.read_text("utf-8", "replace").splitlines():
                if Path(line).is_relative_to(root):
                    yield Path(line)
                elif line.startswith("import __editable__"):  # setuptools, with no src folder
                    yield root
