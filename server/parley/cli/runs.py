"""`parley runs`: the history of runs."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from parley.cli.history import LAST, open_history, project_root, recovered_database, resolve_run_id
from parley.cli.options import (
    HERE,
    CwdOption,
    DataFormatOption,
    DryRunOption,
    FormatOption,
    PromptOption,
    PromptWordsArgument,
    TimeoutOption,
)
from parley.cli.stderr import say
from parley.core.errors import UsageError
from parley.core.text import count, printable
from parley.core.times import when

if TYPE_CHECKING:
    from parley.engine.requests import AnyRequest
    from parley.engine.results import RunResult, RunSummary
    from parley.engine.storage.history import History

DEFAULT_PRUNE_AGE = "30d"

app = Typer(help="List, reopen, retry and delete saved runs.", rich_markup_mode=None)

RunIdArgument = Annotated[
    str, Argument(metavar="RUN", help="An id, or `last` for this project's latest.")
]
EverywhereOption = Annotated[bool, Option("--all", help="Include the runs of every project.")]
LimitOption = Annotated[int, Option(min=1, max=10**9, metavar="N", help="List at most N runs.")]
PatchTargetArgument = Annotated[
    str | None, Argument(metavar="TARGET", help="Whose patch, if the run has several.")
]


@app.callback(invoke_without_command=True)
def list_by_default(
    context: Context, cwd: CwdOption = HERE, output: DataFormatOption = "text"
) -> None:
    if context.invoked_subcommand is None:
        list_runs(cwd=cwd, output=output)
    elif (cwd, output) != (HERE, "text"):
        raise UsageError(f"The command {context.invoked_subcommand} goes before its options.")


@app.command("list")
def list_runs(
    everywhere: EverywhereOption = False,
    limit: LimitOption = 20,
    cwd: CwdOption = HERE,
    output: DataFormatOption = "text",
) -> None:
    """List this project's runs, newest first."""
    with open_history() as history:
        runs = history.recent(None if everywhere else [project_root(cwd)], limit + 1)
    if_none = "No run has been saved yet." if everywhere else "No run has been saved here yet."
    _list_runs(runs, limit, output, if_none, with_folder=everywhere)


@app.command()
def search(
    words: Annotated[list[str], Argument(metavar="WORD")],
    everywhere: EverywhereOption = False,
    limit: LimitOption = 20,
    cwd: CwdOption = HERE,
    output: DataFormatOption = "text",
) -> None:
    """List the runs that have all these words in their prompt, replies or findings."""
    with open_history() as history:
        folders = None if everywhere else [project_root(cwd)]
        runs = history.search(" ".join(words), folders, limit + 1)
    if_none = "No run matches here. --all searches every project."
    if everywhere:
        if_none = "No run matches."
    _list_runs(runs, limit, output, if_none, with_folder=everywhere)


def _list_runs(
    found: "list[RunSummary]", limit: int, output_format: str, if_none: str, *, with_folder: bool
) -> None:
    from parley.cli.output import show_json, show_table

    runs = found[:limit]
    if output_format == "json":
        show_json([run.model_dump() for run in runs])
    elif not runs:
        print(if_none)
    else:
        last = ["folder", "title"] if with_folder else ["title"]
        show_table(
            ["run", "started", "kind", "status", *last],
            [
                [run.run, when(run.started), run.kind, run.status, *(getattr(run, n) for n in last)]
                for run in runs
            ],
        )
        if len(found) > limit:
            say(f"These are the newest {limit}. Raise --limit to see more.")


@app.command()
def show(run: RunIdArgument = LAST, output: FormatOption = "text") -> None:
    """Print what a run has produced so far."""
    with open_history() as history:
        _print_result(history.result(resolve_run_id(history, run)), output)


@app.command()
def wait(run: RunIdArgument = LAST, output: FormatOption = "text") -> None:
    """Wait for a run to end, print its result, and exit as it did."""
    from parley.cli.execution import exit_unless_done

    with open_history() as history:
        result = _wait_for(history, resolve_run_id(history, run))
    _print_result(result, output)
    exit_unless_done(result)


@app.command()
def cancel(run: RunIdArgument = LAST, output: FormatOption = "text") -> None:
    """Stop a run, and print what its agents had produced."""
    with open_history() as history:
        run = resolve_run_id(history, run)
        history.request_cancel(run)
        _print_result(_wait_for(history, run), output)


@app.command()
def steer(
    run: RunIdArgument, words: PromptWordsArgument = None, prompt: PromptOption = None
) -> None:
    """Say something to both sides of a running debate or conversation."""
    from parley.cli.inputs import read_prompt

    with open_history() as history:
        history.request_steering(resolve_run_id(history, run), read_prompt(prompt, words))
    print("Both agents get it before their next turn.")


@app.command("follow-up")
def follow_up(
    run: RunIdArgument,
    words: PromptWordsArgument = None,
    prompt: PromptOption = None,
    timeout: TimeoutOption = None,
    dry_run: DryRunOption = False,
    output: FormatOption = "text",
) -> None:
    """Ask the agents of a run a further question."""
    from parley.cli.inputs import read_prompt
    from parley.engine.follow_up import follow_up

    if not (words or prompt or run.isalnum()):
        raise UsageError(
            "The run goes before the question.", 'Try `parley runs follow-up last "QUESTION"`.'
        )
    with open_history() as history:
        request, folder = follow_up(
            history, resolve_run_id(history, run), read_prompt(prompt, words)
        )
    _start_run(request, folder, timeout, output, dry_run=dry_run)


@app.command()
def retry(
    run: RunIdArgument = LAST,
    substitute: Annotated[
        str | None,
        Option("--with", metavar="TARGETS", help="Targets to replace those that failed, in order."),
    ] = None,
    timeout: TimeoutOption = None,
    dry_run: DryRunOption = False,
    output: FormatOption = "text",
) -> None:
    """Run again only what failed or did not finish."""
    from parley.engine.retry import retry

    with open_history() as history:
        request, folder = retry(history, resolve_run_id(history, run), substitute)
    _start_run(request, folder, timeout, output, dry_run=dry_run)


@app.command()
def diff(run: RunIdArgument = LAST, target: PatchTargetArgument = None) -> None:
    """Print a target's patch, in a form that `git apply` accepts."""
    from parley.engine.compare.applying import chosen_patch

    with open_history() as history:
        patch = chosen_patch(history.result(resolve_run_id(history, run)), target)
    sys.stdout.buffer.write((printable(patch.diff) if sys.stdout.isatty() else patch.diff).encode())


@app.command()
def apply(run: RunIdArgument = LAST, target: PatchTargetArgument = None) -> None:
    """Apply a patch of `review --fix` or `compare --write`. A conflict changes nothing."""
    from parley.cli.patches import apply_patch

    with open_history() as history:
        apply_patch(history.result(resolve_run_id(history, run)), target)


@app.command()
def post(
    run: RunIdArgument = LAST,
    without: Annotated[
        list[str] | None, Option(metavar="ID", help="A finding to leave out. May be repeated.")
    ] = None,
    min_votes: Annotated[
        int, Option(min=1, metavar="N", help="Post only findings with N votes, or a proof.")
    ] = 1,
    output: DataFormatOption = "text",
) -> None:
    """Post a review to its pull request, as a comment. Dismissed findings are left out."""
    from parley.cli import pulls
    from parley.cli.output import show_json

    with open_history() as history:
        result = history.ended(resolve_run_id(history, run))
    posting = pulls.post(result, without or (), min_votes)
    if output == "json":
        show_json(posting.model_dump())


@app.command()
def delete(runs: Annotated[list[str], Argument(metavar="RUN")]) -> None:
    """Delete runs, with their reports and findings."""
    from parley.engine.storage.deletion import delete
    from parley.engine.storage.history import History

    with recovered_database() as database:
        ids = list(dict.fromkeys(resolve_run_id(History(database), run) for run in runs))
        delete(database, ids)
    print(f"Deleted {count(len(ids), 'run')}.")


@app.command()
def prune(
    older_than: Annotated[
        str | None,
        Option(metavar="DURATION", help=f"Such as 12h or 7d. Default: {DEFAULT_PRUNE_AGE}."),
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Delete all ended runs, findings and dismissals.")
    ] = False,
) -> None:
    """Delete old runs in every project. Runs with open findings are kept."""
    from parley.engine.storage.deletion import prune

    if everything and older_than is not None:
        raise UsageError(
            "--all deletes runs of any age, so it does not go with --older-than.",
            "Leave it out: every project is covered without it.",
        )
    age = _seconds_with_unit(
        DEFAULT_PRUNE_AGE if older_than is None else older_than, "--older-than"
    )
    with recovered_database() as database:
        deleted = prune(database, None if everything else age)
    print(f"Deleted {count(len(deleted), 'run')}.")


@app.command()
def stats(
    since: Annotated[
        str | None, Option(metavar="DURATION", help="Only runs this recent, such as 12h or 7d.")
    ] = None,
    output: DataFormatOption = "text",
) -> None:
    """Show what each agent has cost, and what became of its findings."""
    from parley.cli.output import show_json, show_table
    from parley.engine.reporting.stats import stats

    start = 0 if since is None else time.time() - _seconds_with_unit(since, "--since")
    with recovered_database() as database:
        agents, total = stats(database, start)
    if output == "json":
        show_json([agent.model_dump() for agent in agents])
    elif not agents:
        print("No run was made in that time." if start else "No run has been saved yet.")
    else:
        spent = ["agent", "attempts", "failed", "median", "tokens in", "out", "cost"]
        show_table(
            [*spent, "findings", "seconded", "refuted", "fixed", "dismissed"],
            [
                [
                    *(a.target, a.attempts, a.failures),
                    "-" if a.median_seconds is None else f"{a.median_seconds:.1f} s",
                    *(a.input_tokens, a.output_tokens),
                    "-" if a.cost_usd is None else f"${a.cost_usd:.2f}",
                    *(a.findings, a.seconded, a.refuted, a.fixed, a.dismissed),
                ]
                for a in (*agents, total)
            ],
        )


def _wait_for(history: "History", run: str) -> "RunResult":
    import asyncio

    return asyncio.run(history.finished(run))


def _print_result(result: "RunResult", output_format: str) -> None:
    from parley.cli.output import show
    from parley.engine.reporting.phrases import attempt_label

    if output_format == "text":
        for line in (*result.notes, *(f"{attempt_label(a)}: {a.error}" for a in result.failures)):
            say(line)
    show(result, output_format)


def _seconds_with_unit(duration: str, option: str) -> float:
    if duration.strip()[-1:] not in ("s", "m", "h", "d"):  # a bare 30 would be seconds
        raise UsageError(f"{option} needs a unit.", "Write a duration such as 12h or 7d.")
    return _parse_duration(duration, option)


def _parse_duration(duration: str, option: str) -> float:
    from parley.engine.settings.config import Choices, validated

    return validated(Choices, {"timeout": duration}, option).timeout or 0


def _start_run(
    request: "AnyRequest", folder: Path, timeout: str | None, output_format: str, *, dry_run: bool
) -> None:
    from parley.cli import execution
    from parley.cli.dialogue_view import run_dialogue
    from parley.engine.requests import DialogueRequest

    if timeout is not None:
        request.timeout = _parse_duration(timeout, "--timeout")
    if isinstance(request, DialogueRequest):
        run_dialogue(request, folder, output_format, dry_run=dry_run)
    else:
        execution.execute_and_show(request, folder, output_format, dry_run=dry_run)
