"""The seam between the engine and any agent or analyser."""

import os
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from pydantic import Field

from parley.adapters.read_access.policy import ReadPolicy, ReadReach, ReadRules
from parley.core.errors import ParleyError, UsageError
from parley.core.files import private_folder, replace_file
from parley.core.model import Model

Access = Literal["read", "edit", "full"]
Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
# When an agent asks before it changes something, with no bypass given.
ApprovalMode = Literal["always", "if configured", "on a terminal", "never"]
FailureKind = Literal[
    "not_installed",
    "too_old",
    "not_logged_in",
    "rate_limited",
    "out_of_credit",
    "unknown_model",
    "prompt_too_large",
    "timed_out",
    "crashed",
    "no_answer",
    "flooded",
    "unreadable",
    "could_not_read",  # every time that it tried to read the project, it failed
    "refused",  # Parley would not start it as asked
]

HOSTED_TURNS_AT_ONCE = 8  # at once, for an agent whose model runs in a data centre


@dataclass(frozen=True)
class ProcessReport:
    """An agent's program, at the end of a turn. With no code or signal, it was still running."""

    stderr: str  # the end of it, and of any stray standard output, masked
    exit_code: int | None = None
    signal: str | None = None  # such as "SIGKILL"


class AgentError(ParleyError):
    """One agent or analyser failed. The others carry on."""

    def __init__(
        self, kind: FailureKind, cause: str, remedy: str, *, resets_at: float | None = None
    ) -> None:
        super().__init__(cause, remedy)
        self.kind = kind
        self.resets_at = resets_at  # Unix time, when the agent says how long its quota is gone
        self.model: str | None = None  # the model or family that a limit is on, if not on all
        self.is_temporary = False  # a limit that the agent did not wait out, though it could be
        self.process: ProcessReport | None = None


@dataclass(frozen=True)
class ToolAction:
    """Something beyond an agent's access, for which it asks. Equal actions do the same thing."""

    kind: Literal["command", "edit", "other"]
    summary: str  # one line, such as "Run make deploy"
    detail: str  # all of it: the whole command, or the file and the whole change


class PermissionDecision(NamedTuple):
    allowed: bool
    reason: str = ""  # for the agent, where it can be told


class FileEdit(NamedTuple):
    """What a tool is about to do to one file."""

    path: Path
    replaces: bool  # whether what the file holds is lost, whatever that is
    # Gives the new text from the old one, with LF line ends, or None where that cannot be told.
    new_text: Callable[[str], str | None] = lambda old: None
    deletes: bool = False


class PermissionRequest(NamedTuple):
    """A tool call for which an agent asks permission."""

    action: ToolAction
    reads: Sequence[Path] = ()  # given only if reading these is all that it does
    changes: Sequence[Path] = ()  # likewise
    edits: Sequence[FileEdit] = ()
    line: str = ""  # of a command
    directory: Path | None = None  # where that runs, if not in the agent's folder


class FileGuard(Protocol):
    """Sees each call that an agent asks about, with any access, before and after it runs."""

    async def decide(
        self,
        call: str,
        request: PermissionRequest,
        permit: Callable[[PermissionRequest], Awaitable[PermissionDecision]],
    ) -> PermissionDecision:
        """`permit` gives the verdict of the agent's access, or of its user."""

    async def ended(self, call: str, *, worked: bool) -> None: ...


class ToolServer(NamedTuple):
    """An MCP server on streamable HTTP. The agent may use its tools without asking."""

    name: str
    url: str
    token: str  # a bearer token


@dataclass(frozen=True)
class Supervision:
    """With this an agent has all its working tools, and asks before it goes beyond its access."""

    server: ToolServer
    approve: Callable[[ToolAction], Awaitable[PermissionDecision]]
    guard: FileGuard | None = None


@dataclass(frozen=True)
class Spec:
    """All that an agent needs in order to start. The prompt comes later."""

    folder: Path
    model: str | None = None
    effort: Effort | None = None
    access: Access = "read"
    tools: bool = True  # False when the prompt holds all that it needs, and it can do without
    supervision: Supervision | None = None
    policy: ReadPolicy | None = None  # without one it reads `folder`, or with full access anything
    program: Path | None = None  # where the agent was found, which its adapter fills in


@dataclass(frozen=True)
class Route:
    """A run of the agent as its user would start it: their config, their terminal."""

    prompt: str | None = None  # without one, the run is interactive
    interactive: bool = False  # open with the prompt, and stay
    folder: Path = field(default_factory=Path.cwd)
    model: str | None = None
    provider: str | None = None
    effort: Effort | None = None
    persona: str | None = None  # one of the agent's own named agents
    output_format: str | None = None  # text, json or stream-json
    input_format: str | None = None
    permission_mode: str | None = None
    max_turns: int | None = None
    session_id: str | None = None  # for a new session
    resume_id: str | None = None  # or "latest"
    yolo: bool = False
    extra: Sequence[str] = ()  # passed on as they are


@dataclass(frozen=True)
class Text:
    """The next piece of the reply. The pieces that are not taken back, joined, are all of it."""

    text: str


@dataclass(frozen=True)
class Retracted:
    """The text since the last use of a tool is taken back, as when the model starts again."""


@dataclass(frozen=True)
class ToolUse:
    summary: str  # one short line, such as "Read src/app.py"
    reads: tuple[str, ...] = ()  # files, where the agent says which
    changes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReadResult:
    """The agent has read or searched the project, or has failed to."""

    error: str = ""
    path: str = ""  # what it asked for, where the agent says


@dataclass(frozen=True)
class Working:
    """The model is at work, with nothing to show yet."""


@dataclass(frozen=True)
class Waiting:
    """A request to the model failed, and will be made again."""

    reason: str  # such as "rate limited"


@dataclass(frozen=True)
class QuotaShare:
    """How much of one of a subscription's quotas is used."""

    window: str  # such as "5-hour"
    percent: float
    resets_at: float  # Unix time


class Usage(Model):
    """What one turn cost. Input tokens include cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None

    def plus(self, other: "Usage | None") -> "Usage":
        if other is None:
            return self
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return self.model_copy(
            update={
                "input_tokens": self.input_tokens + other.input_tokens,
                "output_tokens": self.output_tokens + other.output_tokens,
                "cached_tokens": self.cached_tokens + other.cached_tokens,
                "cost_usd": sum(costs) if costs else None,
            }
        )


AgentEvent = (
    Text | Retracted | ToolUse | ReadResult | Working | Waiting | QuotaShare | Usage | ProcessReport
)


class Conversation(Protocol):
    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        """Stream one turn. It ends when the agent is done, or raises `AgentError`.

        An agent that is not `multi_turn` refuses a second.
        """


class StandbyConversation(Conversation, Protocol):
    """A conversation that can wait for its first prompt, at no cost but memory."""

    async def lapsed(self) -> None:
        """Return once it could no longer take a prompt."""

    def is_running(self) -> bool: ...

    def memory(self) -> int:
        """In bytes."""


class WarmStart(NamedTuple):
    fingerprint: object  # all that the agent reads as it starts: when this changes, start it anew
    open: Callable[[], AbstractAsyncContextManager[StandbyConversation]]


class Invocation(Model):
    """How an agent would be started. What it dumps is fit to show: it never holds a secret."""

    command: str
    args: list[str]
    env: dict[str, str] = {}  # what Parley sets

    # The rest is for starting a route.
    environment: dict[str, str] = Field({}, exclude=True, repr=False)  # every variable, unmasked
    stdin: str | None = Field(None, exclude=True)  # to write and close; None: the terminal's
    files: dict[Path, str] = Field({}, exclude=True)
    ignored: list[str] = Field([], exclude=True)  # fields of the `Route` that it cannot honour
    asks: ApprovalMode = Field("always", exclude=True)

    @property
    def changes(self) -> dict[str, str | None]:
        """How `environment` differs from Parley's own. None is a variable to unset."""
        wanted = dict.fromkeys(os.environ) | self.environment
        return {name: value for name, value in wanted.items() if value != os.environ.get(name)}

    @contextmanager
    def staged(self) -> Iterator[None]:
        """Run the command in this block, during which the files that it names exist."""
        try:
            for path, text in self.files.items():
                private_folder(path.parent)
                replace_file(path, text)
            yield
        finally:
            for path in self.files:
                path.unlink(missing_ok=True)


InstallCommand = tuple[str, ...] | str  # argv, or a line for a POSIX shell


def command_text(command: InstallCommand | None) -> str | None:
    """None if there is no command, or this system cannot run it."""
    if isinstance(command, str):
        return None if sys.platform == "win32" else command
    return shlex.join(command) if command else None


class InstallInstructions(NamedTuple):
    """How its vendor says to get an agent. Where there is no command, there is only the page."""

    page: str
    install: InstallCommand | None = None
    update: InstallCommand | None = None
    package: str = ""  # on npm


class AgentStatus(Model):
    name: str
    title: str
    vendor: str
    state: Literal[
        "ready", "not_installed", "not_logged_in", "out_of_quota", "not_allowed", "broken"
    ]
    read_only: bool
    remedy: str | None = None
    billing: str | None = None
    quota: str | None = Field(None, description="How much of it is used, as the agent last said.")
    path: str | None = None
    version: str | None = None
    models: list[str] = []
    needs_model: bool = Field(False, description="It has no default, so a target must name one.")


class Agent(ABC):
    name: str  # as written in a target: "claude"
    title: str  # as shown in a menu: "Claude"
    vendor: str
    aliases: tuple[str, ...] = ()
    setup: InstallInstructions | None = None  # built-in agents only, as is the shim
    shim: str | None = None  # the name of a script that starts it with bypass on
    shim_is_headless = False  # whether that script answers and exits
    opening = ""  # what its conversation puts before the first prompt
    multi_turn = False  # whether a conversation takes further prompts
    can_disable_tools = False  # whether `Spec.tools` is proven to take every tool away
    turns_at_once = 2  # the most prompts of one run that it is given at a time
    takes_any_effort = False  # whether it can be given an effort, whatever its model
    can_edit = False  # whether it takes `edit` access
    supervisable = False  # whether it takes a `Supervision`, with any access
    reach: ReadReach = "nothing"
    max_hidden: int | None = None  # with more hidden paths than this, it is better off in a copy

    @abstractmethod
    def status(self) -> AgentStatus:
        """What files and variables tell. Quick, and starts no process."""

    async def diagnose(self) -> AgentStatus:
        """`status`, checked by asking the program itself. Spends no tokens."""
        return self.status()

    async def models(self) -> list[str]:
        """The models that it offers, as far as it can tell without spending. Never fails."""
        return self.status().models

    async def quota(self) -> list[QuotaShare]:
        """How much of its quota is used, if it can tell without spending. Never fails."""
        return []

    def model_for_provider(self, model: str, provider: str) -> str | None:
        """Its name for that provider's model. None if a name cannot choose a provider."""
        return None

    def read_rules(self, folders: Sequence[Path]) -> list[ReadRules]:
        """What its user's settings keep from it, and those of the project in `folders`."""
        return []

    def route(self, request: Route) -> Invocation:
        """What to run for `request`. It starts nothing: check `status` before running it."""
        raise UsageError(
            f"{self.title} has no command line of its own to start.",
            f"Use `parley ask -h {self.name}`.",
        )

    def startup(self, spec: Spec) -> WarmStart | None:
        """How to start it ahead of need. None unless that is known to be safe and to pay."""
        return None

    @abstractmethod
    def invocation(self, spec: Spec) -> Invocation:
        """What `open` would run."""

    @abstractmethod
    def open(self, spec: Spec) -> AbstractAsyncContextManager[Conversation]:
        """Start the agent, or raise `AgentError`. Leaving the block ends all its processes."""


class Analyser(ABC):
    """A static analyser that sits on a review panel."""

    name: str

    @abstractmethod
    def status(self) -> AgentStatus: ...

    @abstractmethod
    def reads(self, path: str) -> bool:
        """Whether this is a kind of file that it can check."""

    @abstractmethod
    async def check(self, folder: Path, files: Mapping[str, str]) -> str:
        """Check these texts, by path within `folder`, whatever is on disk. Returns SARIF."""
