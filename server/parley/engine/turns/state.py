"""The state that is kept on disk between the calls of an agent's hook, and the hook's reply."""

import hashlib
import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from parley.core.files import private_folder, replace_file
from parley.core.paths import data_folder
from parley.core.storage import storage_errors
from parley.engine.turns.snapshots import Snapshot, SnapshotCopies

IDLE_SESSION_SECONDS = 2 * 86400
SILENCE_SECONDS = 600  # a turn that shows no sign of life for so long was interrupted
LOCK_SECONDS = 30
CHANGES_KEPT = 2000
# The message to an agent opens with this. Some agents report it to the hook as a new prompt.
OPENING = "Parley had other agents review what you just changed."

ChangeDigest = tuple[str, str, str]  # a path, and digests of its text before and after


class TurnState(NamedTuple):
    """The saved state of a session's latest turn."""

    snapshot: Snapshot  # what the next review compares the checkout with
    taken: float  # when, in Unix time
    phase: Literal["working", "reviewing", "ended"]
    transcript: str
    offset: int  # the size that the transcript had as the turn began
    rounds: int  # how often the agent was sent back to work since the user last wrote
    delivered: list[str]  # the ids of the findings that the session has been sent
    unseen: str  # what a review in the background has yet to tell the user

    def is_under_way(self) -> bool:
        """Return whether the turn has not ended, and has been active recently."""
        last_sign = self.taken
        with suppress(OSError):
            if self.transcript:
                last_sign = max(last_sign, Path(self.transcript).stat().st_mtime)
        return self.phase != "ended" and abs(time.time() - last_sign) < SILENCE_SECONDS

    def named(self, paths: Iterable[str]) -> set[str]:
        """Return the `paths` whose file names the transcript has mentioned during the turn."""
        try:
            with Path(self.transcript).open("rb") as file:
                file.seek(self.offset)
                text = file.read().decode(errors="replace")
        except OSError:
            return set()
        return {path for path in paths if path.rpartition("/")[2] in text}


class ReviewLog(NamedTuple):
    """The record of the reviews of one checkout's turns."""

    times: list[float]  # when each review of the last hour began
    changes: list[ChangeDigest]  # what the latest reviews have read
    outcomes: dict[str, str]  # how the last review went, by agent


class HookSessionState:
    """The saved state of one conversation of an agent, in one checkout."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.folder = folder
        self.copies = SnapshotCopies(root, folder / "copies")
        self._file = folder / "turn.json"

    def turn(self) -> TurnState | None:
        if (stored := _read(self._file)) is None:
            return None
        stored["snapshot"] = Snapshot(*stored["snapshot"])
        return TurnState(**stored)

    def save(self, turn: TurnState) -> None:
        _write_json(self._file, turn._asdict())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the session's state, and delete that state if the block raises.

        The lock is needed because a turn can start while the last one's review is still running.
        """
        file = private_folder(self.folder) / "turn.lock"
        # SQLite's lock, because filelock would take as long to load as all the rest.
        with storage_errors(file), closing(sqlite3.connect(file, timeout=LOCK_SECONDS)) as lock:
            lock.execute("pragma journal_mode = off")
            lock.execute("begin immediate")
            try:
                yield
            except BaseException:
                # An older snapshot would make the user's work look like the agent's.
                self._file.unlink(missing_ok=True)
                raise


class EndedTurn(NamedTuple):
    """A turn that has ended, and may have changed something."""

    agent: str
    session: HookSessionState
    start: TurnState
    head: str | None  # at its end
    files: dict[str, bytes | None]  # those that changed, with their old content if not HEAD's
    others: list[TurnState]  # of other sessions that worked in the checkout meanwhile


class HookReply(NamedTuple):
    """The hook's answer to the agent that called it."""

    message: str = ""  # for the user
    reason: str = ""  # for the agent. If there is one, the agent must keep working
    delivered: tuple[str, ...] = ()  # the ids of the findings in `reason`


class CheckoutState:
    """Everything that the hooks keep on disk about one checkout."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = _state_folder() / _digest(os.fsencode(root))
        self.lock = self.folder / "review.lock"  # held for the length of a review

    @classmethod
    def watched(cls, folder: Path, agent: str) -> "CheckoutState | None":
        """Return the nearest checkout around `folder` in which this agent's turns are reviewed."""
        for root in (folder, *folder.parents):
            if (state := cls(root)).is_on(agent):
                return state
            if _is_a_worktree(root):  # agents make them inside the checkout too
                break
        return None

    def is_on(self, agent: str) -> bool:
        return self._switch(agent).exists()

    def switch_on(self, agent: str) -> None:
        private_folder(_state_folder())
        private_folder(self.folder)
        replace_file(self._switch(agent), os.fsencode(self.root))

    def switch_off(self, agent: str) -> None:
        """Stop reviewing the agent's turns, and delete what was kept for it."""
        self._switch(agent).unlink(missing_ok=True)
        is_last = not any(self.folder.glob("*.on"))
        for folder in [self.folder] if is_last else self.folder.glob(f"sessions/{agent}-*"):
            shutil.rmtree(folder, ignore_errors=True)

    def session(self, agent: str, session_id: str) -> HookSessionState:
        name = f"{agent}-{_digest(session_id.encode(errors='replace'))}"
        return HookSessionState(self.root, self.folder / "sessions" / name)

    def turns(self, besides: HookSessionState | None = None) -> Iterator[TurnState]:
        """Yield the latest turn of each session."""
        for folder in self.folder.glob("sessions/*"):
            is_wanted = not besides or folder != besides.folder
            if is_wanted and (turn := HookSessionState(self.root, folder).turn()):
                yield turn

    def delete_idle_sessions(self) -> None:
        for folder in self.folder.glob("sessions/*"):
            with suppress(FileNotFoundError):
                if folder.stat().st_mtime < time.time() - IDLE_SESSION_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)

    def log(self) -> ReviewLog:
        stored = _read(self.folder / "log.json")
        log = ReviewLog(**stored) if stored else ReviewLog([], [], {})
        recent = [began for began in log.times if abs(time.time() - began) < 3600]
        return ReviewLog(recent, [(path, old, new) for path, old, new in log.changes], log.outcomes)

    def save_log(self, log: ReviewLog) -> None:
        """Save the log. The caller must hold `lock`."""
        _write_json(
            self.folder / "log.json", log._asdict() | {"changes": log.changes[-CHANGES_KEPT:]}
        )

    def _switch(self, agent: str) -> Path:
        return self.folder / f"{agent}.on"


def is_on_anywhere(agent: str) -> bool:
    """Return whether any checkout still has this agent's turns reviewed."""
    roots = (Path(os.fsdecode(file.read_bytes())) for file in _state_folder().glob(f"*/{agent}.on"))
    return any(root.exists() for root in roots)


def _is_a_worktree(folder: Path) -> bool:
    """Return whether `git worktree add` made the folder. A submodule has a .git file too."""
    try:
        return Path(os.fsdecode((folder / ".git").read_bytes())).parent.name == "worktrees"
    except OSError:
        return False


def _state_folder() -> Path:
    return data_folder() / "turns-v1"


def _read(file: Path) -> dict[str, Any] | None:
    """Read a JSON file. Returns None if it is missing, or if a crash cut it short."""
    try:
        stored: dict[str, Any] = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return stored


def _write_json(file: Path, values: dict[str, Any]) -> None:
    private_folder(file.parent)
    replace_file(file, json.dumps(values), durable=False)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
