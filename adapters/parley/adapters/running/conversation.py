"""The checks and clean-up that apply to every turn, whatever the agent and its transport."""

import signal
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, nullcontext, suppress
from dataclasses import dataclass
from typing import NamedTuple

import anyio

from parley.adapters.base import (
    AgentError,
    AgentEvent,
    ProcessReport,
    ReadResult,
    Retracted,
    Text,
    ToolUse,
    Usage,
    Waiting,
    Working,
)
from parley.adapters.environment import Env
from parley.adapters.failures import (
    RATE_LIMIT_WAIT_SECONDS,
    TurnError,
    masked,
    output_tail,
    safe_line,
    unstyled,
)
from parley.adapters.read_access.failed_reads import ReadCheck
from parley.adapters.running.refused_logins import Login
from parley.adapters.running.sign_in import SignInWatch
from parley.adapters.running.truncation import TruncatedPromptError, check_not_truncated
from parley.adapters.transports.session import NewPart, Retrying, TransportSession, log_output
from parley.core.process import ChildProcess, TooMuchOutputError
from parley.core.text import printable, well_formed

SUMMARY_CHARACTERS = 120
STDERR_CHARACTERS = 4000
EXIT_SECONDS = 3  # for a program that has had its one turn
CRASH_SECONDS = 0.1  # for one that would otherwise wait for the next


class ErrorAdvice(NamedTuple):
    """An agent's title and remedies, from which its error messages are built."""

    title: str
    login: str
    otherwise: str
    models: Sequence[str] = ()

    def explain(self, error: TurnError, env: Env) -> AgentError:
        """Turn a `TurnError` into an `AgentError` with a remedy, and with secrets masked."""
        examples = f", such as {' or '.join(self.models[:2])}" if self.models else ""
        other = "another model" if error.model else "another agent"
        smaller = "Select less, or fewer files."
        if isinstance(error, TruncatedPromptError):
            smaller = "Raise the server's context size (OLLAMA_CONTEXT_LENGTH), or select less."
        cause, remedy = {
            "not_logged_in": ("is not logged in", self.login),
            "rate_limited": ("is rate limited", f"Wait for the limit to reset, or use {other}."),
            "out_of_credit": (
                "is out of credit",
                "Add credit, or use another agent.",
            ),
            "unknown_model": (
                "cannot use that model",
                f"Name one that your account has{examples}.",
            ),
            "prompt_too_large": ("cannot take a prompt this large", smaller),
            "no_answer": ("ended without an answer", self.otherwise),
            "flooded": ("printed too much", self.otherwise),
            "refused": ("cannot go on", "Start a new conversation."),
        }.get(error.kind, ("failed", self.otherwise))
        words = safe_line(error.words, env).rstrip(".")
        cause = f"{self.title} {cause}: {words}." if words else f"{self.title} {cause}."
        explained = AgentError(error.kind, cause, remedy, resets_at=error.resets_at)
        explained.model = error.model
        explained.is_temporary = error.is_temporary
        return explained


class _RetryLimit:
    """Lets an agent retry until its fault is known to last, or a rate limit has held for long."""

    def __init__(self) -> None:
        self._limited_since: float | None = None

    def note(self, event: AgentEvent) -> None:
        if not isinstance(event, Retrying):
            if isinstance(event, Text | ToolUse | Working):
                self._limited_since = None
        elif event.error.is_lasting:
            raise event.error
        elif event.error.kind == "rate_limited":
            self._limited_since = self._limited_since or time.monotonic()
            if time.monotonic() - self._limited_since >= RATE_LIMIT_WAIT_SECONDS:
                raise event.error


class _ParagraphBreaks:
    """Puts a blank line between the parts of a reply."""

    def __init__(self) -> None:
        self.answered = False
        self._answered_before_tool = False
        self._gap = ""

    def note(self, event: AgentEvent) -> None:
        if isinstance(event, ToolUse):
            self._answered_before_tool = self.answered
        elif isinstance(event, Retracted):
            self.answered = self._answered_before_tool
        if isinstance(event, ToolUse | NewPart | Retracted):
            self._gap = "\n\n" if self.answered else ""

    def spaced(self, piece: Text) -> Text:
        text = self._gap + well_formed(piece.text)
        self._gap = ""
        self.answered |= not text.isspace()
        return Text(text)


@dataclass
class CheckedConversation:
    """Wraps a transport's session: checks each prompt, cleans up events and explains failures."""

    session: TransportSession
    advice: ErrorAdvice
    env: Env  # its secrets are kept out of what is reported
    multi_turn: bool = True  # whether the program keeps running after a turn
    preface: str = ""
    max_prompt: int | None = None
    child: ChildProcess | None = None
    may_be_silent: bool = False  # it may answer only through its tools
    login: Login | None = None
    reads: ReadCheck | None = None
    sign_in: SignInWatch | None = None
    used: bool = False

    async def ready(self) -> None:
        """Wait until the agent could take a prompt."""
        try:
            await self.session.ready()
        except (TurnError, TooMuchOutputError) as error:
            raise await self._explain(error) from None

    async def wait_until_unusable(self) -> None:
        assert self.child
        with suppress(TurnError, TooMuchOutputError):
            await self.session.ready()
            await self.child.wait()

    def is_running(self) -> bool:
        return self.child is not None and self.child.is_running()

    def memory(self) -> int:
        return self.child.memory() if self.child else 0

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        spacing = _ParagraphBreaks()
        retry_limit = _RetryLimit()
        usage = None
        try:
            async with aclosing(self._events(self._checked_prompt(prompt))) as events:
                async for event in events:
                    retry_limit.note(event)
                    spacing.note(event)
                    usage = event if isinstance(event, Usage) else usage
                    if not isinstance(event, Text):
                        yield self._safe_to_show(event)
                    elif event.text:
                        yield spacing.spaced(event)
            check_not_truncated(prompt, usage, is_exact=self.child is None)
            if not (spacing.answered or self.may_be_silent):
                raise TurnError("", "no_answer")
        except (TurnError, TooMuchOutputError) as error:
            raise await self._explain(error) from None  # its own words may hold a secret
        except anyio.get_cancelled_exc_class():
            yield self.report()  # what it logged may be all that tells why it took so long
            raise
        if self.login:
            self.login.worked()
        if self.child:
            yield await self._report(self.child, 0 if self.multi_turn else EXIT_SECONDS)

    async def _events(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        """Yield the session's events, without the failed reads that were the model's mistake."""
        watch = self.sign_in
        reads_worked = set[bool]()
        with watch.turn(prompt) if watch else nullcontext():
            async with aclosing(self.session.send(prompt)) as events:
                async for event in events:
                    if watch:
                        watch.note(event)
                    if isinstance(event, ReadResult):
                        if self.reads and self.reads.is_bad_request(event):
                            continue
                        reads_worked.add(not event.error)
                    yield event
        if reads_worked == {False} and self.reads and await self.reads.can_read():
            yield ReadResult()

    def report(self, status: int | None = None) -> ProcessReport:
        """Return the process's exit status and the end of its log, with secrets masked."""
        log = log_output(self.child) if self.child else ""
        stderr = printable(masked(unstyled(log), self.env)[-STDERR_CHARACTERS:])
        if status is None or status >= 0:
            return ProcessReport(stderr, exit_code=status)
        names = {member.value: member.name for member in signal.Signals}
        return ProcessReport(stderr, signal=names.get(-status, str(-status)))

    def _safe_to_show(self, event: AgentEvent) -> AgentEvent:
        match event:
            case ToolUse():
                files = (tuple(map(well_formed, f)) for f in (event.reads, event.changes))
                return ToolUse(safe_line(event.summary, self.env, keep=SUMMARY_CHARACTERS), *files)
            case Waiting():
                return Waiting(safe_line(event.reason, self.env, keep=SUMMARY_CHARACTERS))
            case ReadResult():
                return ReadResult(safe_line(event.error, self.env))
        return event

    def _checked_prompt(self, prompt: str) -> str:
        """Return the prompt with its preface, or raise if the agent cannot take it."""
        if self.used and not self.multi_turn:
            raise second_turn_error()
        prompt = well_formed(self.preface + prompt)
        if self.max_prompt and len(prompt) > self.max_prompt:
            sizes = f"{len(prompt):,} characters, and its limit is {self.max_prompt:,}"
            raise TurnError(sizes, "prompt_too_large", abandoned=True)
        self.used = True
        return prompt

    async def _explain(self, error: TurnError | TooMuchOutputError) -> AgentError:
        if isinstance(error, TooMuchOutputError):
            error = TurnError(error.cause, "flooded", abandoned=True)
        if self.sign_in and self.sign_in.error:
            error = self.sign_in.error
        report = None
        if self.child:
            seconds = CRASH_SECONDS if self.multi_turn else EXIT_SECONDS
            report = await self._report(self.child, 0 if error.abandoned else seconds)
            error.words = error.words or output_tail(report.stderr)
        explained = self.advice.explain(error, self.env)
        if self.login:
            explained = self.login.failed(explained)
        explained.process = report
        return explained

    async def _report(self, child: ChildProcess, seconds: float) -> ProcessReport:
        status = None
        if seconds:
            with anyio.move_on_after(seconds):
                status = await child.wait()
        return self.report(status)


def second_turn_error() -> TurnError:
    """Return the error for a second prompt to an agent that takes only one."""
    return TurnError("it takes one prompt each time it is started", "refused", abandoned=True)
