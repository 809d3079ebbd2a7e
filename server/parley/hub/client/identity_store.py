"""What one identity keeps on its own machine: its seed, its rooms' keys, and their plaintext."""

import getpass
import re
from collections.abc import Iterable

from parley.core.errors import UsageError
from parley.engine.storage.database import Database
from parley.hub import address, crypto
from parley.hub.signed_documents import KeyGrant
from parley.hub.wire import Cursor, Frame, MemberState

DEFAULT_IDENTITY = "me"
FIRST_ROOM = "Start one with `parley share`, or join one."


class Room(Frame):
    id: str
    name: str
    hub: str
    owner: str
    state: MemberState = "pending"
    closed: bool = False
    secret: str | None = None  # of the key by which it was joined
    grant: KeyGrant | None = None
    seen: Cursor = Cursor()
    floor: int = 0  # the latest epoch that its log has reached
    exposed: int = -1  # for its owner: the latest epoch whose key one who left has

    @property
    def keys(self) -> list[bytes]:
        return self.grant.keys if self.grant else []

    @property
    def epoch(self) -> int:
        return len(self.keys) - 1

    @property
    def kind(self) -> str:
        return self.grant.kind if self.grant else "channel" if self.secret else "direct"

    @property
    def live(self) -> bool:
        return self.state in ("member", "pending") and not self.closed


class IdentityStore(Database):
    steps = (
        """
        create table facts (name text primary key, value not null);
        create table rooms (id text primary key, name text not null unique, body text not null);
        create table invites (secret text primary key, room text not null, open integer not null);
        create table members (
            room text not null, id text not null, state text not null, secret text,
            primary key (room, id)
        );
        create table peers (id text primary key, name text not null);
        create table messages (
            number integer primary key, room text not null, seq integer not null,
            sender text not null, id text not null, kind text not null, letter text not null,
            read integer not null, unique (room, sender, id)
        );
        create index unread on messages (number) where not read;
        create virtual table memory using fts5 (text, tokenize = 'porter unicode61');
        create table jobs_run (room text not null, at real not null)
        """,
    )
    when_damaged = (
        "It holds the only copy of this identity and of its rooms' keys, so restore a backup if you"
        " have one. If you move it away, you start as someone new: you must be let into each room"
        " again, and those that you own admit nobody."
    )

    def __init__(self, profile: str) -> None:
        self.profile = profile.lower()
        if not re.fullmatch(r"\w[\w.-]{0,30}", self.profile):
            raise UsageError("An identity is named with up to 31 letters, digits and dashes.")
        super().__init__(address.folder() / "identities")
        self.file = self.folder / f"{self.profile}.db"
        if not self.fact("seed"):
            self.rows("insert or ignore into facts values ('seed', ?)", crypto.new_key().hex())
        self.rows("pragma synchronous = full")  # a key that is lost cannot be had again
        self.identity = crypto.Identity(bytes.fromhex(self.fact("seed")))

    @property
    def name(self) -> str:
        if name := self.fact("name"):
            return name
        try:
            user = getpass.getuser()[:32]
        except (KeyError, OSError, ImportError):  # a container's user may have no name
            user = "someone"
        return user if self.profile == DEFAULT_IDENTITY else f"{user}-{self.profile}"

    def fact(self, name: str) -> str:
        found = self.rows("select value from facts where name = ?", name)
        return str(found[0][0]) if found else ""

    def note(self, name: str, value: object) -> None:
        self.rows("insert or replace into facts values (?, ?)", name, value)

    def directory_hubs(self) -> set[str]:
        """The hubs that have its card, where a direct message may be waiting."""
        return set(self.fact("hubs").split())

    def rooms(self) -> list[Room]:
        found = self.rows("select body from rooms order by rowid")
        return [Room.model_validate_json(body) for (body,) in found]

    def owned(self) -> list[Room]:
        """The rooms that someone could ask this identity to join."""
        live = (room for room in self.rooms() if room.live and room.kind != "direct")
        return [room for room in live if room.owner == self.identity.id]

    def get(self, room: str) -> Room | None:
        found = self.rows("select body from rooms where ? in (id, name)", room)
        return Room.model_validate_json(found[0][0]) if found else None

    def room(self, name: str | None) -> Room:
        """Without a name, the only one that is in use: a message never goes to a guess."""
        if name and (room := self.get(name)):
            return room
        live = [room for room in self.rooms() if room.live and room.kind != "direct"]
        if not name and len(live) == 1:
            return live[0]
        names = ", ".join(room.name for room in live)
        you = "You" if self.profile == DEFAULT_IDENTITY else f"As {self.profile}, you"
        unnamed = "are in several rooms, and named none" if live else "are in no room"
        raise UsageError(
            f"{you} have no room called {name!r}." if name else f"{you} {unnamed}.",
            f"Choose from {names}." if live else FIRST_ROOM,
        )

    def add(self, room: Room) -> Room:
        # The name is its owner's choice, and must not pass for another room's name or id.
        if self.get(room.name) or re.fullmatch("[0-9a-f]{32}", room.name):
            room.name = f"{room.name[:39]}-{room.id[:8]}"
        query = "insert or ignore into rooms values (?, ?, ?)"
        self.rows(query, room.id, room.name, room.model_dump_json())
        return room

    def save(self, room: Room) -> None:
        self.rows("update rooms set body = ? where id = ?", room.model_dump_json(), room.id)

    def members(self, room: str, *states: str) -> list[str]:
        """The owner's own record. Keys go to these, whatever a hub says."""
        found = self.rows("select id, state from members where room = ? order by rowid", room)
        return [agent for agent, state in found if state in states]

    def set_member(self, room: str, agent: str, state: str, secret: str | None = None) -> None:
        self.rows("insert or replace into members values (?, ?, ?, ?)", room, agent, state, secret)

    def no_approval_secrets(self, room: str) -> list[str]:
        """Those of the room's keys that need no approval."""
        found = self.rows("select secret from invites where room = ? and open", room)
        return [secret for (secret,) in found]

    def peers(self) -> dict[str, str]:
        return dict(self.rows("select id, name from peers")) | {self.identity.id: self.name}

    def save_peer_name(self, agent: str, name: str) -> None:
        self.rows("insert or replace into peers values (?, ?)", agent, name)

    def matching(self, who: str, among: Iterable[str]) -> list[str]:
        """The identities that have this id, an id that starts so, or this name."""
        names, wanted = self.peers(), who.strip().casefold()
        is_id = re.fullmatch("[0-9a-f]{8,}", wanted)  # anyone could take another's id as a name
        return [
            agent
            for agent in dict.fromkeys(among)
            if (agent.startswith(wanted) if is_id else names.get(agent, "").casefold() == wanted)
        ]

    def pick(self, who: str, among: Iterable[str], what: str) -> str:
        """The one identity that matches."""
        if not (found := self.matching(who, among)):
            raise UsageError(f"{who!r} is not {what}.", "Check the name, or give the id.")
        if found[1:]:
            problem = f"{who!r} matches {len(found)} identities."
            raise UsageError(problem, f"Give one of their ids: {', '.join(found)}.")
        return found[0]
