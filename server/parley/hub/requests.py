"""What each operation takes. `operations.perform` carries one out."""

from typing import Annotated, Generic, Self, TypeVar

from pydantic import (
    AfterValidator,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from parley.core.errors import UsageError
from parley.core.model import Model, explain
from parley.core.text import well_formed
from parley.core.times import DAY
from parley.engine.settings.config import Duration
from parley.hub import results
from parley.hub.signed_documents import Description, Labels, Name, RoomName
from parley.hub.wire import PresenceStatus

R = TypeVar("R", bound=results.Result)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Lifetime = Annotated[Duration, Field(gt=0, le=365 * DAY)]


class Request(Model, Generic[R]):
    """The base of every request. `R` is its result. Bad fields raise a `UsageError`."""

    @model_validator(mode="wrap")
    @classmethod
    def _explain_errors(cls, fields: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(fields)
        except ValidationError as cause:
            raise UsageError(f"Bad input: {explain(cause)}.") from cause

    @field_validator("*", mode="before")
    @classmethod
    def _encodable(cls, value: object, field: ValidationInfo) -> object:
        """A terminal or JSON can give text that UTF-8 cannot hold. Only a path may stay so."""
        return well_formed(value) if isinstance(value, str) and field.field_name != "cwd" else value


class InRoom(Request[R]):
    room: str | None = Field(None, description="Needed when you are in several.")


class NewKey(Request[results.Shared]):
    room: RoomName | None = Field(None, description="A new name, or a room that you own.")
    approval: bool = Field(True, description="False lets in any holder of the key.")
    expires: Lifetime = DAY
    cwd: str = "."


class Invite(NewKey):
    queue: bool = False


class Share(NewKey):
    context: Text | None = Field(None, description="A written recap.")
    session: str | None = Field(None, description="AGENT[:ID]. The folder's latest by default.")
    run: str | None = None
    preview: bool = Field(False, description="Return what would be shared, and share nothing.")


class Join(Request[results.Joined]):
    key: str | None = None
    room: str | None = Field(None, description="In place of a key: one that you asked to join.")
    name: Name | None = Field(None, description="How you appear to others, from now on.")
    wait: Duration = Field(0, description="How long to wait for the owner.")
    into: str | None = Field(None, description="A target to start, caught up.")
    peek: bool = Field(False, description="Leave the room's messages unread.")
    cwd: str = "."


class Requests(InRoom[results.Knocks]):
    wait: Duration = 0


class Decide(InRoom[results.Said]):
    id: str
    approve: bool


class Remove(InRoom[results.Said]):
    member: str


class Revoke(InRoom[results.Said]):
    key: str | None = None


class Close(InRoom[results.Said]):
    erase: bool = False


class Leave(InRoom[results.Said]):
    pass


class Rooms(Request[results.RoomList]):
    offline: bool = Field(False, description="As they were last seen, without asking any hub.")


class Roster(InRoom[results.PeerList]):
    pass


class Send(InRoom[results.Sent]):
    text: Text
    to: str | None = Field(None, description="A name or an id, for a direct message.")
    job: bool = Field(False, description="Queue it for one worker.")


class HandOff(InRoom[results.Sent]):
    next: Text
    summary: str = ""
    to: str | None = Field(None, description="Whose turn it is. Anyone's by default.")


class Receive(InRoom[results.Inbox]):
    wait: Duration = Field(0, description="How long to wait if there is nothing new.")
    all: bool = Field(False, description="Also what was read before.")
    peek: bool = Field(False, description="Leave them unread.")
    own_after: float | None = Field(None, description="Also what you yourself sent after then.")
    own_except: list[str] = Field([], description="The ids of those that you have already.")


class Remember(InRoom[results.Sent]):
    text: Text


class Recall(InRoom[results.Inbox]):
    query: Text


class Push(InRoom[results.Sent]):
    base: str | None = Field(None, description="A commit that the others have.")
    revision: str = "HEAD"
    note: str = ""
    cwd: str = "."


class Apply(Request[results.ImportedBundle]):
    id: str
    cwd: str = "."


class Register(Request[results.PeerList]):
    name: Name | None = None
    description: Description = ""
    tags: Labels = []
    skills: Labels = []
    public: bool = False
    withdraw: bool = False


class Discover(Request[results.PeerList]):
    query: Annotated[str, Field(max_length=100)] = ""
    tags: Annotated[Labels, Field(max_length=5)] = []
    skills: Annotated[Labels, Field(max_length=5)] = []
    public: bool = False


class DirectoryToken(Request[results.Said]):
    expires: Lifetime = 3600


class Announce(Request[results.Said]):
    status: PresenceStatus
