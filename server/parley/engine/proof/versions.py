"""The reviewed code and its base, as folders that a test may run on."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import anyio

from parley.adapters.base import Agent
from parley.engine import copies
from parley.engine.access import view_of
from parley.engine.git import SUBMODULE, Git, Tree
from parley.engine.project import Project, is_uri
from parley.engine.review.panel import may_see
from parley.engine.review.subjects import Material
from parley.engine.sandbox.installed import Installed, installed_for
from parley.engine.visibility import View

_EXECUTABLE = "100755"


@dataclass(frozen=True)
class Versions:
    """A test's output goes to its prover, so these hold only what that agent may read."""

    root: Path
    reviewed: Path
    base: Path | None  # the code before the change, if a change was reviewed
    installed: Installed
    hidden: tuple[Path, ...]  # what the agent may not read of the dependencies


async def copy_versions(
    project: Project, agent: Agent, material: Material, buffers: Mapping[str, str], folder: Path
) -> Versions:
    """Make them in `folder`. `buffers` are the editor's unsaved texts, by real path."""
    root, reviewed = project.root, folder / "reviewed"
    view = await anyio.to_thread.run_sync(view_of, project, agent, root)
    names = _without_environments(view.files)
    subjects = [subject for subject in material.subjects if not is_uri(subject.path)]
    if material.revision is not None:
        await _copy_revision(project, agent, material.revision, names, reviewed)
    else:
        await anyio.to_thread.run_sync(copies.copy_files, root, names, reviewed, buffers)
        # The user may have saved since, and a piped diff need not have been applied.
        texts = {s.path: s.text for s in subjects if s.text or not s.is_current}
        _overlay(
            reviewed, {path: t for path, t in texts.items() if view.policy.allows(root / path)}
        )

    base = None
    if tree := material.base and await Git(root).tree(material.base):
        await _copy_revision(project, agent, tree, names, base := folder / "base")
    elif not material.base and any(subject.before for subject in subjects):
        await anyio.to_thread.run_sync(shutil.copytree, reviewed, base := folder / "base", True)
        _overlay(
            base, {s.path: s.before or "" for s in subjects if view.policy.allows(root / s.path)}
        )
    return await _with_dependencies(project, agent, view, reviewed, base)


async def copy_patched(project: Project, agent: Agent, patched: Path, folder: Path) -> Versions:
    """Make them in `folder`, from a copy of the project in which a fix is applied."""
    view = await anyio.to_thread.run_sync(view_of, project, agent, patched)
    names = _without_environments(view.files)
    await anyio.to_thread.run_sync(copies.copy_files, patched, names, folder / "reviewed", {})
    return await _with_dependencies(project, agent, view, folder / "reviewed", None)


async def _with_dependencies(
    project: Project, agent: Agent, view: View, reviewed: Path, base: Path | None
) -> Versions:
    root = project.root
    installed = await anyio.to_thread.run_sync(installed_for, root, reviewed)
    also = view.policy.also
    hidden = [p for p in view.policy.hidden if any(map(p.is_relative_to, also)) and _is_code(p)]
    folders = installed.dependencies.items()
    hidden += (path for name, path in folders if not may_see(project, agent, f"{name}/_"))
    return Versions(root, reviewed, base, installed, tuple(hidden))


async def _copy_revision(
    project: Project, agent: Agent, tree: Tree, on_disk: list[str], folder: Path
) -> None:
    """Git stores no submodule's files, so those are taken as they are `on_disk`."""
    async with copies.exported(project.root, tree) as export:
        assert export
        view = await anyio.to_thread.run_sync(view_of, project, agent, export)
        await anyio.to_thread.run_sync(copies.copy_files, export, view.files, folder, {})
    for name in view.files:
        if name in tree and tree[name].mode == _EXECUTABLE and (folder / name).is_file():
            (folder / name).chmod(0o755)
    submodules = tuple(f"{name}/" for name, entry in tree.items() if entry.mode == SUBMODULE)
    within = [name for name in on_disk if name.startswith(submodules)]
    await anyio.to_thread.run_sync(copies.copy_files, project.root, within, folder, {})


def _overlay(folder: Path, texts: Mapping[str, str]) -> None:
    """Give files these texts. An empty one stands for no file."""
    for name, text in texts.items():
        file = folder / name
        if not (copies.is_plain(name) and copies.is_direct(folder, name)) or file.is_symlink():
            continue
        if not text:
            file.unlink(missing_ok=True)
        elif not file.exists() or copies.is_edited(file, {str(file): text}):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())


def _without_environments(names: Sequence[str]) -> list[str]:
    """A virtual environment that git does not ignore is still mounted, not copied."""
    markers = (PurePosixPath(name) for name in names if name.endswith("/pyvenv.cfg"))
    environments = tuple(f"{marker.parent}/" for marker in markers)
    return [name for name in names if not name.startswith(environments)]


def _is_code(path: Path) -> bool:
    """A package's certificates are named like credentials, and it may not load without them."""
    return path.suffix != ".pem"
