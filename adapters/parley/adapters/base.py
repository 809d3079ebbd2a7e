"""The seam between the engine and any agent or analyser."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from parley.core.errors import ParleyError
from parley.core.model import Model

Access = Literal["read", "edit", "full"]
Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
Failure = Literal[
    "not_installed",
    "not_logged_in",
    "rate_limited",
    "unknown_model",
    "prompt_too_large",
    "timed_out",
    "crashed",
    "no_answer",
    "flooded",
    "unreadable",
    "refused",  # Parley would not start it as asked
]


class AgentError(ParleyError):
    """One agent or analyser failed. The others carry on."""

    def __init__(
        self, kind: Failure, cause: str, remedy: str, *, resets_at: float | None = None
    ) -> None:
        super().__init__(cause, remedy)
        self.kind = kind
        self.resets_at = resets_at  # Unix time, when the agent says how long its quota is gone


@dataclass(frozen=True)
class Spec:
    """All that an agent needs in order to start. The prompt comes later."""

    folder: Path
    model: str | None = None
    effort: Effort | None = None
    access: Access = "read"


@dataclass(frozen=True)
class Text:
    """The next piece of the reply. The pieces, joined, are the whole reply."""

    text: str


@dataclass(frozen=True)
class ToolUse:
    summary: str  # one short line, such as "Read src/app.py"


class Usage(Model):
    """What one turn cost. Input tokens include cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None


AgentEvent = Text | ToolUse | Usage


class Conversation(Protocol):
    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        """Stream one turn. It ends when the agent is done, or raises `AgentError`.

        Some agents take only one turn, and refuse a second.
        """


class Invocation(Model):
    """How an agent would be started. `env` holds only what Parley sets, and never a secret."""

    command: str
    args: list[str]
    env: dict[str, str] = {}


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
    path: str | None = None
    version: str | None = None
    models: list[str] = []


class Agent(ABC):
    name: str  # as written in a target: "claude"
    title: str  # as shown in a menu: "Claude"
    vendor: str
    aliases: tuple[str, ...] = ()

    @abstractmethod
    def status(self) -> AgentStatus:
        """What files and variables tell. Quick, and starts no process."""

    async def diagnose(self) -> AgentStatus:
        """`status`, checked by asking the program itself. Spends no tokens."""
        return self.status()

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
