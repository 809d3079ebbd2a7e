"""The interface through which the engine reads any agent's saved sessions."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

Role = Literal["user", "assistant", "call", "output", "summary", "gap", "stop"]

RUN_BY_USER = "[Run by the user]"  # starts a call that the user made, in the agent's shell mode


class SessionTurn(NamedTuple):
    """One step of a conversation.

    A summary is the agent's own. A gap stands for lost turns. A stop is the error or the
    interruption that cut the agent's work short.
    """

    role: Role
    text: str
    files: tuple[str, ...] = ()  # those that a call changes
    steps: tuple[str, ...] | None = None  # what is left to do, if a call sets a plan
    edit: str = ""  # what a call changes in its files, as lines of a diff
    is_answer: bool = False  # the user said it to a tool, so it began no turn of the agent's
    call_id: str = ""  # pairs a call with its result, where the result does not name its tool
    takes_answer: bool = False  # this call's result can be trusted to hold the user's words
    whole_result: str = ""  # the tool result that an answer was taken from


class ScanScope(NamedTuple):
    """The folders whose sessions are wanted. A store may return others too."""

    folders: Sequence[str]  # one folder's spellings or, if `everywhere`, all that are known
    everywhere: bool = False


class FoundSession(NamedTuple):
    """A session that a scan has found, and that has not been read yet."""

    key: str  # identifies it within its store
    updated_ns: int
    revision: int  # changes with the content, even within one tick of the clock
    problem: str | None = None  # why it is not to be read


class SessionHeader(NamedTuple):
    """The facts about a session that a list shows."""

    id: str
    folder: str
    title: str  # whole, and empty if the first prompt is lost
    branch: str | None
    size: int


class NewTurns(NamedTuple):
    """The turns that were added to a session since an earlier read."""

    turns: Iterator[SessionTurn]
    mark: str  # where the next reading can go on from
    from_start: bool


class SessionDraft(NamedTuple):
    """The files of a new session, which have not been written yet."""

    id: str
    files: Mapping[Path, str]
    import_args: tuple[str, ...] = ()  # if given, the agent imports the files, which are temporary


class StoreError(Exception):
    """A session or a whole store cannot be read."""


class SessionStore(ABC):
    """Reads one agent's saved sessions from where its variables put them. It never writes.

    Its methods raise `StoreError` or `OSError`.
    """

    home: str  # the store's path, which tells two stores apart
    in_projects = False  # whether it keeps sessions in each project, rather than in one place
    writable = True  # whether it has `draft`

    @abstractmethod
    def __init__(self, env: Mapping[str, str]) -> None: ...

    @abstractmethod
    def scan(self, scope: ScanScope, ignored: Container[str]) -> Iterator[FoundSession]:
        """Yield the sessions that exist now, except those with the `ignored` keys."""

    def folder(self, key: str) -> str | None:
        """Return the session's folder, if that is much quicker to read than its header."""
        return None

    @abstractmethod
    def header(self, key: str) -> SessionHeader | None:
        """Read the session's header. Return None if it is not a conversation of the user's."""

    def unlisted_notice(self, scope: ScanScope) -> str | None:
        """Return a notice that counts the sessions which `scan` leaves out on purpose, if any."""
        return None

    def message_count(self, key: str) -> int | None:
        """Count its messages, including those of tools, if that is quick."""
        return None

    @abstractmethod
    def forward(self, key: str) -> Iterator[SessionTurn]:
        """Yield its turns in order, without those that the user undid."""

    @abstractmethod
    def backward(self, key: str) -> Iterator[SessionTurn]:
        """Yield the same turns last first, reading the file lazily."""

    def turns_since(self, key: str, mark: str = "") -> NewTurns:
        """Return the turns since `mark`, including undone ones. They are read lazily."""
        return NewTurns(self.forward(key), "", from_start=True)

    def draft(self, folder: str, turns: Sequence[SessionTurn]) -> SessionDraft:
        """Build a new session from turns that alternate between the user and the assistant."""
        raise NotImplementedError

    def resume_id(self, session: str) -> str:
        """Return the id to give the agent so that it resumes `session`."""
        return session

    def args_to_show(self, file: Path) -> tuple[str, ...]:
        """Return arguments that show `file` to the model, for an agent with no first prompt."""
        return ()
