"""What identities sign. The hub sees only cards; the rest travels encrypted."""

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
    model_config = ConfigDict(extra="ignore")  # a later release may add to one

    purpose: ClassVar[str]  # signed with it, so that one kind never passes for another


class Card(SignedDocument):
    purpose = "card"

    id: AgentId
    name: Name
    description: Description = ""
    tags: Labels = []
    skills: Labels = []
    public: bool = False


class KeyGrant(SignedDocument):
    """The owner's word that these are the room's keys, one for each epoch so far."""

    purpose = "grant"

    salt: Token
    kind: RoomKind
    keys: Annotated[
        list[Annotated[bytes, Field(min_length=32, max_length=32)]], Field(min_length=1)
    ]
    names: dict[AgentId, Name]


class SignedJoinRequest(SignedDocument):
    """A request to join. The hub never learns the key's secret, so it cannot make one."""

    purpose = "knock"

    name: Name
    secret: Token


class Bundle(Frame):
    blob: Token
    key: Annotated[bytes, Field(min_length=32, max_length=32)]
    parts: Annotated[int, Field(ge=1, le=4096)]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")]


class MessageBody(SignedDocument):
    purpose = "letter"

    kind: MessageKind
    text: str
    name: Name = "?"
    at: Number = 0
    to: AgentId | None = None  # whose turn it is
    bundle: Bundle | None = None
    answers: Token | None = None  # the id of a job
    failed: bool = False
