"""`parley hook`: a review of each commit, or of each turn of an agent."""

import os
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option, Typer

from parley.cli.options import HERE, Cwd, DataFormat
from parley.core.errors import ParleyError, UsageError
from parley.core.text import printable

if TYPE_CHECKING:
    from parley.engine.project import Project
    from parley.engine.results import RunResult
    from parley.engine.review.hook import Hook
    from parley.engine.run import Run
    from parley.engine.turns.installing import TurnHook, TurnHookStatus
    from parley.engine.turns.state import Change

app = Typer(rich_markup_mode=None, help="Have each commit, or each turn of an agent, reviewed.")
T = TypeVar("T")

Agent = Annotated[
    str | None,
    Option("--agent", metavar="AGENT", help="This agent's turns, in place of commits."),
]


@app.command()
def install(agent: Agent = None, cwd: Cwd = HERE) -> None:
    """Have commits reviewed in the background, or an agent's turns as they end."""
    if agent is not None:
        with _turn_hook(cwd, agent) as turn_hook:
            print(printable(_do(turn_hook.install()).described()))
        return
    hook = _hook(cwd)
    _do(hook.install())
    print(printable(f"Each commit will be reviewed, through {hook.file}."))


@app.command()
def remove(agent: Agent = None, cwd: Cwd = HERE) -> None:
    """Stop reviewing this repository's commits, or an agent's turns."""
    if agent is not None:
        with _turn_hook(cwd, agent) as turn_hook:
            print(printable(_do(turn_hook.remove()).described()))
        return
    hook = _hook(cwd)
    _do(hook.remove())
    if _do(hook.is_on()):
        raise ParleyError(f"{hook.file} starts `parley hook run` itself.", "Take that line out.")
    print("Commits are not reviewed.")
    for other in _turn_hooks_on(hook.root):
        print(f"`parley hook remove --agent {other.agent}` stops the reviews of its turns too.")


@app.command()
def status(agent: Agent = None, cwd: Cwd = HERE, output: DataFormat = "text") -> None:
    """Say whether commits and agents' turns are reviewed, and how the last review went."""
    from parley.cli.output import show_json

    if agent is not None:
        with _turn_hook(cwd, agent) as turn_hook:
            found = turn_hook.status()
        fields, lines = found.model_dump(), [found.described()]
    else:
        hook = _hook(cwd)
        is_on, last, agents = _do(hook.is_on()), hook.last_outcome(), _turn_hooks_on(hook.root)
        fields = {"on": is_on, "file": str(hook.file), "last": last}
        fields["agents"] = [each.model_dump() for each in agents]
        lines = ["Each commit is reviewed." if is_on else "Commits are not reviewed."]
        lines += [*filter(None, [last]), *(each.described() for each in agents)]
    if output == "json":
        show_json(fields)
    else:
        print(printable("\n".join(lines)))


@app.command()
def run(commit: Annotated[str, Argument()] = "HEAD", cwd: Cwd = HERE) -> None:
    """What the hook starts: review a commit, unless its diff has been reviewed."""
    from parley.cli.running import carry_out
    from parley.engine.git_options import OF_A_HOOK
    from parley.engine.phrases import summary
    from parley.engine.requests import ReviewRequest
    from parley.engine.review.hook import record, release
    from parley.engine.turns.coverage import reviewed_in_turns

    for name in OF_A_HOOK:  # they describe a commit that is over, and agents would inherit them
        os.environ.pop(name, None)
    hook = _hook(cwd)
    commit = _do(hook.resolve(commit))
    if not (claim := _do(hook.claim(commit))):
        print("Skipped: it is a merge, is empty, or has a diff that was sent for review before.")
        return
    try:
        request = ReviewRequest(commit=commit, line_of_work=_do(hook.line_of_work(commit)))
        approve = partial(_approve, reviewed_in_turns(hook.root))
        result = carry_out(request, cwd, "text", approve=approve)
    except _ReviewedBeforeError as error:
        record(claim, commit, str(error))
        print(error)
        return
    except UsageError as error:
        release(claim, commit, str(error))
        raise
    except ParleyError as error:
        record(claim, commit, f"Not reviewed. {error}")
        raise
    outcome = f"{summary(result)} Run {result.run}."
    record(claim, commit, outcome)
    print(printable(outcome))


class _ReviewedBeforeError(Exception):
    """The commit holds only what the reviews of turns have read."""


def _approve(reviewed: "list[Change]", run: "Run[RunResult]") -> None:
    from parley.engine.review.gate import warning_of_size
    from parley.engine.review.operation import Review
    from parley.engine.turns.coverage import changes_of, is_covered

    changes = changes_of(run.material.subjects) if isinstance(run, Review) else []
    if changes and all(is_covered(change, reviewed) for change in changes):
        raise _ReviewedBeforeError("Skipped: it was reviewed as an agent wrote it.")
    if warning := warning_of_size(run):
        raise UsageError(warning, "To start it, use `parley review --commit`.")


@contextmanager
def _project(folder: Path) -> Iterator["Project"]:
    from parley.engine.database import Database
    from parley.engine.project import Project

    with closing(Database()) as database:
        yield Project(folder, database)


@contextmanager
def _turn_hook(folder: Path, agent: str) -> Iterator["TurnHook"]:
    from parley.engine.turns.installing import TurnHook

    with _project(folder) as project:
        yield TurnHook(project, agent)


def _turn_hooks_on(root: Path) -> list["TurnHookStatus"]:
    from parley.engine.turns.installing import statuses
    from parley.engine.turns.state import CheckoutState

    if not CheckoutState(root).folder.exists():  # the commit hook needs no settings
        return []
    with _project(root) as project:
        return [each for each in statuses(project) if each.on]


def _hook(folder: Path) -> "Hook":
    from parley.engine.project import repository
    from parley.engine.review.hook import Hook

    if not (root := repository(folder.resolve())):
        raise UsageError(f"{folder.resolve()} is not in a git repository.")
    return _do(Hook.of(root))


def _do(work: Coroutine[None, None, T]) -> T:
    import asyncio

    try:
        return asyncio.run(work)
    except OSError as cause:
        raise ParleyError(f"Cannot use {cause.filename}: {cause.strerror}.") from cause
