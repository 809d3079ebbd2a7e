"""Parley from Python: `Parley`, or `AsyncParley` with the same methods."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack, closing
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from parley.adapters.base import (
    Agent,
    AgentError,
    AgentEvent,
    AgentStatus,
    Conversation,
    Invocation,
    Spec,
    Text,
    ToolUse,
    Usage,
)
from parley.adapters.fake import FakeAgent
from parley.core.errors import ParleyError, UsageError
from parley.engine.compare.applying import apply_run_patch
from parley.engine.events import Event
from parley.engine.follow_up import follow_up
from parley.engine.operations import plan, recover
from parley.engine.project import Project, repository
from parley.engine.reporting.report import report
from parley.engine.requests import (
    FIX_ROUNDS,
    AnyRequest,
    AskRequest,
    CompareRequest,
    ConverseRequest,
    DebateRequest,
    FixRequest,
    FuseRequest,
    ProveRequest,
    ReviewRequest,
    Selection,
)
from parley.engine.results import (
    AnyResult,
    AskResult,
    Attempt,
    CompareResult,
    ConverseResult,
    DebateResult,
    Finding,
    FixResult,
    FuseResult,
    Patch,
    Posting,
    Proof,
    ProveResult,
    PullSummary,
    ReviewResult,
    RunResult,
    RunSummary,
)
from parley.engine.retry import retry
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.settings.config import validated
from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from parley.engine.turns.installation import TurnHook, TurnHookStatus

__all__ = [
    "Agent",
    "AgentError",
    "AgentEvent",
    "AgentStatus",
    "AnyRequest",
    "AnyResult",
    "AskRequest",
    "AskResult",
    "AsyncParley",
    "Attempt",
    "CompareRequest",
    "CompareResult",
    "Conversation",
    "ConverseRequest",
    "ConverseResult",
    "DebateRequest",
    "DebateResult",
    "Event",
    "FakeAgent",
    "Finding",
    "FixRequest",
    "FixResult",
    "FuseRequest",
    "FuseResult",
    "Invocation",
    "Parley",
    "ParleyError",
    "Patch",
    "Posting",
    "Proof",
    "ProveRequest",
    "ProveResult",
    "PullSummary",
    "ReviewRequest",
    "ReviewResult",
    "RunSummary",
    "Selection",
    "Spec",
    "Text",
    "ToolUse",
    "TurnHookStatus",
    "Usage",
    "UsageError",
    "report",
]  # fmt: skip

Panel = Sequence[str] | str | None
RunOrId = str | RunResult  # a run's id, or its result
P = ParamSpec("P")
R = TypeVar("R")


class _Client:
    """The methods that both clients share, as coroutines."""

    def __init__(
        self,
        folder: str | Path = ".",
        *,
        on_event: Callable[[str, Event], None] | None = None,
        agents: Sequence[Agent] | None = None,
    ) -> None:
        """`on_event` gets the id of a run and each of its events, as they happen.

        `agents` is for tests: no other agent is found, no config is read, and no history is kept.
        """
        self._folder = Path(folder).absolute()
        self._on_event = on_event
        self._agents = agents
        self._resources = ExitStack()
        data = None if agents is None else Path(self._resources.enter_context(TemporaryDirectory()))
        self._database = self._resources.enter_context(closing(Database(data)))
        self._history = History(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    async def _ask(self, prompt: str, agent: str | None = None) -> AskResult:
        """Ask one agent."""
        return cast(AskResult, await self._start(AskRequest, prompt=prompt, agent=agent))

    async def _fuse(self, prompt: str, panel: Panel = None, judge: str | None = None) -> FuseResult:
        """Ask a panel, and get its replies as one answer."""
        result = await self._start(
            FuseRequest, prompt=prompt, panel=_panel_as_list(panel), judge=judge
        )
        return cast(FuseResult, result)

    async def _compare(
        self,
        prompt: str,
        panel: Panel = None,
        *,
        write: bool = False,
        check: str | None = None,
        judge: str | None = None,
    ) -> CompareResult:
        """Give one prompt to several targets. With `write`, each makes a patch, for a `judge`."""
        result = await self._start(
            CompareRequest,
            prompt=prompt,
            panel=_panel_as_list(panel),
            write=write,
            check=check,
            judge=judge,
        )
        return cast(CompareResult, result)

    async def _review(
        self,
        *paths: str | Path,
        panel: Panel = None,
        prove: bool = False,
        pr: int | str | None = None,
    ) -> ReviewResult:
        """Review paths, a pull request or the uncommitted changes. `prove` tests its errors."""
        selections = [Selection(path=str(path)) for path in paths]
        result = await self._start(
            ReviewRequest,
            selections=selections,
            panel=_panel_as_list(panel),
            prove=prove,
            pr=None if pr is None else str(pr),
        )
        return cast(ReviewResult, result)

    async def _pull_requests(self) -> list[PullSummary]:
        """The open pull requests of this clone's repository, the latest to change first."""
        from parley.engine.pulls.clone import list_open_pulls

        return await list_open_pulls(self._folder)

    async def _post(self, run: RunOrId, without: Sequence[str | Finding] = ()) -> Posting:
        """Post a review to its pull request, but for dismissed findings and those in `without`."""
        from parley.engine.pulls.posting import post

        result = run if isinstance(run, RunResult) else await self._result(run)
        return await post(result, self._database, [*map(_finding_id, without)])

    async def _fix(
        self,
        *paths: str | Path,
        findings: Sequence[str | Finding] = (),
        panel: Panel = None,
        prove: bool = False,
        agent: str | None = None,
        rounds: int = FIX_ROUNDS,
        check: str | None = None,
    ) -> FixResult:
        """Have `agent` fix what a review finds, or else these `findings`. It makes one patch."""
        selections = [Selection(path=str(path)) for path in paths]
        review = {"selections": selections, "panel": _panel_as_list(panel), "prove": prove}
        fields = {"review": review, "agent": agent, "rounds": rounds, "check": check}
        result = await self._start(FixRequest, findings=[*map(_finding_id, findings)], **fields)
        return cast(FixResult, result)

    async def _debate(
        self, prompt: str, a: str | None = None, b: str | None = None, plan: str | None = None
    ) -> DebateResult:
        """Have `a` propose a plan and `b` criticise it, until both agree.

        Given a `plan` of your own, the critic speaks first.
        """
        result = await self._start(DebateRequest, prompt=prompt, a=a, b=b, plan=plan)
        return cast(DebateResult, result)

    async def _steer(self, run: RunOrId, prompt: str) -> None:
        """Say something to both sides of a running debate, whichever process runs it."""
        self._history.request_steering(_run_id(run), prompt)

    async def _runs(self, limit: int = 20) -> list[RunSummary]:
        """This project's latest runs, newest first."""
        await recover(self._database)
        folder = self._folder.resolve()
        return self._history.recent([repository(folder) or folder], limit)

    async def _run(self, request: AnyRequest) -> AnyResult:
        """Carry out a request of any kind, with any of its options."""
        return await self._carry_out(request, self._folder)

    async def _result(self, run: RunOrId) -> AnyResult:
        """A saved run, as far as it has come."""
        await recover(self._database)
        return self._history.result(_run_id(run))

    async def _follow_up(self, run: RunOrId, prompt: str) -> AnyResult:
        """Put a further question to those who answered in a run."""
        await recover(self._database)
        return await self._carry_out(*follow_up(self._history, _run_id(run), prompt))

    async def _retry(self, run: RunOrId, substitute: str | None = None) -> AnyResult:
        """Run again only what failed or did not finish, with `substitute` in its place if given."""
        await recover(self._database)
        return await self._carry_out(*retry(self._history, _run_id(run), substitute))

    async def _apply(self, run: RunOrId, target: str | None = None) -> Patch:
        """Apply a target's patch. A conflict raises `ParleyError`, and changes nothing."""
        return await apply_run_patch(await self._result(run), target, database=self._database)

    async def _findings(self, run: RunOrId | None = None) -> list[Finding]:
        """The open and the changed findings of this line of work, or of one review."""
        findings = await self._project_findings()
        if run:
            findings = findings.for_run(await self._result(run))
        return findings.findings()

    async def _dismiss(self, finding: str | Finding, reason: str | None = None) -> Finding:
        """Hide a finding, in later reviews too, while its code is unchanged."""
        return (await self._project_findings()).dismiss(_finding_id(finding), reason)

    async def _mark_fixed(self, finding: str | Finding) -> Finding:
        """Close a finding that has been fixed by hand. It is open again if the fix is undone."""
        return (await self._project_findings()).mark_fixed(_finding_id(finding))

    async def _restore(self, finding: str | Finding) -> Finding:
        """Undo a dismissal, or the marking of a finding as fixed."""
        return (await self._project_findings()).restore(_finding_id(finding))

    async def _prove(self, finding: str | Finding, agent: str | None = None) -> ProveResult:
        """Have an agent write a test of a finding, and run that in a sandbox."""
        result = await self._start(ProveRequest, finding=_finding_id(finding), agent=agent)
        return cast(ProveResult, result)

    async def _add_test(self, finding: str | Finding) -> list[Path]:
        """Add the test that proved a finding to the project. No file is replaced."""
        return (await self._project_findings()).add_test(_finding_id(finding))

    async def _install_hook(self, agent: str) -> TurnHookStatus:
        """Have other vendors review each of an agent's turns in this project."""
        return await self._turn_hook(agent).install()

    async def _hook_status(self, agent: str) -> TurnHookStatus:
        """Whether an agent's turns are reviewed in this project, and if not, why."""
        return self._turn_hook(agent).status()

    async def _remove_hook(self, agent: str) -> TurnHookStatus:
        """Stop reviewing an agent's turns in this project."""
        return await self._turn_hook(agent).remove()

    def _turn_hook(self, agent: str) -> TurnHook:
        return TurnHook(Project(self._folder, self._database, agents=self._agents), agent)

    async def _project_findings(self) -> ProjectFindings:
        return await ProjectFindings.of(Project(self._folder, self._database, agents=self._agents))

    async def _start(self, kind: type[AnyRequest], **fields: object) -> AnyResult:
        return await self._run(validated(kind, fields, "Bad argument"))

    async def _carry_out(self, request: AnyRequest, folder: Path) -> AnyResult:
        run = await plan(request, folder, self._database, agents=self._agents)
        listen = self._on_event
        failures = list[Exception]()

        def forward(event: Event) -> None:
            # Raised within the run, the caller's error would pass for an agent's.
            try:
                if listen and not failures:
                    listen(run.result.run, event)
            except Exception as error:
                failures.append(error)
                run.cancel()

        result = await run.execute(forward)
        if failures:
            raise failures[0]
        return cast(AnyResult, result)


def _run_id(run: RunOrId) -> str:
    return run.run if isinstance(run, RunResult) else str(run)


def _finding_id(finding: str | Finding) -> str:
    return finding.id if isinstance(finding, Finding) else str(finding)


def _panel_as_list(panel: Panel) -> list[str] | str | None:
    return panel if panel is None or isinstance(panel, str) else list(panel)


def _blocking(
    method: Callable[Concatenate[_Client, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[_Client, P], R]:
    """Wrap a coroutine method so that it runs in an event loop of its own."""

    @wraps(method)
    def call(client: _Client, /, *arguments: P.args, **options: P.kwargs) -> R:
        if _loop_is_running():
            raise UsageError("Parley would block the event loop.", "Here, await AsyncParley.")
        return asyncio.run(method(client, *arguments, **options))

    return call


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


class AsyncParley(_Client):
    """Parley for asyncio. Cancelling a call ends its agents, and what had arrived is saved."""

    ask = _Client._ask
    fuse = _Client._fuse
    compare = _Client._compare
    review = _Client._review
    pull_requests = _Client._pull_requests
    post = _Client._post
    fix = _Client._fix
    debate = _Client._debate
    steer = _Client._steer
    runs = _Client._runs
    run = _Client._run
    result = _Client._result
    follow_up = _Client._follow_up
    retry = _Client._retry
    apply = _Client._apply
    findings = _Client._findings
    dismiss = _Client._dismiss
    mark_fixed = _Client._mark_fixed
    restore = _Client._restore
    install_hook = _Client._install_hook
    hook_status = _Client._hook_status
    remove_hook = _Client._remove_hook
    prove = _Client._prove
    add_test = _Client._add_test


class Parley(_Client):
    """Parley for blocking code. A call returns when its run has ended. Ctrl+C ends the agents."""

    ask = _blocking(_Client._ask)
    fuse = _blocking(_Client._fuse)
    compare = _blocking(_Client._compare)
    review = _blocking(_Client._review)
    pull_requests = _blocking(_Client._pull_requests)
    post = _blocking(_Client._post)
    fix = _blocking(_Client._fix)
    debate = _blocking(_Client._debate)
    steer = _blocking(_Client._steer)
    runs = _blocking(_Client._runs)
    run = _blocking(_Client._run)
    result = _blocking(_Client._result)
    follow_up = _blocking(_Client._follow_up)
    retry = _blocking(_Client._retry)
    apply = _blocking(_Client._apply)
    findings = _blocking(_Client._findings)
    dismiss = _blocking(_Client._dismiss)
    mark_fixed = _blocking(_Client._mark_fixed)
    restore = _blocking(_Client._restore)
    install_hook = _blocking(_Client._install_hook)
    hook_status = _blocking(_Client._hook_status)
    remove_hook = _blocking(_Client._remove_hook)
    prove = _blocking(_Client._prove)
    add_test = _blocking(_Client._add_test)
