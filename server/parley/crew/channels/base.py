"""What a kind of channel provides. It carries text; who is heard, and where, is not its concern."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol, TypeVar

from parley.core.errors import ParleyError
from parley.core.model import Model
from parley.engine.settings.config import validated

GROUP = "parley.channels"

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Incoming:
    id: str  # unique in its conversation, and the same if it is delivered again
    conversation: str  # a private one has its sender's id
    sender: str  # an id that the platform vouches for, never a name
    text: str  # empty for a picture or the like
    reply_to: str | None = None  # what `send` returned for the message that it answers


Hear = Callable[[Incoming], Awaitable[bool]]


class Channel(Protocol):
    limit: int  # of one message, in UTF-16 code units

    async def listen(self, hear: Hear) -> NoReturn:
        """Acknowledge a message only after `hear` returns. If that is false, show no reaction."""

    async def send(self, conversation: str, text: str, buttons: Mapping[str, str]) -> str:
        """Send plain text, and return its id. `buttons` maps a label to what pressing it says."""


class SlowDownError(ParleyError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"It was told to wait for {seconds:g} s.")
        self.seconds = seconds


@dataclass(frozen=True)
class Setup:
    name: str
    token: str = field(repr=False)  # empty if there is none
    keys: Mapping[str, Any]  # those of its config that only its kind knows

    def options(self, model: type[M]) -> M:
        return validated(model, self.keys, f"[crew.channels.{self.name}]")


# What an entry point names. After a failure it is called again.
Connect = Callable[[Setup], AbstractAsyncContextManager[Channel]]
