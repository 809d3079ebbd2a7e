"""`parley hook`: a review of each commit, in the background."""

import asyncio
import os
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Typer

from parley.cli.options import HERE, Cwd, DataFormat
from parley.core.errors import ParleyError, UsageError
from parley.core.text import printable

if TYPE_CHECKING:
    from parley.engine.results import RunResult
    from parley.engine.review.hook import Hook
    from parley.engine.run import Run

app = Typer(rich_markup_mode=None, help="Have each commit reviewed in the background.")
T = TypeVar("T")


@app.command()
def install(cwd: Cwd = HERE) -> None:
    """Add a post-commit hook to this repository. It never delays or fails a commit."""
    hook = _hook(cwd)
    _do(hook.install())
    print(printable(f"Each commit will be reviewed, through {hook.file}."))


@app.command()
def remove(cwd: Cwd = HERE) -> None:
    """Stop reviewing this repository's commits."""
    hook = _hook(cwd)
    _do(hook.remove())
    if _do(hook.is_on()):
        raise ParleyError(f"{hook.file} starts `parley hook run` itself.", "Take that line out.")
    print("Commits are not reviewed.")


@app.command()
def status(cwd: Cwd = HERE, output: DataFormat = "text") -> None:
    """Say whether commits are reviewed, and how the last review went."""
    from parley.cli.output import show_json

    hook = _hook(cwd)
    is_on, last = _do(hook.is_on()), hook.last_outcome()
    if output == "json":
        show_json({"on": is_on, "file": str(hook.file), "last": last})
        return
    print("Each commit is reviewed." if is_on else "Commits are not reviewed.")
    if last:
        print(printable(last))


@app.command()
def run(commit: Annotated[str, Argument()] = "HEAD", cwd: Cwd = HERE) -> None:
    """What the hook starts: review a commit, unless its diff has been reviewed."""
    from parley.cli.running import carry_out
    from parley.engine.git_options import OF_A_HOOK
    from parley.engine.phrases import summary
    from parley.engine.requests import ReviewRequest
    from parley.engine.review.hook import record, release

    for name in OF_A_HOOK:  # they describe a commit that is over, and agents would inherit them
        os.environ.pop(name, None)
    hook = _hook(cwd)
    commit = _do(hook.resolve(commit))
    if not (claim := _do(hook.claim(commit))):
        print("Skipped: it is a merge, is empty, or has a diff that was sent for review before.")
        return
    try:
        request = ReviewRequest(commit=commit, line_of_work=_do(hook.line_of_work(commit)))
        result = carry_out(request, cwd, "text", approve=_refuse_if_large)
    except UsageError as error:
        release(claim, commit, str(error))
        raise
    except ParleyError as error:
        record(claim, commit, f"Not reviewed. {error}")
        raise
    outcome = f"{summary(result)} Run {result.run}."
    record(claim, commit, outcome)
    print(printable(outcome))


def _refuse_if_large(run: "Run[RunResult]") -> None:
    from parley.engine.review.gate import warning_of_size

    if warning := warning_of_size(run):
        raise UsageError(warning, "To start it, use `parley review --commit`.")


def _hook(folder: Path) -> "Hook":
    from parley.engine.project import repository
    from parley.engine.review.hook import Hook

    if not (root := repository(folder.resolve())):
        raise UsageError(f"{folder.resolve()} is not in a git repository.")
    return _do(Hook.of(root))


def _do(work: Coroutine[None, None, T]) -> T:
    try:
        return asyncio.run(work)
    except OSError as cause:
        raise ParleyError(f"Cannot use {cause.filename}: {cause.strerror}.") from cause
