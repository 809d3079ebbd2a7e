"""The seam between the engine and any agent's store of sessions."""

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
    """Where to look. A store may find more than is asked for."""

    folders: Sequence[str]  # one folder's spellings or, if `everywhere`, all that are known
    everywhere: bool = False


class FoundSession(NamedTuple):
    key: str  # what its store needs to find it again
    updated_ns: int
    revision: int  # changes with the content, even within one tick of the clock
    problem: str | None = None  # why it is not to be read


class SessionHeader(NamedTuple):
    id: str
    folder: str
    title: str  # whole, and empty if the first prompt is lost
    branch: str | None
    size: int


class NewTurns(NamedTuple):
    turns: Iterator[SessionTurn]
    mark: str  # where the next reading can go on from
    from_start: bool


class SessionDraft(NamedTuple):
    """A session that is yet to be written."""

    id: str
    files: Mapping[Path, str]
    import_args: tuple[str, ...] = ()  # if given, the agent takes in the files and they can go


class StoreError(Exception):
    """Why a session or a whole store cannot be read."""


class SessionStore(ABC):
    """One agent's sessions, as its variables place them. It only ever reads.

    Its methods raise `StoreError` or `OSError`.
    """

    home: str  # tells two stores apart
    in_projects = False  # whether it keeps sessions in each project, rather than in one place
    writable = True  # whether it has `draft`

    @abstractmethod
    def __init__(self, env: Mapping[str, str]) -> None: ...

    @abstractmethod
    def scan(self, scope: ScanScope, ignored: Container[str]) -> Iterator[FoundSession]:
        """What is there now, but for the `ignored` keys."""

    def folder(self, key: str) -> str | None:
        """The session's folder, if that is much quicker to read than its head."""
        return None

    @abstractmethod
    def head(self, key: str) -> SessionHeader | None:
        """None for what is no conversation of the user's."""

    def unlisted(self, scope: ScanScope) -> str | None:
        """A notice that counts the sessions which `scan` leaves out on purpose, if any."""
        return None

    def message_count(self, key: str) -> int | None:
        """How many messages it holds, those of tools included, if that is quick to count."""
        return None

    @abstractmethod
    def forward(self, key: str) -> Iterator[SessionTurn]:
        """The conversation as it now stands, without what the user took back."""

    @abstractmethod
    def backward(self, key: str) -> Iterator[SessionTurn]:
        """The same from its end, reading no more than is taken."""

    def turns_since(self, key: str, mark: str = "") -> NewTurns:
        """All that was said since `mark`, taken back or not, reading no more than is taken."""
        return NewTurns(self.forward(key), "", from_start=True)

    def draft(self, folder: str, turns: Sequence[SessionTurn]) -> SessionDraft:
        """A new session of these turns, which are the user's and the assistant's in turn."""
        raise NotImplementedError

    def resume_id(self, session: str) -> str:
        """What the agent is told, so that it resumes `session`."""
        return session

    def reading(self, file: Path) -> tuple[str, ...]:
        """Arguments that put `file` before the model, for an agent that takes no first prompt."""
        return ()
