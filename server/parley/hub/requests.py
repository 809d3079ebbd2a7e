"""The input of each hub operation. `operations.perform` carries one out."""

from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from parley.core.model import InputModel
from parley.core.text import well_formed
from parley.core.times import DAY
from parley.engine.settings.config import Duration
from parley.hub import results
from parley.hub.signed_documents import Description, Labels, Name, RoomName
from parley.hub.wire import PresenceStatus

R = TypeVar("R", bound=results.HubResult)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Lifetime = Annotated[Duration, Field(gt=0, le=365 * DAY)]


class HubRequest(InputModel, Generic[R]):
    """The base of every request. `R` is its result."""

    @field_validator("*", mode="before")
    @classmethod
    def _encodable(cls, value: object, field: ValidationInfo) -> object:
        """Replace characters that UTF-8 cannot encode. A path is left as it is."""
        return well_formed(value) if isinstance(value, str) and field.field_name != "cwd" else value


class RoomRequest(HubRequest[R]):
    """A request about one room."""

    room: str | None = Field(None, description="Needed when you are in several.")


class KeyRequest(HubRequest[results.Shared]):
    """A request that makes a join key, and the room too if it is new."""

    room: RoomName | None = Field(None, description="A new name, or a room that you own.")
    approval: bool = Field(True, description="False lets in any holder of the key.")
    expires: Lifetime = DAY
    cwd: str = "."


class Invite(KeyRequest):
    """Make a key to a channel or a queue, without posting anything."""

    queue: bool = False


class Share(KeyRequest):
    """Post a recap, a session or a run's report to a room, and make a key to it."""

    context: Text | None = Field(None, description="A written recap.")
    session: str | None = Field(None, description="AGENT[:ID]. The folder's latest by default.")
    run: str | None = None
    preview: bool = Field(False, description="Return what would be shared, and share nothing.")


class Join(HubRequest[results.Joined]):
    """Ask to join a room, and get its messages once the owner has approved."""

    key: str | None = None
    room: str | None = Field(None, description="In place of a key: one that you asked to join.")
    name: Name | None = Field(None, description="How you appear to others, from now on.")
    wait: Duration = Field(0, description="How long to wait for the owner.")
    into: str | None = Field(None, description="A target to start, caught up.")
    peek: bool = Field(False, description="Leave the room's messages unread.")
    cwd: str = "."


class ListJoinRequests(RoomRequest[results.Knocks]):
    """List who is waiting to be let in."""

    wait: Duration = 0


class DecideJoin(RoomRequest[results.Said]):
    """Approve or reject a request to join."""

    id: str
    approve: bool


class Remove(RoomRequest[results.Said]):
    """Remove a member, and change the room's encryption key."""

    member: str


class Revoke(RoomRequest[results.Said]):
    """Make one join key useless, or all of a room's."""

    key: Text | None = None


class Close(RoomRequest[results.Said]):
    """Close a room that you own. `erase` also deletes it from the hub."""

    erase: bool = False


class Leave(RoomRequest[results.Said]):
    """Leave someone else's room."""


class ListRooms(HubRequest[results.RoomList]):
    """List your rooms."""

    offline: bool = Field(False, description="As they were last seen, without asking any hub.")


class ListMembers(RoomRequest[results.PeerList]):
    """List a room's members, and whether each is online."""


class SendMessage(RoomRequest[results.Sent]):
    """Send a message to a room or to one identity, or a job to a queue."""

    text: Text
    to: Text | None = Field(None, description="A name or an id, for a direct message.")
    job: bool = Field(False, description="Queue it for one worker.")


class HandOff(RoomRequest[results.Sent]):
    """Tell a member that it is their turn, and what to do next."""

    next: Text
    summary: str = ""
    to: str | None = Field(None, description="Whose turn it is. Anyone's by default.")


class Receive(RoomRequest[results.Inbox]):
    """Get the unread messages of one room or of all."""

    wait: Duration = Field(0, description="How long to wait if there is nothing new.")
    all: bool = Field(False, description="Also what was read before.")
    peek: bool = Field(False, description="Leave them unread.")
    own_after: float | None = Field(None, description="Also your own, sent after this Unix time.")
    own_except: list[str] = Field([], description="The ids of your own to leave out.")


class Remember(RoomRequest[results.Sent]):
    """Add a fact to a room's memory."""

    text: Text


class Recall(RoomRequest[results.Inbox]):
    """Search the memory of one room or of all."""

    query: Text


class Push(RoomRequest[results.Sent]):
    """Send commits to a room as a git bundle."""

    base: str | None = Field(None, description="A commit that the others have.")
    revision: str = "HEAD"
    note: str = ""
    cwd: str = "."


class Apply(HubRequest[results.ImportedBundle]):
    """Import the bundle of a message under refs/parley/."""

    id: str
    cwd: str = "."


class RegisterCard(HubRequest[results.PeerList]):
    """Publish your card in the hub's directory, or withdraw it."""

    name: Name | None = None
    description: Description = ""
    tags: Labels = []
    skills: Labels = []
    public: bool = False
    withdraw: bool = False


class Discover(HubRequest[results.PeerList]):
    """Search the hub's directory."""

    query: Annotated[str, Field(max_length=100)] = ""
    tags: Annotated[Labels, Field(max_length=5)] = []
    skills: Annotated[Labels, Field(max_length=5)] = []
    public: bool = False


class DirectoryToken(HubRequest[results.Said]):
    """Make a token that shows the whole directory in a browser."""

    expires: Lifetime = 3600


class SetPresence(HubRequest[results.Said]):
    """Tell your hubs whether you are idle, working or waiting."""

    status: PresenceStatus
