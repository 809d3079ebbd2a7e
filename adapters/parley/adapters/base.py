"""The interface through which the engine uses any agent or analyser."""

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

HOSTED_TURNS_AT_ONCE = 8  # for an agent whose model runs in a data centre


@dataclass(frozen=True)
class ProcessReport:
    """The state of an agent's process at the end of a turn.

    With no exit code and no signal, it was still running.
    """

    stderr: str  # the end of it, and of any stray standard output, masked
    exit_code: int | None = None
    signal: str | None = None  # such as "SIGKILL"


class AgentError(ParleyError):
    """The failure of one agent or analyser. The others in the run continue."""

    def __init__(
        self, kind: FailureKind, cause: str, remedy: str, *, resets_at: float | None = None
    ) -> None:
        super().__init__(cause, remedy)
        self.kind = kind
        self.resets_at = resets_at  # Unix time, when the agent says how long its quota is gone
        self.model: str | None = None  # the model or family that is limited, if not all are
        self.is_temporary = False  # a rate limit that is worth waiting out
        self.process: ProcessReport | None = None


@dataclass(frozen=True)
class ToolAction:
    """An action that needs the user's approval, as it is shown to them.

    Two equal actions do the same thing.
    """

    kind: Literal["command", "edit", "other"]
    summary: str  # one line, such as "Run make deploy"
    detail: str  # all of it: the whole command, or the file and the whole change


class PermissionDecision(NamedTuple):
    """Whether a tool call is allowed and, if it is not, why."""

    allowed: bool
    reason: str = ""  # for the agent, where it can be told


class FileEdit(NamedTuple):
    """What a tool is about to do to one file."""

    path: Path
    replaces: bool  # whether it overwrites the file, whatever that holds
    # Gives the new text from the old one, with LF line ends, or None where that cannot be told.
    new_text: Callable[[str], str | None] = lambda old: None
    deletes: bool = False


class PermissionRequest(NamedTuple):
    """A tool call for which an agent asks permission."""

    action: ToolAction
    reads: Sequence[Path] = ()  # given only if reading these is all that it does
    changes: Sequence[Path] = ()  # given only if changing these is all that it does
    edits: Sequence[FileEdit] = ()
    line: str = ""  # of a command
    directory: Path | None = None  # where that runs, if not in the agent's folder


class FileGuard(Protocol):
    """Checks a supervised agent's tool calls before and after they run, whatever its access."""

    async def decide(
        self,
        call: str,
        request: PermissionRequest,
        permit: Callable[[PermissionRequest], Awaitable[PermissionDecision]],
    ) -> PermissionDecision:
        """Decide on a call. `permit` gives the decision of the agent's access, or of its user."""

    async def ended(self, call: str, *, worked: bool) -> None:
        """Take note that a call is over."""


class ToolServer(NamedTuple):
    """An MCP server on streamable HTTP, whose tools the agent may use without asking."""

    name: str
    url: str
    token: str  # a bearer token


@dataclass(frozen=True)
class Supervision:
    """Gives an agent all its tools, and has it ask for approval before it exceeds its access."""

    server: ToolServer
    approve: Callable[[ToolAction], Awaitable[PermissionDecision]]
    guard: FileGuard | None = None


@dataclass(frozen=True)
class Spec:
    """The settings that an agent is started with. The prompt comes later."""

    folder: Path
    model: str | None = None
    effort: Effort | None = None
    access: Access = "read"
    tools: bool = True  # False when the prompt holds everything, so it needs no tools
    supervision: Supervision | None = None
    policy: ReadPolicy | None = None  # without one it reads `folder`, or with full access anything
    program: Path | None = None  # where the agent was found, which its adapter fills in


@dataclass(frozen=True)
class Route:
    """A request to start an agent's own CLI as its user would, with their config and terminal."""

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
    """The next piece of the reply. The reply is all the pieces that are not retracted, joined."""

    text: str


@dataclass(frozen=True)
class Retracted:
    """Withdraws the text since the last tool use, as when the model starts again."""


@dataclass(frozen=True)
class ToolUse:
    """The agent has used a tool."""

    summary: str  # one short line, such as "Read src/app.py"
    reads: tuple[str, ...] = ()  # files, where the agent says which
    changes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReadResult:
    """The result of one attempt by the agent to read or search the project."""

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
        """Return the sum of this usage and another."""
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
    """A started agent that takes prompts."""

    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        """Stream one turn. It ends when the agent is done, or raises `AgentError`.

        An agent that is not `multi_turn` refuses a second.
        """


class StandbyConversation(Conversation, Protocol):
    """A conversation that was started early and waits for its first prompt, using only memory."""

    async def wait_until_unusable(self) -> None:
        """Return once it could no longer take a prompt."""

    def is_running(self) -> bool: ...

    def memory(self) -> int:
        """Return the memory that its processes use, in bytes."""


class WarmStart(NamedTuple):
    """How to start an agent before it is needed, and how to tell that the started one is stale."""

    fingerprint: object  # of all that the agent reads at start-up: restart it if this changes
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
        """The variables in which `environment` differs from Parley's own. None unsets one."""
        wanted = dict.fromkeys(os.environ) | self.environment
        return {name: value for name, value in wanted.items() if value != os.environ.get(name)}

    @contextmanager
    def staged(self) -> Iterator[None]:
        """Write the files that the command names, and delete them when the block ends."""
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
    """Return a command as a user would type it. None if there is none for this system."""
    if isinstance(command, str):
        return None if sys.platform == "win32" else command
    return shlex.join(command) if command else None


class InstallInstructions(NamedTuple):
    """The vendor's commands to install and update an agent, if any, and its web page."""

    page: str
    install: InstallCommand | None = None
    update: InstallCommand | None = None
    package: str = ""  # on npm


class AgentStatus(Model):
    """Whether an agent is ready to use and, if it is not, what to do."""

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
    """A coding agent that the engine can start and prompt. Each adapter implements this."""

    name: str  # as written in a target: "claude"
    title: str  # as shown in a menu: "Claude"
    vendor: str
    aliases: tuple[str, ...] = ()
    setup: InstallInstructions | None = None  # built-in agents only, as is the shim
    shim: str | None = None  # the name of a script that starts it with bypass on
    shim_is_headless = False  # whether that script answers and exits
    opening = ""  # text that its conversation puts before the first prompt
    multi_turn = False  # whether a conversation takes further prompts
    toolless = False  # whether `Spec.tools` is proven to take every tool away
    turns_at_once = 2  # the most prompts of one run that it is given at a time
    takes_any_effort = False  # whether it can be given an effort, whatever its model
    can_edit = False  # whether it takes `edit` access
    supervisable = False  # whether it takes a `Supervision`, with any access
    reach: ReadReach = "nothing"
    max_hidden: int | None = None  # with more hidden paths than this, it works in a copy

    @abstractmethod
    def status(self) -> AgentStatus:
        """Return the status that files and variables show. It is quick, and starts no process."""

    async def diagnose(self) -> AgentStatus:
        """Return `status`, checked by running the program itself. It spends no tokens."""
        return self.status()

    async def models(self) -> list[str]:
        """List the models that it offers, without spending tokens. It never raises."""
        return self.status().models

    async def quota(self) -> list[QuotaShare]:
        """Return how much of its quota is used, without spending tokens. It never raises."""
        return []

    def provided(self, model: str, provider: str) -> str | None:
        """Return its name for that provider's model, or None if names carry no provider."""
        return None

    def read_rules(self, folders: Sequence[Path]) -> list[ReadRules]:
        """Return the rules that hide files from it, from its user's settings and `folders`."""
        return []

    def route(self, request: Route) -> Invocation:
        """Return the command for `request`. It starts nothing: check `status` before running it."""
        raise UsageError(
            f"{self.title} has no command line of its own to start.",
            f"Use `parley ask -h {self.name}`.",
        )

    def startup(self, spec: Spec) -> WarmStart | None:
        """Return how to start it early, or None unless that is known to be safe and faster."""
        return None

    @abstractmethod
    def invocation(self, spec: Spec) -> Invocation:
        """Return the command that `open` would run."""

    @abstractmethod
    def open(self, spec: Spec) -> AbstractAsyncContextManager[Conversation]:
        """Start the agent, or raise `AgentError`. Leaving the block ends all its processes."""


class Analyser(ABC):
    """A static analyser that can be a panelist in a review."""

    name: str

    @abstractmethod
    def status(self) -> AgentStatus:
        """Return whether it is installed."""

    @abstractmethod
    def reads(self, path: str) -> bool:
        """Whether this is a kind of file that it can check."""

    @abstractmethod
    async def check(self, folder: Path, files: Mapping[str, str], rules: Path | None = None) -> str:
        """Check these texts, by path within `folder`, whatever is on disk. Returns SARIF.

        `rules` is a folder whose settings files apply in place of those in `folder`.
        """
