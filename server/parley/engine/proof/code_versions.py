"""Copies the reviewed code and its base into folders in which a test can run."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import anyio

from parley.adapters.base import Agent
from parley.core.files import is_edited
from parley.core.paths import has_no_linked_parent, is_safe_path
from parley.engine.files import copies
from parley.engine.files.copy_sync import Copy
from parley.engine.files.git import EXECUTABLE, SUBMODULE, Git, Tree
from parley.engine.project import Project, is_uri
from parley.engine.read_access.policy import project_view
from parley.engine.read_access.visibility import ProjectView
from parley.engine.review.reviewers import may_see
from parley.engine.review.scope.files import ReviewInput
from parley.engine.sandbox.dependencies import InstalledDependencies, find_installed


@dataclass(frozen=True)
class CodeVersions:
    """The copies for one prover. It sees a test's output, so they hold only what it may read."""

    project: Project
    reviewed: Copy
    base: Copy | None  # the code before the change, if a change was reviewed
    installed: InstalledDependencies
    hidden: tuple[Path, ...]  # what the agent may not read of the dependencies


async def copy_versions(
    project: Project,
    agent: Agent,
    review_input: ReviewInput,
    buffers: Mapping[str, str],
    stack: AsyncExitStack,
) -> CodeVersions:
    """Make the copies, which last as long as `stack`. `buffers` are unsaved texts, by real path."""
    root = project.root
    view = await anyio.to_thread.run_sync(project_view, project, agent, root)
    names = _without_environments(view.files)
    files = [file for file in review_input.files if not is_uri(file.path)]
    allowed = [file for file in files if view.policy.allows(root / file.path)]
    if review_input.revision is not None:
        reviewed = await _copy_revision(project, agent, review_input.revision, names, stack)
    else:
        reviewed = await stack.enter_async_context(copies.temporary_copy(project, "disk"))
        await anyio.to_thread.run_sync(reviewed.match_disk, root, names, buffers)
        # The user may have saved since, and a piped diff need not have been applied.
        texts = {f.path: f.text for f in allowed if f.text or not f.is_current}
        await anyio.to_thread.run_sync(_overlay, reviewed, texts)

    base = None
    if tree := review_input.base and await Git(root).tree(review_input.base):
        base = await _copy_revision(project, agent, tree, names, stack)
    elif not review_input.base and any(file.before for file in files):
        base = await stack.enter_async_context(copies.temporary_copy(project, reviewed.kind))
        await anyio.to_thread.run_sync(base.match_copy, reviewed)
        await anyio.to_thread.run_sync(_overlay, base, {f.path: f.before or "" for f in allowed})
    return await _with_dependencies(project, agent, view, reviewed, base)


async def copy_patched(
    project: Project, agent: Agent, patched: Copy, stack: AsyncExitStack
) -> CodeVersions:
    """Like `copy_versions`, but from a copy of the project in which a fix is applied."""
    view = await anyio.to_thread.run_sync(project_view, project, agent, patched.folder)
    reviewed = await stack.enter_async_context(copies.temporary_copy(project, patched.kind))
    await anyio.to_thread.run_sync(patched.note_changes)
    await anyio.to_thread.run_sync(reviewed.match_copy, patched, _without_environments(view.files))
    return await _with_dependencies(project, agent, view, reviewed, None)


async def _with_dependencies(
    project: Project, agent: Agent, view: ProjectView, reviewed: Copy, base: Copy | None
) -> CodeVersions:
    installed = await anyio.to_thread.run_sync(find_installed, project.root, reviewed.folder)
    also = view.policy.also
    hidden = [p for p in view.policy.hidden if any(map(p.is_relative_to, also)) and _is_code(p)]
    folders = installed.dependencies.items()
    hidden += (path for name, path in folders if not may_see(project, agent, f"{name}/_"))
    return CodeVersions(project, reviewed, base, installed, tuple(hidden))


async def _copy_revision(
    project: Project, agent: Agent, tree: Tree, on_disk: list[str], stack: AsyncExitStack
) -> Copy:
    """Copy a git tree. Git stores no submodule's files, so those come from `on_disk`."""
    copy = await stack.enter_async_context(copies.temporary_copy(project, "git"))
    async with copies.temporary_copy(project, "git") as export:
        await export.match_revision(Git(project.root), tree)
        view = await anyio.to_thread.run_sync(project_view, project, agent, export.folder)
        await anyio.to_thread.run_sync(copy.match_copy, export, view.files)
    for name in view.files:
        if name in tree and tree[name].mode == EXECUTABLE and (copy.folder / name).is_file():
            (copy.folder / name).chmod(0o755)
    submodules = tuple(f"{name}/" for name, entry in tree.items() if entry.mode == SUBMODULE)
    within = [name for name in on_disk if name.startswith(submodules)]
    await anyio.to_thread.run_sync(copy.add, project.root, within)
    await anyio.to_thread.run_sync(copy.note_changes)
    return copy


def _overlay(copy: Copy, texts: Mapping[str, str]) -> None:
    """Write these texts into a copy. An empty text deletes its file."""
    folder = copy.folder
    for name, text in texts.items():
        file = folder / name
        if not (is_safe_path(name) and has_no_linked_parent(folder, name)) or file.is_symlink():
            continue
        if not text:
            file.unlink(missing_ok=True)
        elif not file.exists() or is_edited(file, {str(file): text}):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
    copy.note_changes()


def _without_environments(names: Sequence[str]) -> list[str]:
    """Drop the files of virtual environments, which are mounted and never copied."""
    markers = (PurePosixPath(name) for name in names if name.endswith("/pyvenv.cfg"))
    environments = tuple(f"{marker.parent}/" for marker in markers)
    return [name for name in names if not name.startswith(environments)]


def _is_code(path: Path) -> bool:
    """Return False for certificates: they look like credentials, but a package may need them."""
    return path.suffix != ".pem"
