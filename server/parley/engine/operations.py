"""The engine's entry point: `plan` turns a request into a run that is ready to start."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import anyio

from parley.adapters.base import Agent
from parley.core.errors import UsageError, reason
from parley.core.secrets import is_credential_file
from parley.core.text import headline
from parley.engine.files import copy_cache
from parley.engine.project import Project, file_behind, is_uri, refuse_own_folder, repository
from parley.engine.requests import (
    AnyRequest,
    AskRequest,
    CompareRequest,
    ConverseRequest,
    DebateRequest,
    FixRequest,
    FuseRequest,
    PlainQuestion,
    ProveRequest,
    ReviewRequest,
    Selection,
)
from parley.engine.results import PullRequest, RunResult
from parley.engine.run import Run
from parley.engine.settings.config import Choices
from parley.engine.storage.database import Database


async def plan(
    request: AnyRequest,
    folder: Path,
    database: Database,
    editor: Choices | None = None,
    *,
    agents: Sequence[Agent] | None = None,
) -> Run[RunResult]:
    """Check `request` and prepare its prompts. Its paths are relative to `folder`."""
    await recover(database)
    request = _with_real_paths(request, folder)
    files = filter(None, (file_behind(selection.path) for selection in _selections(request)))
    about = next(files, None)
    if about is None:
        refuse_own_folder(folder)
    open_project = partial(Project, folder, database, about=about, editor=editor, agents=agents)
    if isinstance(request, PlainQuestion) and request.pull_request:
        root = _checkout_root(about, folder)
        return await _plan_question(request, request.pull_request, root, open_project)
    review = request.review if isinstance(request, FixRequest) else request
    if not (isinstance(review, ReviewRequest) and review.pr is not None):
        return await _plan(open_project(), request)

    from parley.engine.pulls.operation import plan_pull

    pull = await plan_pull(review, _checkout_root(about, folder), open_project)
    if not isinstance(request, FixRequest):
        return pull

    from parley.engine.fix.operation import FixRun

    return await FixRun.plan_for_pull(request, pull)


async def _plan_question(
    question: AnyRequest, pull: PullRequest, root: Path, open_project: Callable[..., Project]
) -> Run[RunResult]:
    """Plan a question about a pull request. Agents read its head, as its reviewers did."""
    from parley.engine.files.git import Git
    from parley.engine.pulls.base_rules import under_base_rules

    git = Git(root)
    run = await _plan(await under_base_rules(open_project, git, pull), question)
    run.revision = await git.tree(pull.head)
    return run


async def _plan(project: Project, request: AnyRequest) -> Run[RunResult]:
    """Plan by kind. Each kind is imported only when it is needed, to keep start-up short."""
    match request:
        case AskRequest():
            from parley.engine.questions.ask import AskRun

            return await AskRun.plan(project, request)
        case FuseRequest():
            from parley.engine.questions.fuse import FuseRun

            return await FuseRun.plan(project, request)
        case CompareRequest():
            from parley.engine.compare.operation import CompareRun

            return await CompareRun.plan(project, request)
        case DebateRequest():
            from parley.engine.dialogue.debate import DebateRun

            return await DebateRun.plan(project, request)
        case ConverseRequest():
            from parley.engine.dialogue.converse import ConverseRun

            return await ConverseRun.plan(project, request)
        case ReviewRequest():
            from parley.engine.review.operation import ReviewRun

            return await ReviewRun.plan(project, request)
        case ProveRequest():
            from parley.engine.proof.operation import ProveRun

            return await ProveRun.plan(project, request)
        case FixRequest():
            from parley.engine.fix.operation import FixRun

            return await FixRun.plan(project, request)


async def recover(database: Database) -> None:
    """Remove the folders that a crash left behind, once the patches in them are saved.

    Copies that have long been unused go too.
    """
    if any(database.worktrees.glob("*/")):
        from parley.engine.compare.worktrees import recover_unsaved_patches

        await recover_unsaved_patches(database)
    copy_cache.trim()
    if any((database.folder / "copies").glob("*/")):
        from parley.engine.files.copies import remove_abandoned

        await anyio.to_thread.run_sync(remove_abandoned)


def _checkout_root(about: Path | None, folder: Path) -> Path:
    """The checkout that holds the file in question, or else the folder."""
    return (about and repository(about)) or repository(folder.resolve()) or folder


def _selections(request: AnyRequest) -> list[Selection]:
    if isinstance(request, ReviewRequest):
        return request.selections
    if isinstance(request, FixRequest):
        return request.review.selections
    if isinstance(request, ProveRequest):
        return []
    return [request.selection] if request.selection else []


def _with_real_paths(request: AnyRequest, folder: Path) -> AnyRequest:
    """A copy of the request in which every path is absolute and has no links."""
    request = request.model_copy(deep=True)
    request.buffers = {_real(path, folder): text for path, text in request.buffers.items()}
    for selection in _selections(request):
        selection.path = _real(selection.path, folder)
    if isinstance(request, FixRequest):
        request.review = request.first_review()
    try:
        request.model_dump_json()
    except ValueError as cause:
        raise UsageError("The prompt or a file's name is not valid UTF-8.") from cause
    return request


def _real(path: str, folder: Path) -> str:
    """Resolve a path, refusing a link that leads out of the project or to credentials."""
    if is_uri(path):
        return path
    try:
        folder = folder.resolve()
        named = Path(os.path.normpath(folder / path))
        real = (folder / path).resolve()
        root = repository(folder) or folder
        real.exists()  # raises for a name that the system cannot use
    except (OSError, RuntimeError, ValueError) as cause:
        raise UsageError(f"Cannot read {headline(Path(path).name)}: {reason(cause)}.") from cause
    # In a stranger's clone, `*.py` can match a link to a private key.
    leads_away = not real.is_relative_to(root) or is_credential_file(str(real))
    if named != real and named.is_relative_to(root) and leads_away:
        raise UsageError(f"{named} is a link to {real}.", "Name that file itself to send it.")
    return str(real)
