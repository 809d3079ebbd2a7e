"""`parley findings`: the project's findings, and what can be done with one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from parley.cli.options import HERE, Cwd, DataFormat, DryRun, Format, Panel, Prompt, Timeout, target
from parley.core.errors import UsageError
from parley.engine.review.states import LISTED, State

if TYPE_CHECKING:
    from parley.engine.project import Project
    from parley.engine.review.acting import Board

MOST_LISTED = 200
MOST_OTHER_WORK = 5

app = Typer(rich_markup_mode=None)

Id = Annotated[str, Argument(metavar="ID")]


@contextmanager
def _board(cwd: Path) -> Iterator[tuple["Project", "Board"]]:
    import asyncio

    from parley.engine.database import Database
    from parley.engine.project import Project
    from parley.engine.review.acting import Board

    with closing(Database()) as database:
        project = Project(cwd, database)
        yield project, asyncio.run(Board.of(project))


@app.callback(invoke_without_command=True)
def findings(
    context: Context,
    dismissed: Annotated[bool, Option("--dismissed", help="List the dismissed ones.")] = False,
    run: Annotated[
        str | None, Option(help="List this review's, whichever line of work it was on.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(min=0, help=f"The most to list; 0 for all. As text, {MOST_LISTED} by default."),
    ] = None,
    cwd: Cwd = HERE,
    output: DataFormat = "text",
) -> None:
    """List the open findings of this line of work, or act on one."""
    if context.invoked_subcommand:
        if (dismissed, run, limit, cwd, output) != (False, None, None, HERE, "text"):
            raise UsageError(f"The command {context.invoked_subcommand} goes before its options.")
        return
    from parley.cli.output import show_finding, show_json
    from parley.cli.saved import run_id
    from parley.core.text import printable
    from parley.engine import phrases

    limit = MOST_LISTED if limit is None and output == "text" else limit
    states: tuple[State, ...] = ("dismissed",) if dismissed else LISTED
    with _board(cwd) as (project, whole):
        board = whole.of_run(project.history.result(run_id(project.history, run))) if run else whole
        found, counts = board.best(limit or None, *states)
        elsewhere = [] if dismissed or run else board.elsewhere()
    if output == "json":
        show_json(
            {
                "line_of_work": board.work,
                "findings": [finding.model_dump(mode="json") for finding in found],
                "elsewhere": [other.model_dump(mode="json") for other in elsewhere],
            }
        )
        return
    for finding in found:
        show_finding(finding, board.root)
    print(printable(phrases.listing(counts, board.work)))
    if len(found) < sum(counts.values()):
        print(f"These are the first {len(found):,}. --limit 0 lists them all.")
    if counts.get("changed"):
        print("Review changed code again, or close its finding: parley findings fixed ID")
    for other in elsewhere[:MOST_OTHER_WORK]:
        where = f"on {other.name}" if other.name else "from before Parley knew branches"
        print(printable(f"{other.count:,} more {where}: parley findings --run {other.run}"))
    if rest := elsewhere[MOST_OTHER_WORK:]:
        print(f"{sum(other.count for other in rest):,} more on older lines of work.")


@app.command()
def dismiss(
    finding: Id,
    reason: Annotated[str | None, Option(help="Later reviewers are told this.")] = None,
    cwd: Cwd = HERE,
) -> None:
    """Hide a finding, in later reviews too, while its code is unchanged."""
    with _board(cwd) as (_, board):
        board.dismiss(finding, reason)
    print(f"Dismissed. To undo it: parley findings restore {finding}")


@app.command()
def fixed(finding: Id, cwd: Cwd = HERE) -> None:
    """Close a finding that you have fixed. It is open again if the fix is undone."""
    with _board(cwd) as (_, board):
        board.mark_fixed(finding)
    print(f"Marked as fixed. To undo it: parley findings restore {finding}")


@app.command()
def restore(finding: Id, cwd: Cwd = HERE) -> None:
    """Undo a dismissal, or the marking of a finding as fixed."""
    with _board(cwd) as (_, board):
        board.restore(finding)
    print("Restored.")


@app.command()
def apply(finding: Id, cwd: Cwd = HERE) -> None:
    """Write a finding's suggested replacement into its file."""
    from parley.core.text import printable
    from parley.engine.phrases import location

    with _board(cwd) as (_, board):
        place = location(board.finding(finding))
        board.apply(finding)
    print(f"Changed {printable(place)}.")


@app.command()
def ask(
    finding: Id,
    prompt: Prompt = None,
    panel: Panel = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Format = "text",
) -> None:
    """Ask the panel whether a finding is right, and how to fix it."""
    from parley.cli.running import request, run

    with _board(cwd) as (_, board):
        question = board.question(finding, prompt)
    wanted = request(type(question), **dict(question) | {"panel": panel, "timeout": timeout})
    run(wanted, cwd, output, dry_run=dry_run)


@app.command()
def prove(
    finding: Id,
    agent: Annotated[str | None, target("--with", about="Who writes the test.")] = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Format = "text",
) -> None:
    """Have an agent write a test of a finding, and run that in a sandbox."""
    from parley.cli.running import request, run
    from parley.engine.requests import ProveRequest

    wanted = request(ProveRequest, finding=finding, agent=agent, timeout=timeout)
    run(wanted, cwd, output, dry_run=dry_run)


@app.command()
def add_test(finding: Id, cwd: Cwd = HERE) -> None:
    """Add the test that proved a finding to the project."""
    with _board(cwd) as (_, board):
        for file in board.add_test(finding):
            print(f"Added {file.relative_to(board.root).as_posix()}.")


@app.command()
def fix(
    ids: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="All open ones if none.")
    ] = None,
    agent: Annotated[
        str | None, Option("--with", metavar="TARGET", help="Without it, the task is printed.")
    ] = None,
    run: Annotated[str | None, Option(help="Hand over this run's answer instead.")] = None,
    cwd: Cwd = HERE,
) -> None:
    """Hand findings or an answer to an interactive agent session."""
    from parley.cli.launching import hand_terminal_to
    from parley.cli.saved import run_id
    from parley.core.text import printable
    from parley.engine.fixing import hand_over

    with _board(cwd) as (project, board):
        run = run and run_id(project.history, run)
        handover = hand_over(project, board, ids or [], run, agent)
    if handover.argv is None:
        print(printable(handover.prompt))
        return
    raise Exit(hand_terminal_to(handover.argv, handover.env, Path(handover.cwd)))
