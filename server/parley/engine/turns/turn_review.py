"""Reviews a turn that changed something, within a cap on cost, and builds the hook's reply."""

import asyncio
import time
from contextlib import closing

from filelock import FileLock

from parley.core.errors import ParleyError, UsageError, as_parley_error, unwrap_group
from parley.core.paths import config_file
from parley.core.signals import on_ending_signal
from parley.core.text import count, headline
from parley.engine.agents.roster import Roster
from parley.engine.operations import recover
from parley.engine.project import Project
from parley.engine.reporting.phrases import summary
from parley.engine.requests import ReviewRequest
from parley.engine.results import ReviewResult, target_of
from parley.engine.review.operation import ReviewRun
from parley.engine.review.output.gate import MAX_RUNS_WITHOUT_WARNING
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.review.reviewers import choose_reviewers
from parley.engine.storage.database import Database
from parley.engine.turns import delivery
from parley.engine.turns.attribution import baseline_of
from parley.engine.turns.coverage import changes_of
from parley.engine.turns.state import CheckoutState, EndedTurn, HookReply

MAX_ROUNDS = 2  # how often an agent is sent back to work for one prompt of the user's
REVIEWER_SECONDS = 600  # unless a timeout is set: somebody may be waiting


def reviewers_for(roster: Roster, agent: str) -> tuple[list[str], list[str]]:
    """Return the targets that review an agent's turns, and notes on any that are not ready."""
    vendor = roster.find(agent).vendor
    named = roster.named(None)
    reviewers = choose_reviewers(roster, None, agent) if named or roster.default_targets() else None
    notes = [] if named else roster.default_panel().changes
    targets = []
    for panelist in reviewers.panelists if reviewers else ():
        status = roster.refine_status(panelist.agent.status())
        if panelist.agent.vendor != vendor and status.state == "ready":
            targets.append(target_of(panelist.label))
        elif panelist.agent.vendor != vendor:
            notes.append(f"{panelist.label} was left out: it is {status.state.replace('_', ' ')}.")
    if not (reviewers and targets):
        cause = " ".join([f"No agent of another vendor than {agent}'s is ready.", *notes])
        raise UsageError(cause, "`parley doctor` says how to set one up.")
    return [*targets, *(analyser.name for analyser in reviewers.analysers)], notes


def review_turn(checkout: CheckoutState, turn: EndedTurn) -> HookReply:
    """Review a turn. A checkout has one review at a time, so none pays twice or passes the cap."""
    with FileLock(checkout.lock):
        try:
            with closing(Database()) as database:
                reply = asyncio.run(_review_turn(Project(checkout.root, database), checkout, turn))
        except Exception as raised:
            if not isinstance(error := unwrap_group(raised), ParleyError | OSError):
                raise
            reply = HookReply(f"This turn was not reviewed. {as_parley_error(error)}")
        if reply.message:
            log = checkout.log()
            checkout.save_log(log._replace(outcomes=log.outcomes | {turn.agent: reply.message}))
    return reply


async def _review_turn(project: Project, checkout: CheckoutState, turn: EndedTurn) -> HookReply:
    baseline = await baseline_of(checkout, turn)
    if not baseline.files:
        return HookReply()
    await recover(project.database)
    panel, notes = reviewers_for(project.roster, turn.agent)
    timeout = REVIEWER_SECONDS if project.settings.timeout is None else None
    request = ReviewRequest(since=baseline, panel=panel, timeout=timeout)
    review = await ReviewRun.plan(project, request)
    if not (review.review_input.files or any(file.failed for file in review.review_input.skipped)):
        return HookReply()
    _count_towards_cap(checkout, len(review.calls()), project.settings.turn_reviews_per_hour)
    with on_ending_signal(review.cancel):
        result = await review.execute()
    if result.status == "complete":
        log = checkout.log()
        changes = [*log.changes, *changes_of(review.review_input.files)]
        checkout.save_log(log._replace(changes=changes))
    return _hook_reply(project, turn, result, notes)


def _count_towards_cap(checkout: CheckoutState, runs: int, cap: int) -> None:
    """Count a review towards the hour's cap, or refuse it."""
    log = checkout.log()
    if runs > MAX_RUNS_WITHOUT_WARNING:
        raise UsageError(f"It would take {runs:,} agent runs.", "To start it, use `parley review`.")
    if runs and len(log.times) >= cap:
        raise UsageError(
            f"The cap of {count(cap, 'review')} an hour is reached.",
            f"Use `parley review`, or raise turn_reviews_per_hour in {config_file()}.",
        )
    if runs:
        checkout.save_log(log._replace(times=[*log.times, time.time()]))


def _hook_reply(
    project: Project, turn: EndedTurn, result: ReviewResult, notes: list[str]
) -> HookReply:
    errors = dict.fromkeys(headline(f"{a.target}: {a.error}", 300) for a in result.failures)
    report = " ".join([summary(result), *errors, *notes, f"Run {result.run}."])
    # An earlier review in the background may have sent the agent back since this turn ended.
    latest = turn.session.turn() or turn.start
    wanted = delivery.ids_to_send_back(result) - set(latest.delivered)
    # The code may have moved on while the reviewers worked.
    findings = [
        f for f in ProjectFindings(project).for_run(result).findings("open") if f.id in wanted
    ]
    if not findings or result.status == "cancelled":
        return HookReply(report)
    if latest.rounds >= MAX_ROUNDS:
        return HookReply(
            f"{report} After {MAX_ROUNDS} rounds, the rest is for you: `parley findings`."
        )
    reason, told = delivery.message_for_agent(findings)
    message = f"{report} {turn.agent} is asked to check {count(len(told), 'finding')}."
    return HookReply(message, reason, tuple(finding.id for finding in told))
