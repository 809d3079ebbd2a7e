"""The SQLite file of one identity: its private key, its rooms' keys, and their messages."""

import getpass
import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from filelock import FileLock

from parley.core.errors import UsageError
from parley.core.storage import StorageError
from parley.engine.storage.database import Database
from parley.hub import address, crypto
from parley.hub.signed_documents import KeyGrant
from parley.hub.wire import Frame, MemberState, RoomCursor

DEFAULT_IDENTITY = "me"
NO_ROOM_ADVICE = "Start one with `parley share`, or join one."


class Room(Frame):
    """A room as one identity knows it."""

    id: str
    name: str
    hub: str
    owner: str
    state: MemberState = "pending"
    closed: bool = False
    secret: str | None = None  # the secret of the join key that was used
    grant: KeyGrant | None = None
    seen: RoomCursor = RoomCursor()
    floor: int = 0  # the highest epoch among its messages so far
    exposed: int = -1  # for its owner: the latest epoch whose key a departed member has

    @property
    def keys(self) -> list[bytes]:
        return self.grant.keys if self.grant else []

    @property
    def epoch(self) -> int:
        return len(self.keys) - 1

    @property
    def kind(self) -> str:
        if self.grant:
            return self.grant.kind
        return "channel" if self.secret else "direct"

    @property
    def is_active(self) -> bool:
        """Whether the room is open, and this identity is in it or waiting to be let in."""
        return self.state in ("member", "pending") and not self.closed


class IdentityStore(Database):
    """One identity's database. Opening it creates the identity if it is new.

    `identity_name` is what `--as` takes, and `display_name` is what peers see. In the tables, a
    "letter" is a `MessageBody`, and an "open" invite is a join key that needs no approval.
    """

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

    def __init__(self, identity_name: str) -> None:
        self.identity_name = identity_name.lower()
        if not re.fullmatch(r"\w[\w.-]{0,30}", self.identity_name):
            raise UsageError("An identity is named with up to 31 letters, digits and dashes.")
        super().__init__(address.folder() / "identities")
        self.file = self.folder / f"{self.identity_name}.db"
        if not self.fact("seed"):
            self.rows("insert or ignore into facts values ('seed', ?)", crypto.new_key().hex())
        self.rows("pragma synchronous = full")  # a lost key cannot be recovered
        try:
            self.identity = crypto.Identity(bytes.fromhex(self.fact("seed")))
        except ValueError as cause:
            self.close()
            raise StorageError(f"The key in {self.file} is damaged.", self.when_damaged) from cause

    def delete_if_unused(self) -> bool:
        """Delete this identity if it holds nothing and nobody has it open. Return whether it did.

        One that is in a directory stays too, since a direct message may be waiting for it.
        """
        used = (
            "select 1 from rooms union all select 1 from messages union all"
            " select 1 from facts where name like 'chose at %' and value"
        )
        if self.rows(used):
            return False
        # The lock keeps others from opening the file, and SQLite leaves WAL only if none has.
        with (
            suppress(sqlite3.Error, OSError),
            FileLock(self.folder / "parley.db.lock", timeout=10, mode=0o600),
        ):
            self._connection.executescript("pragma busy_timeout = 0; pragma journal_mode = delete")
            if not self.rows(used):  # again, now that nobody else can write
                self.close()
                self.file.unlink()
                return True
        return False

    @property
    def display_name(self) -> str:
        if name := self.fact("name"):
            return name
        try:
            user = getpass.getuser()[:32]
        except (KeyError, OSError, ImportError):  # a container's user may have no name
            user = "someone"
        return user if self.identity_name == DEFAULT_IDENTITY else f"{user}-{self.identity_name}"

    def fact(self, name: str) -> str:
        """Return a value from the key-value table `facts`, or "" if it is not set."""
        found = self.rows("select value from facts where name = ?", name)
        return str(found[0][0]) if found else ""

    def set_fact(self, name: str, value: object) -> None:
        self.rows("insert or replace into facts values (?, ?)", name, value)

    def directory_hubs(self) -> set[str]:
        """Return the hubs that have this identity's card, where direct messages may arrive."""
        return set(self.fact("hubs").split())

    def room_hubs(self) -> set[str]:
        """Return the hubs of the active rooms."""
        return {room.hub for room in self.rooms() if room.is_active}

    def rooms(self) -> list[Room]:
        found = self.rows("select body from rooms order by rowid")
        return [Room.model_validate_json(body) for (body,) in found]

    def owned_rooms(self) -> list[Room]:
        """Return the rooms that someone could ask this identity to join."""
        active = (room for room in self.rooms() if room.is_active and room.kind != "direct")
        return [room for room in active if room.owner == self.identity.id]

    def find_room(self, room: str) -> Room | None:
        """Return the room with this id or name, if there is one."""
        found = self.rows("select body from rooms where ? in (id, name)", room)
        return Room.model_validate_json(found[0][0]) if found else None

    def room(self, name: str | None) -> Room:
        """Return the named room or, with no name, the only active one. Raise if that is unclear."""
        if name and (room := self.find_room(name)):
            return room
        active = [room for room in self.rooms() if room.is_active and room.kind != "direct"]
        if not name and len(active) == 1:
            return active[0]
        names = ", ".join(room.name for room in active)
        you = "You" if self.identity_name == DEFAULT_IDENTITY else f"As {self.identity_name}, you"
        unnamed = "are in several rooms, and named none" if active else "are in no room"
        raise UsageError(
            f"{you} have no room called {name!r}." if name else f"{you} {unnamed}.",
            f"Choose from {names}." if active else NO_ROOM_ADVICE,
        )

    def add_room(self, room: Room) -> Room:
        """Store a new room, renaming it if its name is taken."""
        # The name is its owner's choice, and must not pass for another room's name or id.
        if self.find_room(room.name) or re.fullmatch("[0-9a-f]{32}", room.name):
            room.name = f"{room.name[:39]}-{room.id[:8]}"
        query = "insert or ignore into rooms values (?, ?, ?)"
        self.rows(query, room.id, room.name, room.model_dump_json())
        return room

    def save_room(self, room: Room) -> None:
        self.rows("update rooms set body = ? where id = ?", room.model_dump_json(), room.id)

    def members(self, room: str, *states: str) -> list[str]:
        """Return the members in these states, by the owner's own record and not the hub's."""
        found = self.rows("select id, state from members where room = ? order by rowid", room)
        return [agent for agent, state in found if state in states]

    def set_member(self, room: str, agent: str, state: str, secret: str | None = None) -> None:
        self.rows("insert or replace into members values (?, ?, ?, ?)", room, agent, state, secret)

    def no_approval_secrets(self, room: str) -> list[str]:
        """Return the secrets of the room's join keys that need no approval."""
        found = self.rows("select secret from invites where room = ? and open", room)
        return [secret for (secret,) in found]

    def peer_names(self) -> dict[str, str]:
        """Return the name of every identity that this one has seen, by id."""
        return dict(self.rows("select id, name from peers")) | {self.identity.id: self.display_name}

    def save_peer_name(self, agent: str, name: str) -> None:
        self.rows("insert or replace into peers values (?, ?)", agent, name)

    def matching_peers(self, who: str, among: Iterable[str]) -> list[str]:
        """Return those of `among` that have this name, this id, or an id that starts so."""
        names = self.peer_names()
        wanted = who.strip().casefold()
        is_id = re.fullmatch("[0-9a-f]{8,}", wanted)  # anyone could take another's id as a name
        return [
            agent
            for agent in dict.fromkeys(among)
            if (agent.startswith(wanted) if is_id else names.get(agent, "").casefold() == wanted)
        ]

    def one_peer(self, who: str, among: Iterable[str], what: str) -> str:
        """Return the only one of `among` that matches. `what` describes them in an error."""
        if not (found := self.matching_peers(who, among)):
            remedy = "Check the name, or give at least 8 characters of the id."
            raise UsageError(f"{who!r} is not {what}.", remedy)
        if len(found) > 1:
            problem = f"{who!r} matches {len(found)} identities."
            raise UsageError(problem, f"Give one of their ids: {', '.join(found)}.")
        return found[0]
