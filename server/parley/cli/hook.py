"""`parley hook`: a review of each commit, or of each turn of an agent."""

import os
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option, Typer

from parley.cli.options import HERE, CwdOption, DataFormatOption
from parley.cli.project import open_project
from parley.cli.stderr import say
from parley.core.errors import ParleyError, UsageError
from parley.core.text import printable

if TYPE_CHECKING:
    from parley.engine.results import RunResult
    from parley.engine.review.commit_hook import CommitHook
    from parley.engine.run import Run
    from parley.engine.turns.installation import TurnHook, TurnHookStatus
    from parley.engine.turns.state import ChangeDigest

app = Typer(
    rich_markup_mode=None, help="Review each commit, or each turn of an agent, automatically."
)
T = TypeVar("T")

AgentOption = Annotated[
    str | None,
    Option("--agent", metavar="AGENT", help="Apply to this agent's turns, not to commits."),
]


@app.command()
def install(agent: AgentOption = None, cwd: CwdOption = HERE) -> None:
    """Review each commit in the background, or each of an agent's turns as it ends."""
    if agent is not None:
        with _turn_hook(cwd, agent) as turn_hook:
            print(printable(_wait(turn_hook.install()).described()))
        return
    hook = _commit_hook(cwd)
    _wait(hook.install())
    print(printable(f"Each commit will be reviewed, through {hook.file}."))
    say("Reviews run in the background. See `parley findings` and `parley hook status`.")


@app.command()
def remove(agent: AgentOption = None, cwd: CwdOption = HERE) -> None:
    """Stop reviewing this repository's commits, or an agent's turns."""
    if agent is not None:
        with _turn_hook(cwd, agent) as turn_hook:
            print(printable(_wait(turn_hook.remove()).described()))
        return
    hook = _commit_hook(cwd)
    _wait(hook.remove())
    if _wait(hook.is_on()):
        raise ParleyError(f"{hook.file} starts `parley hook run` itself.", "Take that line out.")
    print("Commits are not reviewed.")
    for other in _installed_turn_hooks(hook.root):
        print(f"`parley hook remove --agent {other.agent}` stops the reviews of its turns too.")


@app.command()
def status(
    agent: AgentOption = None, cwd: CwdOption = HERE, output: DataFormatOption = "text"
) -> None:
    """Say whether commits and agents' turns are reviewed, and how the last review went."""
    from parley.cli.output import show_json

    if agent is not None:
        with _turn_hook(cwd, agent) as turn_hook:
            found = turn_hook.status()
        fields = found.model_dump()
        lines = [found.described()]
    else:
        hook = _commit_hook(cwd)
        is_on = _wait(hook.is_on())
        last = hook.last_outcome()
        agents = _installed_turn_hooks(hook.root)
        fields = {"on": is_on, "file": str(hook.file), "last": last}
        fields["agents"] = [each.model_dump() for each in agents]
        lines = ["Each commit is reviewed." if is_on else "Commits are not reviewed."]
        lines += [*filter(None, [last]), *(each.described() for each in agents)]
    if output == "json":
        show_json(fields)
    else:
        print(printable("\n".join(lines)))


@app.command()
def run(
    commit: Annotated[str, Argument(help="The commit to review.")] = "HEAD", cwd: CwdOption = HERE
) -> None:
    """Review a commit, unless its diff was reviewed before. The git hook runs this."""
    from parley.cli.execution import execute
    from parley.engine.files.git import HOOK_VARIABLES
    from parley.engine.reporting.phrases import summary
    from parley.engine.requests import ReviewRequest
    from parley.engine.review.commit_hook import record_outcome, release_reservation
    from parley.engine.turns.coverage import reviewed_in_turns

    for name in HOOK_VARIABLES:  # git set these for the commit, and agents must not inherit them
        os.environ.pop(name, None)
    hook = _commit_hook(cwd)
    commit = _wait(hook.resolve(commit))
    claim = _wait(hook.reserve(commit))
    if not claim:
        print("Skipped: it is a merge, is empty, or has a diff that was sent for review before.")
        return
    try:
        request = ReviewRequest(commit=commit, line_of_work=_wait(hook.line_of_work(commit)))
        approve = partial(_approve, reviewed_in_turns(hook.root))
        result = execute(request, cwd, "text", approve=approve)
    except _ReviewedBeforeError as error:
        record_outcome(claim, commit, str(error))
        print(error)
        return
    except UsageError as error:
        release_reservation(claim, commit, str(error))
        raise
    except ParleyError as error:
        record_outcome(claim, commit, f"Not reviewed. {error}")
        raise
    outcome = f"{summary(result)} Run {result.run}."
    record_outcome(claim, commit, outcome)
    print(printable(outcome))


class _ReviewedBeforeError(Exception):
    """Every change in the commit was already reviewed at the end of an agent's turn."""


def _approve(reviewed: "list[ChangeDigest]", run: "Run[RunResult]") -> None:
    """Stop a review that is not needed, or that is too large to start without asking."""
    from parley.engine.review.operation import ReviewRun
    from parley.engine.review.output.gate import large_review_warning
    from parley.engine.turns.coverage import changes_of, is_covered

    changes = changes_of(run.review_input.files) if isinstance(run, ReviewRun) else []
    if changes and all(is_covered(change, reviewed) for change in changes):
        raise _ReviewedBeforeError("Skipped: it was reviewed as an agent wrote it.")
    if warning := large_review_warning(run):
        raise UsageError(warning, "To start it, use `parley review --commit`.")


@contextmanager
def _turn_hook(folder: Path, agent: str) -> Iterator["TurnHook"]:
    from parley.engine.turns.installation import TurnHook

    with open_project(folder) as project:
        yield TurnHook(project, agent)


def _installed_turn_hooks(root: Path) -> list["TurnHookStatus"]:
    from parley.engine.turns.installation import statuses
    from parley.engine.turns.state import CheckoutState

    if not CheckoutState(root).folder.exists():  # the commit hook needs no settings
        return []
    with open_project(root) as project:
        return [each for each in statuses(project) if each.on]


def _commit_hook(folder: Path) -> "CommitHook":
    from parley.engine.project import repository
    from parley.engine.review.commit_hook import CommitHook

    root = repository(folder.resolve())
    if not root:
        raise UsageError(f"{folder.resolve()} is not in a git repository.")
    return _wait(CommitHook.of(root))


def _wait(work: Coroutine[None, None, T]) -> T:
    """Run a coroutine, and turn an `OSError` into a message."""
    import asyncio

    try:
        return asyncio.run(work)
    except OSError as cause:
        raise ParleyError(f"Cannot use {cause.filename}: {cause.strerror}.") from cause
