"""`parley review`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from parley.cli.inputs import is_attended, read_selection
from parley.cli.options import HERE, ContextFrom, Cwd, DryRun, MaxContext, Panel, Timeout, target
from parley.cli.pulls import posted
from parley.cli.review_inputs import piped_diff, refuse_pull_request_among, revision_among
from parley.cli.stderr import say
from parley.core.errors import UsageError
from parley.core.text import count

if TYPE_CHECKING:
    from collections.abc import Callable

    from parley.engine.requests import FixRequest
    from parley.engine.results import ReviewResult, RunResult
    from parley.engine.review.claims import Severity
    from parley.engine.run import Run

FINDINGS_REACHED = 3


def review(
    paths: Annotated[
        list[str] | None,
        Argument(
            metavar="[PATH[:A-B]]...",
            help="Files, folders or lines; with a change, only these. A revision stands for"
            " --commit, and - reads a diff from a pipe.",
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
    # `Root` puts this in place of a --base that has no value.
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
        str | None, Option(help="What the change is for, in place of its commit messages.")
    ] = None,
    panel: Panel = None,
    focus: Annotated[str | None, Option(help="What to look for above all.")] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Start over, whatever earlier reviews found.")
    ] = False,
    verify: Annotated[
        bool, Option("--verify", help="Have a fresh agent try to refute lone findings.")
    ] = False,
    prove: Annotated[
        bool, Option("--prove", help="Try to prove each error, with a test that runs in a sandbox.")
    ] = False,
    fix: Annotated[
        bool, Option("--fix", help="Have an agent fix the findings in a worktree, until clean.")
    ] = False,
    agent: Annotated[str | None, target("--with", about="Who fixes, or else who proves.")] = None,
    rounds: Annotated[
        int | None, Option(metavar="N", help="With --fix: the most rounds. 3 by default.")
    ] = None,
    check: Annotated[
        str | None, Option(metavar="COMMAND", help="With --fix: it must pass after each round.")
    ] = None,
    fail_on: Annotated[
        Literal["error", "warning", "info"] | None,
        Option(help="Exit with 3 for a finding this grave, and with 1 if the review fell short."),
    ] = None,
    min_votes: Annotated[
        int,
        Option(min=1, metavar="N", help="Show and count only findings with N votes, or a proof."),
    ] = 1,
    yes: Annotated[bool, Option("--yes", "-y", help="Start a large review unasked.")] = False,
    context_from: ContextFrom = None,
    max_context: MaxContext = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Annotated[
        Literal["text", "markdown", "json", "sarif", "github"], Option("--format")
    ] = "text",
) -> None:
    """Have a panel review code, by default the uncommitted changes."""
    from parley.cli.running import FAILED, carry_out, exit_unless_done, request
    from parley.engine.requests import FixRequest, ReviewRequest
    from parley.engine.results import ReviewResult
    from parley.engine.review.gate import with_votes

    if staged and default_base:
        raise UsageError("A review has one scope, and this has branch and staged.", "Choose one.")
    if post and pr is None:
        raise UsageError("--post needs a pull request.", "Name one with --pr.")
    _check_fix_options(fix=fix, has_own=(rounds, check) != (None, None), post=post, form=output)
    scope = "staged" if staged else "branch" if default_base else None
    words = [path for path in paths or () if path != "-"]
    if commit is None and (commit := revision_among(words, cwd)):
        words.remove(commit)
        if ".." not in commit:
            say(f"Reviewing the commit {commit}. For all changes since, use --base {commit}.")
    refuse_pull_request_among(words, cwd)
    is_bare = not (paths or scope) and (base, commit, pr) == (None, None, None)
    diff = _diff(is_named="-" in (paths or ()), is_bare=is_bare, is_gated=bool(fail_on))
    wanted = request(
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
        fixing = request(FixRequest, review=wanted, timeout=timeout, **fields)
        # The user's files have the findings until the patch is applied.
        _gate(_fix(fixing, cwd, output, dry_run=dry_run, approve=approve), fail_on, min_votes)
        return
    whole = carry_out(wanted, cwd, output, dry_run=dry_run, approve=approve)
    assert isinstance(whole, ReviewResult)
    result = with_votes(whole, min_votes)
    for note in result.notes[len(whole.notes) :]:
        say(note)
    _show(result, output)
    is_unposted = post and result.status != "cancelled" and not posted(whole, min_votes)
    exit_unless_done(result)
    if is_bare and not (result.reviewed or result.skipped or diff):
        say("Nothing is uncommitted. Try --base, --commit HEAD, or a path.")
    _gate(whole, fail_on, min_votes)
    if is_unposted:
        raise typer.Exit(FAILED)


def _check_fix_options(*, fix: bool, has_own: bool, post: bool, form: str) -> None:
    if has_own and not fix:
        raise UsageError("--rounds and --check are options of --fix.", "Add --fix.")
    if fix and post:
        raise UsageError("A fix is not posted.", "Review with --post first, and then with --fix.")
    if fix and form in ("sarif", "github"):
        raise UsageError(f"A fix has no {form} format.", "Use text, markdown or json.")


def _fix(
    wanted: "FixRequest",
    folder: Path,
    form: str,
    *,
    dry_run: bool,
    approve: "Callable[[Run[RunResult]], None]",
) -> "ReviewResult":
    """Carry out a fix and show it. Returns the review that it began with."""
    from parley.cli.compare import finish
    from parley.cli.running import carry_out
    from parley.engine.fix.operation import Fix

    reviews = []

    def approve_review(run: "Run[RunResult]") -> None:
        assert isinstance(run, Fix)
        assert run.review
        reviews.append(run.review.result)
        approve(run.review)

    finish(carry_out(wanted, folder, form, dry_run=dry_run, approve=approve_review), form)
    return reviews[0]


def _diff(*, is_named: bool, is_bare: bool, is_gated: bool) -> str | None:
    """The piped diff, if `-` names it or the command names nothing else."""
    diff = piped_diff(is_required=is_named) if is_named or is_bare else None
    if is_named and is_gated and not (diff or "").strip():  # the command before ours has failed
        raise UsageError("The piped diff is empty.", "Check the command that prints it.")
    return diff


def _approve(run: "Run[RunResult]", votes: int, yes: bool) -> None:
    from parley.cli.running import CANCELLED
    from parley.engine.review.gate import warning_of_size

    if votes > (seats := len(run.result.panel)):
        raise UsageError(
            f"No finding can get {votes} votes from a panel of {seats}.",
            "Lower --min-votes, or add reviewers. `parley doctor` says who is ready.",
        )
    if not (warning := warning_of_size(run)):
        return
    say(warning)
    if not yes and is_attended():
        with suppress(typer.Abort):
            if typer.confirm("Start it?", err=True):
                return
        raise typer.Exit(CANCELLED)


def _show(result: "ReviewResult", form: str) -> None:
    from parley.cli import output

    if form not in ("sarif", "github"):
        output.show(result, form)
        if form == "text":
            _sign_off(result)
        return

    from parley.engine.review import ci_formats

    if form == "sarif":
        output.show_json(ci_formats.sarif(result))
    else:
        print(*ci_formats.annotations(result), sep="\n")


def _sign_off(result: "ReviewResult") -> None:
    """Say what the review cost, and what to do next."""
    from parley.engine.phrases import total_cost

    if result.attempts:
        say(total_cost(result))
    if result.is_saved and result.status != "complete" and result.attempts:
        say(f"To finish it without paying twice: parley runs retry {result.run}")
    if result.is_saved and result.findings:
        say("To go through the findings: parley findings walk")


def _gate(result: "ReviewResult", severity: "Severity | None", votes: int) -> None:
    from parley.cli.running import FAILED
    from parley.engine.review.gate import reaching, shortfalls

    if not severity:
        return
    reasons = shortfalls(result, severity, votes)
    findings = reaching(result, severity, votes)
    for reason in reasons:
        say(f"The review fell short. {reason}")
    if findings:
        say(f"{count(len(findings), 'finding')} reached --fail-on {severity}.")
    if findings or reasons:
        raise typer.Exit(FINDINGS_REACHED if findings else FAILED)
