"""Finding sessions: all of a folder's, those that hold some words, or one in particular."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parley.adapters.sessions.base import ScanScope, StoreError
from parley.core.errors import UsageError, reason
from parley.engine.sessions.index import with_index, writing
from parley.engine.sessions.listing import SavedSession, SessionInfo, SessionListing
from parley.engine.sessions.refresh import refresh
from parley.engine.sessions.store_locations import StoreLocation, find_stores

if TYPE_CHECKING:
    from parley.engine.project import Project

LATEST = ("", "latest", "last")
SHORTEST_PREFIX = 4


class NoSuchSessionError(UsageError):
    """No store has the session that was asked for."""


class SessionCatalog:
    """Lists and finds one folder's sessions. Make one for each request, or it goes stale."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.")
        self.folder = folder.resolve()
        self._spellings = list(dict.fromkeys([str(self.folder), os.path.abspath(folder)]))
        self.locations = find_stores()

    @cached_property
    def project(self) -> "Project":
        from parley.engine.project import Project
        from parley.engine.storage.database import Database

        return Project(self.folder, Database())

    def agent(self, name: str) -> str:
        """Resolve an agent's name or alias to its name."""
        return name if name in self.locations else self.project.roster.find(name).name

    def list(
        self, agent: str | None = None, query: str | None = None, *, everywhere: bool = False
    ) -> SessionListing:
        """List sessions, newest first. Those with a `query`'s words side by side come first."""
        if agent and (agent := self.agent(agent)) not in self.locations:
            return SessionListing([], [], unsupported_agent=agent)
        if agent:
            chosen: Sequence[StoreLocation] = [self.locations[agent]]
        else:
            chosen = self._distinct_locations()

        def work(index: sqlite3.Connection) -> SessionListing:
            listing = SessionListing([], [])
            scope = ScanScope(self._spellings, everywhere)
            for location in chosen:
                if everywhere and location.store.in_projects:
                    scope = self._known_folders(index)
                _add_sessions(index, location, scope, listing)
            listing.sessions.sort(key=lambda session: -session.found.updated_ns)
            if query is None or not query.strip():
                return listing

            from parley.engine.sessions.search import search

            return search(index, listing, query)

        index_problems: list[str] = []
        listing = with_index(work, index_problems)
        listing.skipped.extend(index_problems)
        return listing

    def find(self, agent: str | None, name: str = "", *, everywhere: bool = False) -> SavedSession:
        """Return the session whose id is or starts with `name`. With no name, the latest."""
        listing = self.list(agent, everywhere=everywhere)
        if name in LATEST:
            matches = listing.sessions[:1]
        else:
            matches = [s for s in listing.sessions if s.info.id == name][:1]
            if not matches and len(name) >= SHORTEST_PREFIX:
                matches = [s for s in listing.sessions if s.info.id.startswith(name)]
        if len(matches) > 1:
            raise UsageError(f"{len(matches)} sessions' ids start with {name}.", "Give more of it.")
        if matches:
            return matches[0]
        if listing.unsupported_agent:
            remedy = f"It can read those of {', '.join(self.locations)}."
            raise NoSuchSessionError(
                f"Parley cannot read {listing.unsupported_agent}'s sessions.", remedy
            )
        whose = agent and self.agent(agent)
        wanted = " ".join(filter(None, [whose, "session", "" if name in LATEST else name]))
        where = "" if everywhere else f" in {self.folder}"
        skipped = "".join(f" Skipped {problem}." for problem in listing.skipped[:3])
        remedy = "`parley resume --list --all` shows those of every folder."
        raise NoSuchSessionError(f"There is no {wanted}{where}.{skipped}", remedy)

    def locate(self, agent: str | None, name: str = "") -> SavedSession:
        """Find a session as `find` does, but look for an id in every other folder too."""
        try:
            return self.find(agent, name)
        except NoSuchSessionError:
            if name in LATEST:
                raise
            return self.find(agent, name, everywhere=True)

    def _distinct_locations(self) -> Sequence[StoreLocation]:
        """Return each store once, under the first agent that uses it."""
        by_name: dict[str, StoreLocation] = {}
        for location in self.locations.values():
            by_name.setdefault(location.name, location)
        return list(by_name.values())

    def _known_folders(self, index: sqlite3.Connection) -> ScanScope:
        """Return every folder in the index, for agents that keep sessions in the project."""
        rows = index.execute("select distinct cwd from sessions where id is not null")
        return ScanScope([*self._spellings, *(cwd for (cwd,) in rows)], everywhere=True)


def as_data(sessions: Sequence[SavedSession]) -> list[dict[str, Any]]:
    """Return the sessions as JSON data. Message counts are cached in the index."""
    items = []
    counts = []
    for info, location, found, row in sessions:
        count = row.messages
        with suppress(OSError):  # it has just gone
            if count is None and (count := location.store.message_count(found.key)) is not None:
                counts.append((count, location.name, os.fsencode(found.key), found.revision))
        items.append(vars(info) | {"message_count": count})

    def remember(index: sqlite3.Connection) -> None:
        update = "update sessions set messages = ? where shelf = ? and key = ? and revision = ?"
        with writing(index):
            index.executemany(update, counts)

    if counts:
        with_index(remember, [])
    return items


def _add_sessions(
    index: sqlite3.Connection, location: StoreLocation, scope: ScanScope, listing: SessionListing
) -> None:
    try:
        current = refresh(index, location, scope)
        listing.skipped.extend(filter(None, [location.store.unlisted_notice(scope)]))
    except (OSError, StoreError) as error:
        listing.skipped.append(f"{location.store.home}: {reason(error)}")
        return
    for found, row in current:
        if row.id:
            when = found.updated_ns // 10**6
            info = SessionInfo(
                location.agent, row.id, row.title, row.cwd, when, row.size, row.branch
            )
            listing.sessions.append(SavedSession(info, location, found, row))
        elif row.problem:
            listing.skipped.append(f"{found.key}: {row.problem}")
