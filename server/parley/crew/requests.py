"""The request of each of the crew's operations. `client.perform` runs one."""

import re
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, Field, StringConstraints

from parley.adapters.base import Access
from parley.core.model import InputModel, Model
from parley.core.text import storable
from parley.crew import results
from parley.crew.personas import Persona
from parley.crew.results import Page

R = TypeVar("R", bound=Model)

DEFAULT_PERSONA = "lead"
MAX_MESSAGE_CHARACTERS = 200_000


def _matching(pattern: str, advice: str) -> AfterValidator:
    """Make a check for `pattern`, whose error gives `advice` instead of the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_MESSAGE_CHARACTERS),
    AfterValidator(storable),
]
Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=1000),
    _matching(r"[^\x00]+", "it must not hold a NUL character"),
]
MissionName = Annotated[
    str,
    _matching(
        r"\w[\w.-]{0,63}", "use up to 64 letters, digits, dots, - and _, with no dot or - first"
    ),
]
Id = Annotated[str, _matching("[0-9a-f]{10}", "use ten of 0-9 and a-f")]


class CrewRequest(InputModel, Generic[R]):
    """The base of every request. `R` is the type of its result."""

    @classmethod
    def returns(cls) -> type[R]:
        """Return the class of this request's result."""
        given = (getattr(base, "__pydantic_generic_metadata__", {}) for base in cls.__mro__)
        result: type[R] = next(each["args"][0] for each in given if each.get("args"))
        return result


class Status(CrewRequest[results.CrewStatus]):
    """Report the crew's sessions, usage and channels."""


class Watch(CrewRequest[results.Changed]):
    """Wait until anything has changed, or for 25 seconds."""

    after: int | None = Field(None, description="The revision last seen. Null returns at once.")


class Shutdown(CrewRequest[results.Acknowledged]):
    """Stop the daemon."""


class Start(CrewRequest[results.CrewSession]):
    """Give a task to a persona, in a new session."""

    persona: Name = DEFAULT_PERSONA
    task: Text
    folder: Name = Field(description="The project's absolute path.")
    title: Text | None = None
    target: Name | None = Field(None, description="Instead of the persona's.")
    access: Access | None = Field(None, description="Less than the persona's; never more.")
    sender: Name = Field("user", description="Who the task is recorded as coming from.")
    id: Id | None = Field(None, description="The new session's. A repeat starts nothing.")


class ListSessions(CrewRequest[results.CrewSessions]):
    """List sessions. With `words` or `state`, list only the matches and their ancestors."""

    folder: Name | None = Field(None, description="Only those in or below it.")
    words: str = Field("", max_length=1000, description="Each is in its title, label or folder.")
    state: results.State | None = None
    limit: int = Field(100, ge=1, le=5000, description="Trees.")


class Show(CrewRequest[results.Transcript]):
    """Return a page of a session's transcript."""

    session: Name = Field(description="Its id, or the start of it.")
    after: int = Field(0, ge=0, lt=2**31, description="The number of the last entry already held.")


class Send(CrewRequest[results.CrewSession]):
    """Send a session a message. The user's also answers its questions, and renews its budget."""

    session: Name
    text: Text
    sender: Name = "user"
    id: Id | None = Field(None, description="The message's. A repeat sends nothing.")


class Stop(CrewRequest[results.CrewSession]):
    """Stop a session and those below it. A message starts it again."""

    session: Name


class Delete(CrewRequest[results.Acknowledged]):
    """Delete a whole tree of sessions that has no pending work, with its logs."""

    session: Name


class Diff(CrewRequest[results.TurnDiff]):
    """Show what one turn did to files."""

    session: Name
    turn: int | None = Field(None, description="Null means the last turn that changed a file.")


class Undo(CrewRequest[results.Undone]):
    """Revert one turn's changes to files, keeping later edits. On a conflict, no file changes."""

    session: Name
    turn: int | None = Field(None, description="Null means the last turn with changes to undo.")
    uncertain: bool = Field(
        False,
        description="Also revert what changed while the turn's commands ran, whoever changed it.",
    )
    unsaved: list[str] = Field([], description="The real paths of an editor's unsaved files.")


class Inbox(CrewRequest[results.Asks]):
    """List the open questions and approvals."""


class Answer(CrewRequest[results.CrewSession]):
    """Answer a question."""

    ask: Name
    text: Text


class Decide(CrewRequest[results.CrewSession]):
    """Approve or deny an action."""

    ask: Name
    allow: bool
    reason: Text | None = None


class ListPersonas(CrewRequest[results.Personas]):
    """List the personas."""


class SavePersona(CrewRequest[Persona]):
    """Add a persona, or save the fields that differ from `base` if nobody else changed them."""

    persona: Persona
    base: Persona | None = Field(None, description="As it was read. Null for a new persona.")


class RemovePersona(CrewRequest[results.Removed]):
    """Set a persona's files aside."""

    name: Name


class DraftPersona(CrewRequest[Persona]):
    """Have the assistant write a persona, or revise `current`. Nothing is saved."""

    name: Name
    wish: Text
    current: Persona | None = None
    target: Name | None = None


class ListMissions(CrewRequest[results.Missions]):
    """List the missions."""


class SaveMission(CrewRequest[results.Mission]):
    """Add a mission, or save the fields that differ from `base` if nobody else changed them."""

    name: MissionName
    cron: Name
    timezone: Name | None = Field(None, description="Such as Europe/Paris. The daemon's if unset.")
    persona: Name = DEFAULT_PERSONA
    prompt: Text
    folder: Name
    reuse: bool = Field(False, description="One session for every run, not a fresh one for each.")
    thread: Name | None = Field(None, description="CHANNEL:CONVERSATION, to report and ask in.")
    base: results.Mission | None = Field(None, description="As it was read. Null for a new one.")


class PauseMission(CrewRequest[results.Mission]):
    """Pause or resume a mission."""

    name: Name
    paused: bool = True


class RunMission(CrewRequest[results.Mission]):
    """Run a mission now."""

    name: Name


class RemoveMission(CrewRequest[results.Acknowledged]):
    """Remove a mission. Its sessions stay."""

    name: Name


class ListPages(CrewRequest[results.Pages]):
    """List the wiki's pages."""


class ReadPage(CrewRequest[Page]):
    """Read a wiki page."""

    name: Name
    revision: Name | None = Field(None, description="One from its history. Null is the latest.")


class WritePage(CrewRequest[Page]):
    """Add or change a wiki page. Changes made since `base` are merged."""

    name: Name
    text: str
    base: Name | None = Field(None, description="The revision that was read. Null for a new page.")


class RemovePage(CrewRequest[results.Acknowledged]):
    """Remove a wiki page. Its history stays."""

    name: Name


class PageHistory(CrewRequest[results.Revisions]):
    """List a wiki page's revisions, newest first."""

    name: Name


class SearchWiki(CrewRequest[results.PageHits]):
    """Find wiki pages, the best match first."""

    query: Text


class ListMemories(CrewRequest[results.Memories]):
    """List the memories of one persona, or of all."""

    persona: Name | None = None


class Forget(CrewRequest[results.Acknowledged]):
    """Delete one memory, by its id."""

    memory: Name


class Render(CrewRequest[results.Rendered]):
    """Render Markdown as HTML that loads and runs nothing."""

    texts: list[str] = Field(max_length=1000)
    page: Name | None = Field(None, description="The wiki page that relative links start from.")


# The requests that change nothing and spend nothing.
READ_ONLY = (
    Status,
    Watch,
    ListSessions,
    Show,
    Inbox,
    ListPersonas,
    ListMissions,
    ListPages,
    ReadPage,
    PageHistory,
    SearchWiki,
    ListMemories,
    Render,
)
