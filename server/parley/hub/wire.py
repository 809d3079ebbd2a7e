"""The protocol between a client and a hub: JSON frames, with one reply to each call, in order.

Every `bytes` field but a signature, a proof or a card is ciphertext. On the wire, a "knock" is a
sealed request to join, a "standing" is a `RoomStatus`, a "card" is a member's signed description of
itself, and a "proof" shows that a client holds its key or the hub's secret.
"""

import hashlib
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from parley.core.errors import ParleyError
from parley.core.model import Model

VERSION = 1
MESSAGE_BYTES = 1 << 20
FRAME_BYTES = 4 * MESSAGE_BYTES
PART_BYTES = MESSAGE_BYTES // 2  # of a bundle, before it is encrypted
MAX_WAIT_SECONDS = 60
MAX_EPOCHS = 300  # a grant holds the key of each, and a full room's grants share one frame

AgentId = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]  # an Ed25519 public key
Token = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Number = Annotated[int, Field(ge=0, lt=1 << 53)]
SmallBytes = Annotated[bytes, Field(max_length=1 << 16)]
MemberState = Literal["pending", "member", "rejected", "removed", "left", "gone"]
PresenceStatus = Literal["idle", "working", "waiting"]

# A hub sends only the code, so it cannot show text of its own to a user or an agent.
REFUSALS = {
    "version": "The hub speaks another version of the protocol. Upgrade the older side.",
    "malformed": "The hub could not read the request. Upgrade the older side.",
    "identity": "The hub did not accept the proof of your identity.",
    "address": "The hub does not know itself by this address. Its operator must pass --url.",
    "secret": "This hub needs its join secret, or a key that is still good. "
    "Set PARLEY_HUB_SECRET, or ask for a new key.",
    "guest": "A key admits you to its room only. For more, set PARLEY_HUB and PARLEY_HUB_SECRET.",
    "slow": "The hub waits {limit:,} s for a handshake. Check the network, and try again.",
    "busy": "The hub is at its limit of {limit:,} connections. Try again later.",
    "rate": "The hub takes {limit:,} writes a second from one identity. Slow down.",
    "message_size": "The hub takes messages of up to {limit:,} bytes. Send less at once.",
    "bundle_size": "The hub takes bundles of up to {limit:,} bytes. Choose a later base.",
    "disk": "The hub holds its limit of {limit:,} bytes. Erase old rooms with `close --erase`.",
    "room_size": "The room holds its limit of {limit:,} bytes. Start another.",
    "rooms": "One identity can be in {limit:,} rooms. Leave some, or erase them.",
    "members": "A room takes {limit:,} members and requests. Ask its owner to remove some.",
    "key": "The key has expired or was revoked. Ask for a new one.",
    "outsider": "You are not a member of that room.",
    "owner": "Only the room's owner can do that.",
    "closed": "The room is closed.",
    "stale": "The room changed meanwhile. Try again.",
    "missing": "The hub does not have that.",
    "lease": "The job is no longer yours: its lease ran out, or it was withdrawn.",
    "unavailable": "The hub cannot use its database. Try again, or tell its operator.",
}


class Frame(Model):
    """The base of every value that is sent. Bytes are encoded as base64."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class RefusalReply(Frame):
    """The reply to a refused call: a code from `REFUSALS`, and the limit that was hit."""

    refused: str
    limit: int = 0


class RefusedError(ParleyError):
    """The hub refused a call. The server raises it, and the client raises it again."""

    def __init__(self, code: str, limit: float = 0) -> None:
        self.refusal = RefusalReply(refused=code, limit=int(limit))
        self.code = code
        super().__init__(REFUSALS.get(code, "The hub refused.").format(limit=int(limit)))


def digest(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=16).hexdigest()


def room_id(owner: str, salt: str) -> str:
    """Return a room's id. It is a hash of the owner's id, so nobody else can claim the room."""
    return digest("parley room", owner, salt)


class Challenge(Frame):
    """The hub's first frame, with a nonce for the client to sign."""

    model_config = ConfigDict(extra="ignore")  # so that any version can tell that it differs

    version: int
    nonce: Token
    bundle_bytes: Number = 0


class Hello(Frame):
    """The client's answer to the challenge, which proves its identity and its right to connect."""

    version: int
    id: AgentId
    host: str  # as it was dialled: signed, so that one hub cannot pass the proof to another
    signature: bytes
    secret_proof: bytes | None = None
    ticket: Token | None = None


class EmptyReply(Frame):
    """The reply to a call that succeeded and returns nothing."""


class CreateCall(Frame):
    """Create a room that the caller owns."""

    op: Literal["create"] = "create"
    salt: Token
    grant: SmallBytes
    peer: AgentId | None = None  # for direct messages, which need no request
    peer_grant: SmallBytes | None = None


class RoomCall(Frame):
    """The base of the calls about an existing room."""

    room: Token


class InviteCall(RoomCall):
    """Tell the hub about a new join key."""

    op: Literal["invite"] = "invite"
    invite: Token  # the digest of a ticket
    seconds: Annotated[float, Field(gt=0, le=1e9)]
    epoch: Number
    grant: SmallBytes | None = None  # for a key that needs no approval


class RevokeCall(RoomCall):
    """Make the hub forget these join keys."""

    op: Literal["revoke"] = "revoke"
    invites: Annotated[list[Token], Field(max_length=10_000)]


class JoinCall(RoomCall):
    """Ask to join a room. `knock` is a `SignedJoinRequest`, sealed for the owner."""

    op: Literal["ask"] = "ask"
    ticket: Token
    knock: Annotated[bytes, Field(max_length=1024)]


class DecideCall(RoomCall):
    """Approve a request to join by giving a grant, or reject it."""

    op: Literal["decide"] = "decide"
    agent: AgentId
    epoch: Number
    grant: SmallBytes | None  # none rejects


class RekeyCall(RoomCall):
    """Start the next epoch with a new key. A member who gets no grant is removed."""

    op: Literal["rekey"] = "rekey"
    revision: Number
    grants: dict[AgentId, SmallBytes]
    invites: dict[Token, SmallBytes] = {}  # of the keys that need no approval, those that stay good


class LeaveCall(RoomCall):
    """Leave a room, or withdraw a request to join it."""

    op: Literal["leave"] = "leave"


class CloseCall(RoomCall):
    """Close a room to new messages, or erase it."""

    op: Literal["close"] = "close"
    erase: bool = False


class JobLease(Frame):
    """A worker's hold on a job: the job's position in its room, and which attempt this is."""

    seq: Number
    attempt: Number


class PostCall(RoomCall):
    """Append an encrypted message to a room. It may be a job, or a job's result."""

    op: Literal["post"] = "post"
    id: Token  # the sender's own, so that a retry is stored once
    epoch: Number
    body: bytes
    job: bool = False
    finishes: JobLease | None = None


class PostReply(Frame):
    """The position that the hub gave to a message."""

    seq: Number


class RoomCursor(Frame):
    """How much of a room a client has: its last message, and the revision of its membership."""

    seq: Number = 0
    revision: Number = 0


class SyncCall(Frame):
    """Get what is new in these rooms, waiting for it if there is nothing."""

    op: Literal["sync"] = "sync"
    rooms: dict[Token, RoomCursor]
    direct: bool = False  # also direct rooms that are not named
    wait: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)] = 0


class Envelope(Frame):
    """An encrypted message, with the facts about it that the hub knows."""

    seq: Number
    sender: AgentId
    id: Token
    epoch: Number
    body: bytes


class RoomStatus(Frame):
    """The caller's membership of a room, and its grant. It is sent when it has changed."""

    state: MemberState
    revision: Number = 0
    closed: bool = False
    owner: AgentId | None = None
    grant: bytes | None = None
    knocks: dict[AgentId, bytes] = {}  # for the owner
    departed: list[AgentId] = []  # for the owner: those who left during this epoch


class SyncReply(Frame):
    """The changed statuses and new messages of each room. `more` says to sync again."""

    standings: dict[Token, RoomStatus] = {}
    messages: dict[Token, list[Envelope]] = {}
    more: bool = False


class MembersCall(RoomCall):
    """List a room's members."""

    op: Literal["members"] = "members"


class Presence(Frame):
    """Whether an identity is online, with its signed card if it has one."""

    id: AgentId
    online: bool
    status: PresenceStatus
    card: bytes | None


class PresenceReply(Frame):
    """A room's members, or the matches of a search."""

    agents: list[Presence]


class AnnounceCall(Frame):
    """Set the caller's status."""

    op: Literal["announce"] = "announce"
    status: PresenceStatus


class PublishCall(Frame):
    """Put the caller's signed card in the directory."""

    op: Literal["publish"] = "publish"
    card: Annotated[bytes, Field(max_length=8192)] | None  # none withdraws it


class SearchCall(Frame):
    """Find the cards that match all of the terms."""

    op: Literal["search"] = "search"
    terms: Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=20)] = []
    public: bool = False


class PutPartCall(RoomCall):
    """Upload one encrypted part of a git bundle."""

    op: Literal["put"] = "put"
    blob: Token
    part: Annotated[int, Field(ge=0, lt=1 << 20)]
    body: Annotated[bytes, Field(max_length=PART_BYTES + 64)]


class GetPartCall(RoomCall):
    """Download one part of a git bundle."""

    op: Literal["get"] = "get"
    blob: Token
    part: Number


class PartReply(Frame):
    """One encrypted part of a git bundle."""

    body: bytes


class ClaimJobCall(RoomCall):
    """Lease the oldest free job, or extend a lease."""

    op: Literal["claim"] = "claim"
    seconds: Annotated[float, Field(gt=0, le=3600)]
    renew: JobLease | None = None


class ClaimJobReply(Frame):
    """The lease, or None if no job is free."""

    lease: JobLease | None


class WithdrawJobCall(RoomCall):
    """Take one of the caller's own jobs off a queue."""

    op: Literal["withdraw"] = "withdraw"
    seq: Number


AnyCall = Annotated[
    CreateCall | InviteCall | RevokeCall | JoinCall | DecideCall | RekeyCall | LeaveCall
    | CloseCall | PostCall | SyncCall | MembersCall | AnnounceCall | PublishCall
    | SearchCall | PutPartCall | GetPartCall | ClaimJobCall | WithdrawJobCall,
    Field(discriminator="op"),
]  # fmt: skip
