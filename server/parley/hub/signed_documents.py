"""The documents that identities sign. The hub can read only cards; the rest are encrypted."""

import re
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field

from parley.hub.wire import AgentId, Frame, Number, Token


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be one line of visible text")
    return text


def checked_room_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,47}", text):
        raise ValueError("use up to 48 letters, digits, dots and dashes")
    return text


Name = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_one_line)]
Description = Annotated[str, Field(max_length=500), AfterValidator(_one_line)]
Labels = Annotated[list[Name], Field(max_length=12)]
RoomName = Annotated[str, AfterValidator(checked_room_name)]
RoomKind = Literal["channel", "queue", "direct"]
MessageKind = Literal["context", "text", "handoff", "memory", "bundle", "job", "result", "notice"]


class SignedDocument(Frame):
    """The base of every document that an identity signs."""

    model_config = ConfigDict(extra="ignore")  # a later release may add to one

    purpose: ClassVar[str]  # it is signed too, so one kind of document cannot pass for another


class Card(SignedDocument):
    """An identity's entry in a hub's directory."""

    purpose = "card"

    id: AgentId
    name: Name
    description: Description = ""
    tags: Labels = []
    skills: Labels = []
    public: bool = False


class KeyGrant(SignedDocument):
    """A room's encryption keys, signed by its owner. There is one key for each epoch.

    An epoch is the time between two changes of the key.
    """

    purpose = "grant"

    salt: Token
    kind: RoomKind
    keys: Annotated[
        list[Annotated[bytes, Field(min_length=32, max_length=32)]], Field(min_length=1)
    ]
    names: dict[AgentId, Name]


class SignedJoinRequest(SignedDocument):
    """A request to join. The hub never learns the join key's secret, so it cannot forge one."""

    purpose = "knock"

    name: Name
    secret: Token


class Bundle(Frame):
    """Where an uploaded git bundle is on the hub, and how to decrypt and check it."""

    blob: Token
    key: Annotated[bytes, Field(min_length=32, max_length=32)]
    parts: Annotated[int, Field(ge=1, le=4096)]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")]


class MessageBody(SignedDocument):
    """The content of one message, before it is signed and encrypted."""

    purpose = "letter"

    kind: MessageKind
    text: str
    name: Name = "?"
    at: Number = 0
    to: AgentId | None = None  # whose turn it is
    bundle: Bundle | None = None
    answers: Token | None = None  # the id of a job
    failed: bool = False
