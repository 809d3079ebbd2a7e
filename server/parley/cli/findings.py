"""`parley findings`: the project's findings, and what can be done with one."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from parley.cli.options import HERE, Cwd, DataFormat, DryRun, Format, Panel, Prompt, Timeout, target
from parley.core.errors import UsageError
from parley.engine.review.claims import Severity
from parley.engine.review.states import KNOWN, LISTED, State

if TYPE_CHECKING:
    from parley.engine.project import Project
    from parley.engine.review.acting import Board
    from parley.engine.review.ledger import OtherWork

MOST_LISTED = 200
MOST_OTHER_WORK = 5

app = Typer(rich_markup_mode=None)

Id = Annotated[str, Argument(metavar="ID", help="An id, or the start of one.")]
Ids = Annotated[list[str], Argument(metavar="ID...", help="Ids, or the start of each.")]
MinVotes = Annotated[int, Option(min=1, metavar="N", help="Only those with N votes, or a proof.")]
LeastSeverity = Annotated[Severity, Option("--severity", help="Only those at least this grave.")]
Fixer = Annotated[str | None, target("--with", about="The agent that is to fix them.")]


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
    min_votes: MinVotes = 1,
    severity: LeastSeverity = "info",
    cwd: Cwd = HERE,
    output: DataFormat = "text",
) -> None:
    """List the open findings of this line of work, or act on one."""
    filters = min_votes > 1 or severity != "info"
    if context.invoked_subcommand:
        if filters or (dismissed, run, limit, cwd, output) != (False, None, None, HERE, "text"):
            raise UsageError(f"The command {context.invoked_subcommand} goes before its options.")
        return
    from parley.cli.output import show_finding, show_json
    from parley.cli.saved import run_id
    from parley.core.text import printable
    from parley.engine import phrases
    from parley.engine.review.gate import filtered

    limit = MOST_LISTED if limit is None and output == "text" else limit
    states: tuple[State, ...] = ("dismissed",) if dismissed else LISTED
    with _board(cwd) as (project, whole):
        board = whole.of_run(project.history.result(run_id(project.history, run))) if run else whole
        found, counts = board.best(None if filters else limit or None, *states)
        matching = sum(counts.values())
        if filters:
            found = filtered(found, min_votes, severity)
            matching = len(found)
            found = found[: limit or None]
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
    if hidden := sum(counts.values()) - matching:
        print(f"The filters hide {hidden:,} of them.")
    if len(found) < matching:
        print(f"These are the first {len(found):,}. --limit 0 lists them all.")
    if counts.get("changed"):
        print("Review changed code again, or close its finding: parley findings fixed ID")
    _show_other_work(elsewhere)


def _show_other_work(elsewhere: "Sequence[OtherWork]") -> None:
    from parley.core.text import printable

    for other in elsewhere[:MOST_OTHER_WORK]:
        where = f"on {other.name}" if other.name else "from before Parley knew branches"
        print(printable(f"{other.count:,} more {where}: parley findings --run {other.run}"))
    if rest := elsewhere[MOST_OTHER_WORK:]:
        print(f"{sum(other.count for other in rest):,} more on older lines of work.")


@app.command()
def show(ids: Ids, cwd: Cwd = HERE, output: DataFormat = "text") -> None:
    """Show every reviewer's words, the code, the fix and the proof."""
    from parley.cli.output import show_code, show_finding, show_json, show_proof

    with _board(cwd) as (_, board):
        found = [board.recall(id_) for id_ in board.whole_ids(ids, *KNOWN)]
        if output == "json":
            show_json({"findings": [finding.model_dump(mode="json") for finding in found]})
            return
        for finding in found:
            show_finding(finding, board.root, in_full=True)
            show_code(finding, board.lines(finding))
            show_proof(finding)


@app.command()
def walk(
    min_votes: MinVotes = 1, severity: LeastSeverity = "info", agent: Fixer = None, cwd: Cwd = HERE
) -> None:
    """Go through the findings one at a time, with keys to apply, fix, ask or dismiss."""
    from parley.cli.inputs import is_attended
    from parley.cli.walk import Walk
    from parley.engine.fixing import default_fixer
    from parley.engine.review.gate import filtered

    if not is_attended():
        raise UsageError("A walk needs a terminal.", "`parley findings` lists the findings.")
    with _board(cwd) as (project, board):
        found = filtered(board.findings(), min_votes, severity)
        (walking := Walk(board, cwd)).through(found)
        agent = agent or (default_fixer(project) if walking.to_fix else None)
    if walking.to_fix:
        fix(walking.to_fix, agent=agent, cwd=cwd)
    elif not found:
        print("There is no finding to go through.")


@app.command()
def dismiss(
    ids: Ids,
    reason: Annotated[str | None, Option(help="Later reviewers are told this.")] = None,
    cwd: Cwd = HERE,
) -> None:
    """Hide findings, in later reviews too, while their code is unchanged."""
    with _board(cwd) as (_, board):
        done = [board.dismiss(id_, reason).id for id_ in _listed(board, ids)]
    print(f"Dismissed. To undo it: parley findings restore {' '.join(done)}")


@app.command()
def fixed(ids: Ids, cwd: Cwd = HERE) -> None:
    """Close findings that you have fixed. One is open again if its fix is undone."""
    with _board(cwd) as (_, board):
        done = [board.mark_fixed(id_).id for id_ in _listed(board, ids)]
    print(f"Marked as fixed. To undo it: parley findings restore {' '.join(done)}")


@app.command()
def restore(ids: Ids, cwd: Cwd = HERE) -> None:
    """Undo a dismissal, or the marking of a finding as fixed."""
    with _board(cwd) as (_, board):
        for id_ in board.whole_ids(ids, "dismissed", "fixed"):
            board.restore(id_)
            print(f"Restored {id_}.")


@app.command()
def apply(ids: Ids, cwd: Cwd = HERE) -> None:
    """Write the suggested replacements of findings into their files."""
    from parley.core.text import printable
    from parley.engine.phrases import location

    with _board(cwd) as (_, board):
        for id_ in _listed(board, ids):
            print(f"Changed {printable(location(board.apply(id_)))}.")


def _listed(board: "Board", starts: Sequence[str]) -> list[str]:
    """The whole ids of open or changed findings. A wrong one is refused before any is acted on."""
    return [board.finding(id_).id for id_ in board.whole_ids(starts, *LISTED)]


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
        question = board.question(_listed(board, [finding])[0], prompt)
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

    with _board(cwd) as (_, board):
        (finding,) = _listed(board, [finding])
    wanted = request(ProveRequest, finding=finding, agent=agent, timeout=timeout)
    run(wanted, cwd, output, dry_run=dry_run)


@app.command()
def add_test(finding: Id, cwd: Cwd = HERE) -> None:
    """Add the test that proved a finding to the project."""
    with _board(cwd) as (_, board):
        for file in board.add_test(*board.whole_ids([finding], *KNOWN)):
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
        handover = hand_over(project, board, _listed(board, ids or []), run, agent)
    if handover.argv is None:
        print(printable(handover.prompt))
        return
    raise Exit(hand_terminal_to(handover.argv, handover.env, Path(handover.cwd)))
