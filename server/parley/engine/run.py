"""The base class of every run. It starts agents, emits events, and saves the result as it goes."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Literal, TypeVar, TypeVarTuple

import anyio

from parley.adapters.base import (
    AgentError,
    Conversation,
    Invocation,
    Retracted,
    Text,
    ToolUse,
    Waiting,
)
from parley.core.errors import UsageError, unwrap_group
from parley.core.model import Model
from parley.core.process import background
from parley.core.storage import StorageError
from parley.core.text import headline, well_formed
from parley.engine.agents.roster import Panelist
from parley.engine.events import (
    AttemptChanged,
    AttemptEvent,
    Event,
    Listener,
    Noted,
    StatusChanged,
    TextAdded,
    TextReplaced,
    ToolUsed,
    WaitChanged,
)
from parley.engine.execution import attempts, thinking
from parley.engine.execution.deadline import Deadline
from parley.engine.execution.launcher import AgentLauncher
from parley.engine.execution.pool import Pool
from parley.engine.execution.reply import Reply
from parley.engine.project import Project
from parley.engine.prompts.masking import masked_prompt
from parley.engine.requests import AskRequest, FuseRequest, Request, ReviewRequest
from parley.engine.results import Attempt, Role, RunResult, RunStatus, target_of

if TYPE_CHECKING:
    from parley.engine.files.git import Tree

SAVE_INTERVAL_SECONDS = 0.2
_UNAVAILABLE = ("not_logged_in", "too_old", "rate_limited", "out_of_credit")
_PERMANENT = (*_UNAVAILABLE, "not_installed", "unknown_model")

Ts = TypeVarTuple("Ts")
R_co = TypeVar("R_co", bound=RunResult, covariant=True)


class PostponedError(Exception):
    """Cancels an attempt without failing it, since its prompt will be sent again."""


class PlannedCall(Model):
    """One call to an agent that a run would make, as a dry run shows it."""

    target: str
    role: Role
    invocation: Invocation | None
    prompt: str | None


class Run(ABC, Generic[R_co]):
    """One request being carried out. A subclass supplies `calls` and `work`.

    Constructing a run checks the request. Nothing is started or stored until `execute`.
    """

    def __init__(self, project: Project, request: Request, result: R_co) -> None:
        self.project = project
        self.request = request
        self.result = result
        result.cwd = str(project.folder)
        result.is_saved = project.settings.history
        self.folder = project.exposed(project.folder)
        self.revision: Tree | None = None  # what its agents read, if not the user's files
        self.launcher = AgentLauncher(project, self.note)
        self.timeout = project.settings.timeout if request.timeout is None else request.timeout
        self.keeps_late_replies = False
        self._deadlines: dict[int, Deadline] = {}  # by attempt
        self._listener: Listener | None = None
        self._parent: RunResult | None = None  # of the run that includes this one
        self._unsaved: list[Event] = []
        self._scope = anyio.CancelScope()
        self._stopped_as: Literal["cancelled", "interrupted"] = "cancelled"

    @abstractmethod
    def calls(self) -> list[PlannedCall]:
        """The calls to agents that this will make if none fails."""

    @abstractmethod
    async def work(self) -> RunStatus:
        """Ask the agents, filling in the result."""

    def count_panel_calls(self) -> int:
        """How many of `calls` go to panelists. The others may not be made."""
        return sum(call.role == "panelist" for call in self.calls())

    def conclude(self) -> None:
        """Complete the result from what has arrived. It is called last, however the run ends."""

    async def execute(self, listener: Listener | None = None) -> R_co:
        """Carry out the run with a pool of its own. Every agent has ended when this returns."""
        async with aclosing(Pool()) as pool:
            return await self.execute_in(pool, listener)

    async def execute_in(
        self, pool: Pool, listener: Listener | None, *, keep_late_replies: bool = False
    ) -> R_co:
        """Carry out the run with agents from `pool`.

        With `keep_late_replies`, the run ends as usual, but this returns only once the replies that
        are still on their way have been recorded.
        """
        self._pool = pool
        self._listener = listener
        self.keeps_late_replies = keep_late_replies
        self.result.started = time.time()
        began = time.monotonic()
        if self._parent:  # so that `last` names the parent, not this step
            self.result.started = self._parent.started - 0.001
        status: RunStatus | None = None
        try:
            self.project.history.begin(self.request, self.result)
            self.emit(StatusChanged(status="running"))
            with self._scope:
                async with (
                    self._in_revision(),
                    background() as saver,
                    background() as self._background,
                ):
                    saver.start_soon(self._keep_saved)
                    status = await self.work()
                    if keep_late_replies and self._is_awaiting_replies():
                        self._end(status, began)
                        while self._is_awaiting_replies():  # noqa: ASYNC110
                            await anyio.sleep(SAVE_INTERVAL_SECONDS)
        except Exception as error:
            status = "failed"
            self.note(str(unwrap_group(error)))
            raise
        finally:
            self._end(status or self._stopped_as, began)
            self.project.history.release(self.result.run)
        return self.result

    async def include(self, step: "Run[RunResult]", *, is_saved: bool = False) -> None:
        """Carry out another run as a step of this one, whose attempts and notes it adds to.

        One that `is_saved` is also in the history under its own id.
        """
        first = len(self.result.attempts)

        def forward(event: Event) -> None:
            self.result.attempts[first:] = step.result.attempts
            if isinstance(event, Noted):
                self.note(event.text)
            elif isinstance(event, AttemptEvent):
                self.emit(event.model_copy(update={"index": first + event.index}))
            elif not isinstance(event, StatusChanged):
                self.emit(event)

        step._parent = self.result
        if is_saved:
            await step.execute_in(self._pool, forward)
            return
        step.result.run = self.result.run
        step._pool = self._pool
        step._background = self._background
        step._listener = forward
        try:
            step.result.status = await step.work()
        finally:
            step.conclude()

    def start_in_background(
        self, work: Callable[[*Ts], Coroutine[None, None, None]], *arguments: *Ts
    ) -> None:
        """Start a task that `work` need not wait for."""
        self._background.start_soon(work, *arguments)

    def steer(self, text: str) -> None:
        """Pass the user's message to the agents. Only a dialogue accepts one."""
        raise UsageError(f"A {self.result.kind} cannot be steered.", "Follow it up once it ends.")

    def stragglers(self) -> list[str]:
        """The panelists that are still working, if the run could `finish` without them."""
        return []

    def finish(self) -> None:
        """Go on without the stragglers."""
        raise UsageError(f"A {self.result.kind} cannot be finished early.", "Cancel it instead.")

    def cancel(self) -> None:
        """End the agents. `execute` then returns what had arrived."""
        self._scope.cancel()

    def interrupt(self) -> None:
        """Cancel the run because its process is ending, not because the user asked."""
        if not self._scope.cancel_called:
            self._stopped_as = "interrupted"
        self.cancel()

    def emit(self, event: Event) -> None:
        """Pass an event to the listener, and queue it for saving."""
        self._unsaved.append(event)
        if self._listener:
            self._listener(event)

    def note(self, text: str) -> None:
        """Add a note for the user to the result, unless it has that note already."""
        if text not in self.result.notes:
            self.result.notes.append(text)
            self.emit(Noted(text=text))

    @contextmanager
    def storing(self) -> Iterator[None]:
        """Turn a storage error into a note, so that a full disk does not lose paid answers."""
        try:
            yield
        except StorageError as error:
            self.note(f"Saving this run failed. {error}")

    def failed_permanently(self, panelist: Panelist) -> bool:
        """Whether a panelist has failed in this run in a way that would recur."""
        return any(
            a.target == panelist.label and a.failure in _PERMANENT for a in self.result.failures
        )

    def substitute_for(self, panelist: Panelist) -> Panelist | None:
        """A replacement for a default panelist that has turned out to be unavailable, if any."""
        result = self.result
        roster = self.project.roster
        failures = [a for a in result.failures if a.failure in _UNAVAILABLE]
        if not (self._has_default_panel() and panelist.label in {a.target for a in failures}):
            return None
        refused = {a.agent for a in failures if a.failure in ("not_logged_in", "too_old")}
        taken = {*result.targets, *(target_of(a.target) for a in result.failures)}
        panel = roster.default_panel(size=1 if result.kind == "ask" else None, out=refused)
        author = self.request.author if isinstance(self.request, ReviewRequest) else None
        authors_vendor = author and roster.find(author).vendor
        free = (roster.panelist(each) for each in panel.targets if each not in taken)
        return next((other for other in free if other.agent.vendor != authors_vendor), None)

    def replace_panelist(self, panelist: Panelist, substitute: Panelist, attempts: int = 1) -> None:
        """Put a substitute on the panel, and expect that many more attempts."""
        self.result.panel[self.result.panel.index(panelist.label)] = substitute.label
        self.result.expected += attempts
        self.note(f"{panelist.label} is unavailable, so {substitute.label} replaces it.")

    def planned_call(
        self,
        panelist: Panelist,
        prompt: str | None,
        role: Role = "panelist",
        *,
        editing: bool = False,
    ) -> PlannedCall:
        """Describe a call for a dry run, with the prompt as the agent would get it."""
        invocation = self.launcher.invocation(panelist, self.folder, editing=editing)
        if prompt:
            prompt = self.project.restricted.for_agent(panelist.agent.name, prompt)
            prompt = panelist.agent.opening + masked_prompt(prompt)
        return PlannedCall(target=panelist.label, role=role, invocation=invocation, prompt=prompt)

    async def ask(
        self, panelist: Panelist, prompt: str, role: Role = "panelist", in_round: int = 1
    ) -> Attempt:
        """Start an agent, send it one prompt, and return the finished attempt."""
        with self.attempt(panelist.label, panelist.agent.name, role, in_round) as attempt:
            async with self.launch(panelist) as conversation:
                await self.stream_reply(attempt, conversation, prompt)
        return attempt

    def launch(
        self, panelist: Panelist, worktree: Path | None = None
    ) -> AbstractAsyncContextManager[Conversation]:
        """Start an agent. It may edit `worktree`, and can change nothing of the user's."""
        folder = worktree or self.folder
        return self.launcher.open(self._pool, panelist, folder, editing=worktree is not None)

    def add(self, attempt: Attempt) -> None:
        """Record an attempt for which no agent is asked."""
        self.result.attempts.append(attempt)
        self._announce(attempt)
        if attempt.text:
            self.emit(TextAdded(index=self._index(attempt), text=attempt.text))

    @contextmanager
    def attempt(
        self, target: str, agent: str, role: Role = "panelist", in_round: int = 1
    ) -> Iterator[Attempt]:
        """Record the block as an attempt with a deadline. Its failure ends only the block."""
        attempt = Attempt(target=target, agent=agent, role=role, round=in_round)
        self.add(attempt)
        began = time.monotonic()
        self._deadlines[self._index(attempt)] = deadline = Deadline(self.timeout)
        try:
            with deadline.enforced():
                yield attempt
        except PostponedError:
            attempt.status = "cancelled"
        except Exception as error:
            attempts.fail(attempt, error)
        else:
            attempt.status = "complete"
        finally:
            attempt.waiting = None
            if attempt.status == "running":
                attempt.status = self._stopped_as
            attempt.seconds = _seconds_since(began)
            self._announce(attempt)

    async def stream_reply(
        self,
        attempt: Attempt,
        conversation: Conversation,
        prompt: str,
        on_text: Callable[[str], None] | None = None,
        *,
        on_retract: Callable[[], None] | None = None,
        on_message: Callable[[], None] | None = None,
    ) -> str:
        """Send `prompt`, stream the reply into `attempt`, and return the reply's last message.

        A message is the text between two uses of a tool. `on_message` is called before the first
        text of each message but the first, and `on_retract` when the current one is taken back.
        """
        index = self._index(attempt)
        prompt = self.project.restricted.for_agent(attempt.agent, prompt)
        reply = Reply(
            attempt, self.project.roster.quotas, keep_thinking=self._keeps_thinking(prompt)
        )
        follows_message = False
        async with aclosing(reply.read(conversation, prompt)) as steps:
            async for step in steps:
                self._deadlines[index].note_progress()
                self._note_wait(attempt, step.reason if isinstance(step, Waiting) else None)
                match step:
                    case Text():
                        self.emit(TextAdded(index=index, text=step.text))
                        if on_message and follows_message:
                            on_message()
                        follows_message = False
                        if on_text:
                            on_text(step.text)
                    case Retracted():
                        self.emit(TextReplaced(index=index, text=attempt.text))
                        if on_retract:
                            on_retract()
                    case ToolUse():
                        follows_message = bool(reply.last_words)
                        summary = headline(well_formed(step.summary))
                        self.emit(ToolUsed(index=index, summary=summary))
        self._check_reply(reply)
        return reply.last_words

    def _check_reply(self, reply: Reply) -> None:
        agent = reply.attempt.agent
        remedy = "Run `parley doctor` to check it."
        if not reply.attempt.text.strip():
            raise AgentError("no_answer", f"{agent} gave no answer.", remedy)
        if reply.read_error:
            cause = f"Every read that {agent} tried failed: {reply.read_error.rstrip('.')}."
            if self.result.kind == "review":
                raise AgentError("could_not_read", cause, remedy)
            self.note(cause)

    def _note_wait(self, attempt: Attempt, reason: str | None) -> None:
        if attempt.waiting != reason:
            attempt.waiting = reason
            self.emit(WaitChanged(index=self._index(attempt), reason=reason))

    def _keeps_thinking(self, prompt: str) -> bool:
        """Whether to keep reasoning tags. In a review, a tag in the prompt is only code."""
        return self.result.kind != "review" and thinking.is_asked_for(prompt)

    def handle_remote_requests(self) -> None:
        """Cancel or steer this run, if another process has asked for that."""
        with self.storing():
            if self.project.history.cancel_requested(self.result.run):
                self.cancel()
            for text in self.project.history.take_steering(self.result.run):
                self.steer(text)

    @asynccontextmanager
    async def _in_revision(self) -> AsyncIterator[None]:
        """Have agents work in a copy of `revision`, if the run has one."""
        if self.revision is None:
            yield
            return
        from parley.engine.files import copies

        async with copies.revision_copy(self.project, self.revision) as copy:
            self.folder = copy or self.folder
            yield

    def _has_default_panel(self) -> bool:
        match self.request:
            case AskRequest(agent=None, model=None):
                return not self.project.settings.default_agent
            case FuseRequest(panel=panel) | ReviewRequest(panel=panel):
                return self.project.roster.named(panel) is None
        return False

    def _is_awaiting_replies(self) -> bool:
        return any(attempt.status == "running" for attempt in self.result.attempts)

    def _end(self, status: RunStatus, began: float) -> None:
        if self.result.status == "running":
            self.conclude()
            self.result.status = status
            self.result.seconds = _seconds_since(began)
        last = StatusChanged(status=self.result.status)
        self._unsaved.append(last)
        self.save()  # first, so that whoever is told of the end can read the run
        if self._listener:
            self._listener(last)

    def _announce(self, attempt: Attempt) -> None:
        """Emit an attempt's new state, without its text."""
        bare = attempt.model_copy(update={"text": ""})
        self.emit(AttemptChanged(index=self._index(attempt), attempt=bare))

    def _index(self, attempt: Attempt) -> int:
        return next(n for n, other in enumerate(self.result.attempts) if other is attempt)

    async def _keep_saved(self) -> None:
        while True:
            await anyio.sleep(SAVE_INTERVAL_SECONDS)
            self.save()
            self.handle_remote_requests()

    def save(self) -> None:
        """Store the events since the last save, and the result if it has changed."""
        # Streamed text is recovered from the log, so it alone is no reason to rewrite the result.
        changed = any(not isinstance(event, TextAdded | ToolUsed) for event in self._unsaved)
        if self._unsaved:
            with self.storing():
                result = self.result if changed else None
                self.project.history.save(self.result.run, self._unsaved, result)
                self._unsaved = []


def _seconds_since(began: float) -> float:
    return round(time.monotonic() - began, 3)
