"""The events that a run emits. `index` is a position in the result's `attempts`."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from parley.core.model import Model
from parley.engine.results import Attempt, Patch, RunStatus, Turn


class StatusChanged(Model):
    """The first and the last event of every run. A late reply brings the last once more."""

    type: Literal["status"] = "status"
    status: RunStatus


class AttemptChanged(Model):
    """An attempt began or ended. Its text is left out: that comes in `text` events."""

    type: Literal["attempt"] = "attempt"
    index: int
    attempt: Attempt


class TextAdded(Model):
    """An agent wrote more of its reply."""

    type: Literal["text"] = "text"
    index: int
    text: str


class TextReplaced(Model):
    """The agent took back some of its text. This is all that remains."""

    type: Literal["text_replaced"] = "text_replaced"
    index: int
    text: str


class ToolUsed(Model):
    """An agent used a tool."""

    type: Literal["tool"] = "tool"
    index: int
    summary: str


class WaitChanged(Model):
    """An agent began or stopped waiting for a temporary fault, such as a rate limit, to end."""

    type: Literal["wait"] = "wait"
    index: int
    reason: str | None


class FindingsChanged(Model):
    """A review's findings changed."""

    type: Literal["findings"] = "findings"
    total: int


class PatchChanged(Model):
    """A target's patch was taken, or its check has ended."""

    type: Literal["patch"] = "patch"
    patch: Patch


class TurnAdded(Model):
    """A turn was added to the transcript of a debate or a conversation."""

    type: Literal["turn"] = "turn"
    turn: Turn


class Noted(Model):
    """A note was added to the result."""

    type: Literal["note"] = "note"
    text: str


AttemptEvent = AttemptChanged | TextAdded | TextReplaced | ToolUsed | WaitChanged
Event = Annotated[
    StatusChanged
    | AttemptChanged
    | TextAdded
    | TextReplaced
    | ToolUsed
    | WaitChanged
    | FindingsChanged
    | PatchChanged
    | TurnAdded
    | Noted,
    Field(discriminator="type"),
]
Listener = Callable[[Event], None]
