"""An agent that is a program on this machine, described by a `Cli`."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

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
)
from parley.adapters.definitions import AgentDefinition
from parley.adapters.discovery import find_command, find_program
from parley.adapters.environment import Env, child_environment, user_environment
from parley.adapters.failures import TurnError, quote
from parley.core.process import Child, TooMuchOutputError, spawn

Transport = Callable[[Child, Spec], AbstractAsyncContextManager[Conversation]]


@dataclass(frozen=True)
class Launch:
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cli:
    """All that Parley knows about one program."""

    name: str
    title: str
    vendor: str
    program: str
    launch: Callable[[Spec, Env], Launch]
    connect: Transport
    install: str  # the remedy when it is missing
    login: str  # the remedy when it is not logged in
    aliases: tuple[str, ...] = ()
    instruction_files: tuple[str, ...] = ()


class ProgramAgent(Agent):
    def __init__(
        self, name: str, cli: Cli, definition: AgentDefinition, folders: Sequence[Path]
    ) -> None:
        self.name = name
        self.title = cli.title if name == cli.name else f"{cli.title} ({name})"
        self.vendor = cli.vendor
        self.aliases = cli.aliases if name == cli.name else ()
        self._cli = cli
        self._definition = definition
        self._folders = folders

    def status(self) -> AgentStatus:
        program = self._find()
        return AgentStatus(
            name=self.name,
            title=self.title,
            vendor=self.vendor,
            state="ready" if program else "not_installed",
            read_only=True,
            remedy=None if program else self._cli.install,
            path=str(program) if program else None,
        )

    def invocation(self, spec: Spec) -> Invocation:
        launch = self._cli.launch(spec, user_environment(self._definition))
        command = str(self._find() or self._cli.program)
        return Invocation(command=command, args=launch.args, env=launch.env)

    @asynccontextmanager
    async def open(self, spec: Spec) -> AsyncIterator[Conversation]:
        program = self._find()
        if not program:
            raise AgentError("not_installed", f"{self.title} is not installed.", self._cli.install)
        env = user_environment(self._definition)
        launch = self._cli.launch(spec, env)
        full = child_environment(env | launch.env, program, self._folders, spec.folder)
        async with AsyncExitStack() as stack:
            try:
                child = await stack.enter_async_context(
                    spawn([program, *launch.args], cwd=spec.folder, env=full)
                )
            except OSError as cause:
                raise self._explain(TurnError(str(cause), "crashed")) from cause
            raw = await stack.enter_async_context(self._cli.connect(child, spec))
            yield _Checked(raw, self._explain)

    def _find(self) -> Path | None:
        find = find_command if self._definition.command else find_program
        return find(self._cli.program, self._folders)

    def _explain(self, error: TurnError) -> AgentError:
        by_hand = f"Run `{self._cli.program}` in a terminal to see what is wrong."
        cause, remedy = {
            "not_logged_in": ("is not logged in", self._cli.login),
            "rate_limited": (
                "is rate limited",
                "Wait for the limit to reset, or use another agent.",
            ),
            "unknown_model": ("does not know that model", "Check the model's name."),
            "prompt_too_large": ("cannot take a prompt this large", "Select less, or fewer files."),
            "no_answer": ("gave no answer", by_hand),
            "flooded": ("printed too much", by_hand),
        }.get(error.kind, ("failed", by_hand))
        words = quote(error.words, user_environment(self._definition)).rstrip(".")
        cause = f"{self.title} {cause}: {words}." if words else f"{self.title} {cause}."
        return AgentError(error.kind, cause, remedy, resets_at=error.resets_at)


@dataclass(frozen=True)
class _Checked:
    """What holds for a turn whatever the transport."""

    raw: Conversation
    explain: Callable[[TurnError], AgentError]

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        answered, gap = False, ""
        # An editor can hand over half a surrogate pair, which UTF-8 cannot carry.
        prompt = re.sub("[\ud800-\udfff]", "\ufffd", prompt)
        try:
            async with aclosing(self.raw.send(prompt)) as events:
                async for event in events:
                    if not isinstance(event, Text):
                        gap = "\n\n" if answered and isinstance(event, ToolUse) else gap
                        yield event
                    elif event.text:
                        yield Text(gap + event.text)
                        answered, gap = answered or not event.text.isspace(), ""
        except TooMuchOutputError as error:
            raise self.explain(TurnError(error.cause, "flooded")) from None
        except TurnError as error:
            raise self.explain(error) from None  # the original may hold a secret
        if not answered:
            raise self.explain(TurnError("", "no_answer"))
