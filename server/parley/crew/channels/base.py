"""The interface of a channel plugin. A plugin carries text; Parley decides who is allowed."""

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
    """A message that a channel has received."""

    id: str  # unique in its conversation, and the same if it is delivered again
    conversation: str  # a private one has its sender's id
    sender: str  # an id that the platform has verified, never a display name
    text: str  # empty for a picture or the like
    reply_to: str | None = None  # what `send` returned for the message that it answers


Hear = Callable[[Incoming], Awaitable[bool]]


class Channel(Protocol):
    """A live connection to one chat platform."""

    limit: int  # of one message, in UTF-16 code units

    async def listen(self, hear: Hear) -> NoReturn:
        """Call `hear` for each message, and acknowledge the message only after that.

        If `hear` returns False, the sender is not allowed, and must see no reaction.
        """

    async def send(self, conversation: str, text: str, buttons: Mapping[str, str]) -> str:
        """Send plain text, and return its id. `buttons` maps a label to the text that it sends."""


class SlowDownError(ParleyError):
    """Raised by a channel whose platform has told it to wait for `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"It was told to wait for {seconds:g} s.")
        self.seconds = seconds


@dataclass(frozen=True)
class Setup:
    """The name, token and options that a channel is started with."""

    name: str
    token: str = field(repr=False)  # empty if there is none
    keys: Mapping[str, Any]  # the config keys that are particular to this kind of channel

    def options(self, model: type[M]) -> M:
        """Validate the channel's own config keys against `model`."""
        return validated(model, self.keys, f"[crew.channels.{self.name}]")


# The function that a plugin's entry point names. It is called again after a failure.
Connect = Callable[[Setup], AbstractAsyncContextManager[Channel]]
