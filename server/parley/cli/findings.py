"""`parley findings`: listing the project's findings, and acting on them."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from parley.cli.options import (
    HERE,
    CwdOption,
    DataFormatOption,
    DryRunOption,
    FormatOption,
    PanelOption,
    PromptOption,
    TimeoutOption,
    target_option,
)
from parley.cli.project import open_project
from parley.core.errors import UsageError
from parley.core.text import printable
from parley.engine.review.claim import Severity
from parley.engine.review.findings.states import LISTED_STATES, VISIBLE_STATES, State

if TYPE_CHECKING:
    from parley.engine.project import Project
    from parley.engine.review.findings.store import OtherWork
    from parley.engine.review.project_findings import ProjectFindings

MAX_LISTED = 200
MAX_OTHER_WORK = 5

app = Typer(rich_markup_mode=None)

IdArgument = Annotated[str, Argument(metavar="ID", help="An id, or the start of one.")]
IdsArgument = Annotated[list[str], Argument(metavar="ID", help="Ids, or the start of each.")]
MinVotesOption = Annotated[
    int, Option(min=1, metavar="N", help="Only findings with at least N votes, or a proof.")
]
MinSeverityOption = Annotated[
    Severity, Option("--severity", help="Only findings at least this severe.")
]
FixerOption = Annotated[
    str | None, target_option("--with", about="The agent that fixes the findings you choose.")
]


@contextmanager
def _open_findings(cwd: Path) -> Iterator[tuple["Project", "ProjectFindings"]]:
    import asyncio

    from parley.engine.review.project_findings import ProjectFindings

    with open_project(cwd) as project:
        yield project, asyncio.run(ProjectFindings.of(project))


@app.callback(invoke_without_command=True)
def findings(
    context: Context,
    dismissed: Annotated[
        bool, Option("--dismissed", help="List dismissed findings instead.")
    ] = False,
    run: Annotated[
        str | None, Option(help="List the findings of this review, on whichever branch it ran.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            min=0, help=f"List at most this many, or 0 for all. Default for text: {MAX_LISTED}."
        ),
    ] = None,
    min_votes: MinVotesOption = 1,
    severity: MinSeverityOption = "info",
    cwd: CwdOption = HERE,
    output: DataFormatOption = "text",
) -> None:
    """List the open findings of the current branch, or act on one."""
    is_filtered = min_votes > 1 or severity != "info"
    if context.invoked_subcommand:
        if is_filtered or (dismissed, run, limit, cwd, output) != (False, None, None, HERE, "text"):
            raise UsageError(f"The command {context.invoked_subcommand} goes before its options.")
        return
    from parley.cli.history import resolve_run_id
    from parley.cli.output import show_finding, show_json
    from parley.engine.reporting import phrases

    if limit is None and output == "text":
        limit = MAX_LISTED
    limit = limit or None  # 0 lists all
    states: tuple[State, ...] = ("dismissed",) if dismissed else LISTED_STATES
    with _open_findings(cwd) as (project, current):
        gc.freeze()  # or parsing many findings starts a collection, over all that was imported
        project_findings = current
        if run:
            project_findings = current.for_run(
                project.history.result(resolve_run_id(project.history, run))
            )
        found, counts = project_findings.top_findings(None if is_filtered else limit, *states)
        matching = sum(counts.values())
        if is_filtered:
            from parley.engine.review.output.gate import filter_findings

            found = filter_findings(found, min_votes, severity)
            matching = len(found)
            found = found[:limit]
        elsewhere = [] if dismissed or run else project_findings.other_lines_of_work()
    if output == "json":
        show_json(
            {
                "line_of_work": project_findings.line_of_work,
                "findings": [finding.model_dump(mode="json") for finding in found],
                "elsewhere": [other.model_dump(mode="json") for other in elsewhere],
            }
        )
        return
    for finding in found:
        show_finding(finding, project_findings.root)
    print(printable(phrases.listing(counts, project_findings.line_of_work)))
    _explain_omissions(counts, matching, len(found))
    _show_other_work(elsewhere)


def _explain_omissions(counts: Mapping[State, int], matching: int, listed: int) -> None:
    if hidden := sum(counts.values()) - matching:
        print(f"The filters hide {hidden:,} of them.")
    if listed < matching:
        print(f"These are the first {listed:,}. --limit 0 lists them all.")
    if counts.get("changed"):
        print("Review changed code again, or close its finding: parley findings fixed ID")


def _show_other_work(elsewhere: "Sequence[OtherWork]") -> None:
    for other in elsewhere[:MAX_OTHER_WORK]:
        where = f"on {other.name}" if other.name else "from before Parley knew branches"
        print(printable(f"{other.count:,} more {where}: parley findings --run {other.run}"))
    if rest := elsewhere[MAX_OTHER_WORK:]:
        print(f"{sum(other.count for other in rest):,} more on older lines of work.")


@app.command()
def show(ids: IdsArgument, cwd: CwdOption = HERE, output: DataFormatOption = "text") -> None:
    """Show findings in full: each reviewer's words, the code, the fix and the proof."""
    from parley.cli.output import show_code, show_finding, show_json, show_proof

    with _open_findings(cwd) as (_, project_findings):
        found = [
            project_findings.any_finding(id_)
            for id_ in project_findings.expand_ids(ids, *VISIBLE_STATES)
        ]
        if output == "json":
            show_json({"findings": [finding.model_dump(mode="json") for finding in found]})
            return
        for finding in found:
            show_finding(finding, project_findings.root, in_full=True)
            show_code(finding, project_findings.lines(finding))
            show_proof(finding)


@app.command()
def walk(
    min_votes: MinVotesOption = 1,
    severity: MinSeverityOption = "info",
    agent: FixerOption = None,
    cwd: CwdOption = HERE,
) -> None:
    """Go through the findings one at a time, with keys to apply, fix, ask or dismiss."""
    from parley.cli.finding_walk import FindingWalk
    from parley.cli.inputs import is_interactive
    from parley.engine.handover import default_fixer
    from parley.engine.review.output.gate import filter_findings

    if not is_interactive():
        raise UsageError("A walk needs a terminal.", "`parley findings` lists the findings.")
    with _open_findings(cwd) as (project, project_findings):
        found = filter_findings(project_findings.findings(), min_votes, severity)
        to_fix = FindingWalk(project_findings, cwd).through(found)
        if to_fix and not agent:
            agent = default_fixer(project)
    if to_fix:
        fix(to_fix, agent=agent, cwd=cwd)
    elif not found:
        print("There is no finding to go through.")


@app.command()
def dismiss(
    ids: IdsArgument,
    reason: Annotated[str | None, Option(help="Why. Later reviewers are told this.")] = None,
    cwd: CwdOption = HERE,
) -> None:
    """Hide findings, in later reviews too, while their code is unchanged."""
    with _open_findings(cwd) as (_, project_findings):
        done = [
            project_findings.dismiss(id_, reason).id for id_ in _full_ids(project_findings, ids)
        ]
    print(f"Dismissed. To undo it: parley findings restore {' '.join(done)}")


@app.command()
def fixed(ids: IdsArgument, cwd: CwdOption = HERE) -> None:
    """Mark findings as fixed. A finding opens again if you undo its fix."""
    with _open_findings(cwd) as (_, project_findings):
        done = [project_findings.mark_fixed(id_).id for id_ in _full_ids(project_findings, ids)]
    print(f"Marked as fixed. To undo it: parley findings restore {' '.join(done)}")


@app.command()
def restore(ids: IdsArgument, cwd: CwdOption = HERE) -> None:
    """Reopen findings that you dismissed or marked as fixed."""
    with _open_findings(cwd) as (_, project_findings):
        for id_ in project_findings.expand_ids(ids, "dismissed", "fixed"):
            project_findings.restore(id_)
            print(f"Restored {id_}.")


@app.command()
def apply(ids: IdsArgument, cwd: CwdOption = HERE) -> None:
    """Apply the fixes that reviewers suggested."""
    from parley.engine.reporting.phrases import location

    with _open_findings(cwd) as (_, project_findings):
        for id_ in _full_ids(project_findings, ids):
            print(f"Changed {printable(location(project_findings.apply(id_)))}.")


def _full_ids(project_findings: "ProjectFindings", starts: Sequence[str]) -> list[str]:
    """Expand id prefixes to the ids of open or changed findings.

    A wrong one is refused here, before any finding is acted on.
    """
    return [
        project_findings.finding(id_).id
        for id_ in project_findings.expand_ids(starts, *LISTED_STATES)
    ]


@app.command()
def ask(
    finding: IdArgument,
    prompt: PromptOption = None,
    panel: PanelOption = None,
    timeout: TimeoutOption = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    output: FormatOption = "text",
) -> None:
    """Ask the panel whether a finding is right, and how to fix it."""
    from parley.cli.execution import build_request, execute_and_show

    with _open_findings(cwd) as (_, project_findings):
        question = project_findings.fuse_request(_full_ids(project_findings, [finding])[0], prompt)
    request = build_request(type(question), **dict(question) | {"panel": panel, "timeout": timeout})
    execute_and_show(request, cwd, output, dry_run=dry_run)


@app.command()
def prove(
    finding: IdArgument,
    agent: Annotated[
        str | None, target_option("--with", about="The agent that writes the test.")
    ] = None,
    timeout: TimeoutOption = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    output: FormatOption = "text",
) -> None:
    """Have an agent write a test that shows the bug, and run it in a sandbox."""
    from parley.cli.execution import build_request, execute_and_show
    from parley.engine.requests import ProveRequest

    with _open_findings(cwd) as (_, project_findings):
        (finding,) = _full_ids(project_findings, [finding])
    request = build_request(ProveRequest, finding=finding, agent=agent, timeout=timeout)
    execute_and_show(request, cwd, output, dry_run=dry_run)


@app.command()
def add_test(finding: IdArgument, cwd: CwdOption = HERE) -> None:
    """Add the test that proved a finding to the project."""
    with _open_findings(cwd) as (_, project_findings):
        for file in project_findings.add_test(
            *project_findings.expand_ids([finding], *VISIBLE_STATES)
        ):
            print(f"Added {file.relative_to(project_findings.root).as_posix()}.")


@app.command()
def fix(
    ids: Annotated[
        list[str] | None, Argument(metavar="ID", help="Default: all open findings.")
    ] = None,
    agent: Annotated[
        str | None,
        Option("--with", metavar="TARGET", help="The agent to start. Without it, print the task."),
    ] = None,
    run: Annotated[str | None, Option(help="Use this run's answer as the task.")] = None,
    cwd: CwdOption = HERE,
) -> None:
    """Start an agent in this terminal, with findings or an answer as its task."""
    from parley.cli.handover import hand_terminal_to
    from parley.cli.history import resolve_run_id
    from parley.engine.handover import hand_over

    with _open_findings(cwd) as (project, project_findings):
        run = run and resolve_run_id(project.history, run)
        handover = hand_over(
            project, project_findings, _full_ids(project_findings, ids or []), run, agent
        )
    if handover.argv is None:
        print(printable(handover.prompt))
        return
    raise Exit(hand_terminal_to(handover.argv, handover.env, Path(handover.cwd)))
