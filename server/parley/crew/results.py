"""What the crew's operations return. Times are Unix seconds."""

from typing import Literal

from pydantic import Field

from parley.adapters.base import Access
from parley.core.model import Model
from parley.crew.personas import Origin, Persona
from parley.crew.settings import Budget, DailyCap

State = Literal[
    "Running", "Idle", "Dormant", "AwaitingHuman", "AwaitingPeer", "AwaitingApproval", "Done"
]
EntryKind = Literal["message", "reply", "tool", "event", "brief"]

HELD_AT_CAP = (
    "It will go on when the cap allows."  # the end of the note of a session at the daily cap
)


class Todo(Model):  # a docstring here would be sent to agents, in the schema of set_todos
    text: str = Field(min_length=1, max_length=1000)
    done: bool = False


class ListedSession(Model):
    """A session, as a list shows it."""

    id: str
    root: str = Field(description="The session at the top of its tree.")
    parent: str | None
    persona: str
    title: str
    folder: str
    target: str | None = Field(description="Null is the persona's own.")
    access: Access
    thread: str | None = Field(description="CHANNEL:CONVERSATION, where its human is reached.")
    created: float
    updated: float
    state: State
    note: str = Field(description="Why it is in that state, where that is not plain.")
    turn: int = Field(description="How many turns it has begun.")
    stopped: bool = Field(description="Whether it is Done because the user stopped it.")

    @property
    def is_held_at_cap(self) -> bool:
        """Whether it waits because the crew has reached its daily cap."""
        return self.note.endswith(HELD_AT_CAP)

    @property
    def is_progressing(self) -> bool:
        """Whether it is working, or will soon go on without the user."""
        return self.state in ("Running", "Idle", "AwaitingPeer") and not self.is_held_at_cap


class CrewSession(ListedSession):
    """A session, with its todos and its latest reply."""

    todos: list[Todo]
    result: str = Field(description="What it last said.")


class CrewSessions(Model):
    """A list of sessions."""

    sessions: list[ListedSession] = Field(description="Newest tree first, parents before children.")
    more: bool = Field(description="Whether older trees were left out.")


class Entry(Model):
    """One item of a session's log, which is never rewritten."""

    number: int
    at: float
    kind: EntryKind = Field(
        description="A message to it, its reply, its use of a tool, an event, or a brief."
    )
    sender: str = Field(description="user, crew, PERSONA#SESSION, CHANNEL:SENDER or mission:NAME.")
    why: str
    text: str
    is_markdown: bool = Field(
        description="Whether an agent wrote it as prose. If not, it is exact."
    )


class Ask(Model):
    """A question or an approval that a session needs from the user."""

    id: str
    session: str
    persona: str
    title: str = Field(description="The session's.")
    folder: str
    at: float
    kind: Literal["question", "approval"]
    text: str
    detail: str = Field(description="The exact action, which a person must see whole to approve.")


class Asks(Model):
    """The open questions and approvals."""

    asks: list[Ask] = Field(description="Oldest first.")


class Used(Model):
    """The turns, working time and US dollars that agents have used."""

    turns: int
    seconds: float
    cost: float


class ChangedTurn(Model):
    """The files that one turn changed, named from its session's folder."""

    turn: int
    files: list[str] = []
    uncertain: list[str] = Field([], description="Changed while a command ran, perhaps not by it.")
    left_out: list[str] = Field([], description="Changed, but too large or too many to keep.")
    undone: bool = False
    uncertain_undone: bool = False

    def can_undo(self, *, uncertain: bool) -> bool:
        has_uncertain = bool(uncertain and self.uncertain and not self.uncertain_undone)
        return has_uncertain or bool(self.files and not self.undone)


class TurnDiff(ChangedTurn):
    """A turn's changes, as `git apply` takes them in the session's folder."""

    session: str
    folder: str
    diff: str
    uncertain_diff: str


class Undone(Model):
    """What an undo did."""

    turn: int
    files: list[str]
    kept: list[str] = Field(description="Those with uncertain or left-out changes, which stay.")


class Transcript(Model):
    """A session, with a page of its log and what it waits for."""

    session: CrewSession
    entries: list[Entry]
    more: bool = Field(description="Whether there are later entries to ask for.")
    draft: str = Field(description="What it is saying now.")
    asks: list[Ask]
    changes: list[ChangedTurn] = Field(description="The turns that changed files, oldest first.")
    used: Used = Field(description="In its whole life.")
    is_at_work: bool = Field(description="Whether it, or a session below it, has work pending.")


class CrewStatus(Model):
    """What the crew is doing, and what it has used of its limits."""

    database: Literal["SQLite", "PostgreSQL"]
    states: dict[State, int]
    asks: int
    today: Used = Field(description="In the last 24 hours.")
    daily: DailyCap
    budget: Budget
    channels: dict[str, str] = Field(description="For each, what is wrong with it, or nothing.")


class Changed(Model):
    """The crew's revision number, which goes up at each change."""

    revision: int


class Acknowledged(Model):
    """The result of an operation that has nothing to return."""


class Removed(Model):
    """The result of removing a persona."""

    kept_in: str = Field(description="Where its files were set aside.")


class Personas(Model):
    """The personas, and the problems with their files."""

    personas: list[Persona]
    origins: dict[str, Origin] = Field(description="By name. A built-in one cannot be removed.")
    problems: list[str] = Field(description="About those that have a fault.")
    skills: list[str] = Field(description="All that a persona could be allowed.")


class Mission(Model):
    """A task that a persona does on a schedule."""

    name: str
    cron: str
    timezone: str
    persona: str
    prompt: str
    folder: str
    reuse: bool
    thread: str | None
    paused: bool
    next_at: float | None
    last_at: float | None
    session: str | None = Field(description="That of its last run.")
    note: str = Field(description="What happened the last time that it was due.")


class Missions(Model):
    """A list of missions."""

    missions: list[Mission]


class PageInfo(Model):
    """A wiki page, as a list shows it."""

    name: str
    title: str
    updated: float


class Page(Model):
    """A wiki page's text at one revision."""

    name: str
    text: str
    revision: str = Field(description="Give it as the base of your next write.")


class Revision(Model):
    """One commit in a wiki page's history."""

    revision: str
    author: str
    created: float
    summary: str


class PageHit(Model):
    """A wiki page that matches a search."""

    name: str
    title: str
    excerpt: str


class Pages(Model):
    """A list of wiki pages."""

    pages: list[PageInfo]


class PageHits(Model):
    """The pages that match a search, best first."""

    hits: list[PageHit]


class Revisions(Model):
    """A wiki page's history, newest first."""

    revisions: list[Revision]


class Memory(Model):
    """A fact that a persona remembers about a project."""

    id: str
    persona: str
    folder: str
    text: str
    created: float


class Memories(Model):
    """A list of memories, newest first."""

    memories: list[Memory]


class Rendered(Model):
    """The HTML of some Markdown texts."""

    html: list[str] = Field(description="One for each text.")
