"""`parley review`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from parley.cli.exit_status import CANCELLED, FAILED, FINDINGS_REACHED
from parley.cli.inputs import is_interactive, read_selection
from parley.cli.options import (
    HERE,
    ContextFromOption,
    CwdOption,
    DryRunOption,
    MaxContextOption,
    PanelOption,
    TimeoutOption,
    target_option,
)
from parley.cli.pulls import try_post
from parley.cli.review_inputs import (
    piped_diff,
    refuse_agent_among,
    refuse_pull_request_among,
    refuse_question_among,
    revision_among,
)
from parley.cli.stderr import say
from parley.core.errors import UsageError
from parley.core.text import count

if TYPE_CHECKING:
    from parley.cli.execution import Approver
    from parley.engine.requests import FixRequest
    from parley.engine.results import ReviewResult, RunResult
    from parley.engine.review.claim import Severity
    from parley.engine.run import Run


def review(
    paths: Annotated[
        list[str] | None,
        Argument(
            metavar="PATH[:A-B]",
            help="Files, folders or lines to review. With --staged, --base or --commit, they limit"
            " the change. A revision here means --commit, and - reads a diff from a pipe.",
            show_default=False,
        ),
    ] = None,
    staged: Annotated[bool, Option("--staged", help="Review what is staged.")] = False,
    base: Annotated[
        str | None,
        Option(
            metavar="[REF]",
            help="Review all changes since this branch left REF, by default the main branch.",
        ),
    ] = None,
    # `RootCommand` puts this in place of a --base that has no value.
    default_base: Annotated[bool, Option("--default-base", hidden=True)] = False,
    commit: Annotated[
        str | None, Option(metavar="REV", help="Review a commit, or the range A..B.")
    ] = None,
    pr: Annotated[
        str | None, Option(metavar="NUMBER|URL", help="Review a pull request, or a merge request.")
    ] = None,
    post: Annotated[
        bool, Option("--post", help="Post the review to that pull request, as a comment.")
    ] = False,
    intent: Annotated[
        str | None, Option(help="What the change is for. Default: its commit messages.")
    ] = None,
    panel: PanelOption = None,
    focus: Annotated[str | None, Option(help="What reviewers should look for most.")] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Review everything again, ignoring earlier reviews.")
    ] = False,
    verify: Annotated[
        bool, Option("--verify", help="Have another agent try to refute each one-vote finding.")
    ] = False,
    prove: Annotated[
        bool, Option("--prove", help="Try to prove each error, with a test that runs in a sandbox.")
    ] = False,
    fix: Annotated[
        bool, Option("--fix", help="Have an agent fix the findings in a copy, and offer the patch.")
    ] = False,
    agent: Annotated[
        str | None, target_option("--with", about="The agent for --fix, or else for --prove.")
    ] = None,
    rounds: Annotated[
        int | None, Option(metavar="N", help="With --fix: stop after N rounds. Default: 3.")
    ] = None,
    check: Annotated[
        str | None,
        Option(metavar="COMMAND", help="With --fix: a command that must pass after each round."),
    ] = None,
    fail_on: Annotated[
        Literal["error", "warning", "info"] | None,
        Option(help="Exit with 3 for a finding this severe, or 1 if the review is incomplete."),
    ] = None,
    min_votes: Annotated[
        int,
        Option(min=1, metavar="N", help="Keep only findings with at least N votes, or a proof."),
    ] = 1,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Start a large review without asking.")
    ] = False,
    context_from: ContextFromOption = None,
    max_context: MaxContextOption = None,
    timeout: TimeoutOption = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    output: Annotated[
        Literal["text", "markdown", "json", "sarif", "github"],
        Option("--format", help="The output format."),
    ] = "text",
) -> None:
    """Have several agents review code. By default, your uncommitted changes."""
    from parley.cli.execution import build_request, execute, exit_unless_done
    from parley.engine.requests import FixRequest, ReviewRequest
    from parley.engine.results import ReviewResult
    from parley.engine.review.output.gate import hide_below_votes

    scope = _scope_from_flags(staged=staged, default_base=default_base)
    if post and pr is None:
        raise UsageError("--post needs a pull request.", "Name one with --pr.")
    _check_fix_options(
        fix=fix, has_fix_options=(rounds, check) != (None, None), post=post, output_format=output
    )
    words = [path for path in paths or () if path != "-"]
    if commit is None and (commit := revision_among(words, cwd)):
        words.remove(commit)
        if ".." not in commit:
            say(f"Reviewing the commit {commit}. For all changes since, use --base {commit}.")
    refuse_pull_request_among(words, cwd)
    if panel:
        refuse_agent_among(words, cwd, panel)
    if not scope and (base, commit, pr) == (None, None, None):
        refuse_question_among(words, cwd)
    names_nothing = not (paths or scope) and (base, commit, pr) == (None, None, None)
    diff = _read_diff(
        is_named="-" in (paths or ()), names_nothing=names_nothing, has_fail_on=bool(fail_on)
    )
    request = build_request(
        ReviewRequest,
        selections=[read_selection(path, cwd) for path in words],
        scope=scope,
        base=base,
        commit=commit,
        diff=diff,
        pr=pr,
        intent=intent,
        panel=panel,
        focus=focus,
        fresh=fresh,
        verify=verify,
        prove=prove,
        prover=None if fix else agent,
        context_from=context_from,
        max_context=max_context,
        timeout=timeout,
    )
    approve = partial(_approve, votes=1 if prove else min_votes, yes=yes)
    if fix:
        fields = {"agent": agent, "rounds": rounds, "check": check, "min_votes": min_votes}
        fix_request = build_request(FixRequest, review=request, timeout=timeout, **fields)
        first_review = _fix(fix_request, cwd, output, dry_run=dry_run, approve=approve)
        # The user's files still have its findings, until the patch is applied.
        _apply_fail_on(first_review, fail_on, min_votes)
        return
    unfiltered = execute(request, cwd, output, dry_run=dry_run, approve=approve)
    assert isinstance(unfiltered, ReviewResult)
    result = hide_below_votes(unfiltered, min_votes)
    for note in result.notes[len(unfiltered.notes) :]:
        say(note)
    _show_review(result, output)
    post_failed = post and result.status != "cancelled" and not try_post(unfiltered, min_votes)
    exit_unless_done(result)
    if names_nothing and not (result.reviewed or result.skipped or diff):
        say("Nothing is uncommitted. Try --base for this branch, --commit HEAD, or a path.")
    _apply_fail_on(unfiltered, fail_on, min_votes)
    if post_failed:
        raise typer.Exit(FAILED)


def _scope_from_flags(*, staged: bool, default_base: bool) -> str | None:
    if staged and default_base:
        raise UsageError("A review has one scope, and this has branch and staged.", "Choose one.")
    if staged:
        return "staged"
    return "branch" if default_base else None


def _check_fix_options(*, fix: bool, has_fix_options: bool, post: bool, output_format: str) -> None:
    if has_fix_options and not fix:
        raise UsageError("--rounds and --check are options of --fix.", "Add --fix.")
    if fix and post:
        raise UsageError("A fix is not posted.", "Review with --post first, and then with --fix.")
    if fix and output_format in ("sarif", "github"):
        raise UsageError(f"A fix has no {output_format} format.", "Use text, markdown or json.")


def _fix(
    request: "FixRequest",
    folder: Path,
    output_format: str,
    *,
    dry_run: bool,
    approve: "Approver",
) -> "ReviewResult":
    """Execute a fix and print it. Return the review that it began with."""
    from parley.cli import execution
    from parley.engine.fix.operation import FixRun

    reviews = []

    def approve_review(run: "Run[RunResult]") -> None:
        assert isinstance(run, FixRun)
        assert run.review
        reviews.append(run.review.result)
        approve(run.review)

    execution.execute_and_show(
        request, folder, output_format, dry_run=dry_run, approve=approve_review
    )
    return reviews[0]


def _read_diff(*, is_named: bool, names_nothing: bool, has_fail_on: bool) -> str | None:
    """Read the piped diff, if `-` asks for it or the command names nothing else to review."""
    diff = piped_diff(is_required=is_named) if is_named or names_nothing else None
    if is_named and has_fail_on and not (diff or "").strip():  # the command before ours has failed
        raise UsageError("The piped diff is empty.", "Check the command that prints it.")
    return diff


def _approve(run: "Run[RunResult]", votes: int, yes: bool) -> None:
    """Refuse a --min-votes that the panel cannot reach, and ask before a large review."""
    from parley.engine.review.output.gate import large_review_warning

    reviewers = len(run.result.panel)
    if votes > reviewers:
        raise UsageError(
            f"No finding can get {votes} votes from a panel of {reviewers}.",
            "Lower --min-votes, or add reviewers. `parley doctor` says who is ready.",
        )
    warning = large_review_warning(run)
    if not warning:
        return
    say(warning)
    if not yes and is_interactive():
        with suppress(typer.Abort):
            if typer.confirm("Start it?", err=True):
                return
        raise typer.Exit(CANCELLED)


def _show_review(result: "ReviewResult", output_format: str) -> None:
    from parley.cli import output

    if output_format not in ("sarif", "github"):
        output.show(result, output_format)
        if output_format == "text":
            _show_next_steps(result)
        return

    from parley.engine.review.output import ci_formats

    if output_format == "sarif":
        output.show_json(ci_formats.sarif(result))
    else:
        print(*ci_formats.annotations(result), sep="\n")


def _show_next_steps(result: "ReviewResult") -> None:
    """Say what the review cost, and what to do next."""
    from parley.engine.reporting.phrases import total_cost

    if result.attempts:
        say(total_cost(result))
    if result.is_saved and result.status != "complete" and result.attempts:
        say(f"To finish it without paying twice: parley runs retry {result.run}")
    if result.is_saved and result.findings:
        say("To go through the findings: parley findings walk")


def _apply_fail_on(result: "ReviewResult", severity: "Severity | None", votes: int) -> None:
    """Exit as --fail-on asks, if a finding reaches `severity` or the review is incomplete."""
    from parley.engine.review.output.gate import blocking_findings, reasons_inconclusive

    if not severity:
        return
    reasons = reasons_inconclusive(result, severity, votes)
    findings = blocking_findings(result, severity, votes)
    for reason in reasons:
        say(f"The review fell short. {reason}")
    if findings:
        say(f"{count(len(findings), 'finding')} reached --fail-on {severity}.")
    if findings or reasons:
        raise typer.Exit(FINDINGS_REACHED if findings else FAILED)
