"""The sessions that the catalog and the search return."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from parley.adapters.sessions.base import FoundSession, SessionTurn, StoreError
from parley.core.errors import ParleyError, reason
from parley.engine.sessions.refresh import IndexRow
from parley.engine.sessions.store_locations import StoreLocation


@dataclass
class SessionInfo:
    """A conversation in an agent's own store. `match` is the passage that a search found."""

    harness: str
    id: str
    title: str
    cwd: str
    updated_ms: int
    bytes: int
    branch: str | None
    match: str | None = None


class SavedSession(NamedTuple):
    """One of an agent's saved sessions, with the means to read it."""

    info: SessionInfo
    location: StoreLocation
    found: FoundSession
    row: IndexRow

    def forward(self) -> Iterator[SessionTurn]:
        """Yield its turns in order."""
        with self._readable_errors():
            yield from self.location.store.forward(self.found.key)

    def backward(self) -> Iterator[SessionTurn]:
        """Yield its turns, last first."""
        with self._readable_errors():
            yield from self.location.store.backward(self.found.key)

    def first_prompt(self) -> SessionTurn | None:
        """Return the first prompt."""
        with self._readable_errors():
            turns = self.location.store.turns_since(self.found.key).turns
            return next((turn for turn in turns if turn.role == "user"), None)

    def stop_reason(self) -> str | None:
        """Return why it stopped, if its last turn was cut short."""
        last = next(self.backward(), None)
        return last.text if last and last.role == "stop" else None

    @contextmanager
    def _readable_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, StoreError) as cause:
            problem = f"{self.info.harness}'s session {self.info.id} cannot be read"
            raise ParleyError(f"{problem}: {reason(cause)}.", "Try again.") from cause


class SessionListing(NamedTuple):
    """The sessions that were found, and notices about those that were skipped."""

    sessions: list[SavedSession]
    skipped: list[str]  # what could not be read, and why
    unsupported_agent: str | None = None  # the agent asked for, if Parley cannot read its store
