"""What each of the crew's operations takes. `client.perform` carries one out."""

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
    """A check whose error gives `advice`, as pydantic's own would give the pattern."""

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
    @classmethod
    def returns(cls) -> type[R]:
        given = (getattr(base, "__pydantic_generic_metadata__", {}) for base in cls.__mro__)
        result: type[R] = next(each["args"][0] for each in given if each.get("args"))
        return result


class Status(CrewRequest[results.CrewStatus]):
    pass


class Watch(CrewRequest[results.Changed]):
    """Returns once anything has changed, or after 25 seconds."""

    after: int | None = Field(None, description="The revision last seen. Null returns at once.")


class Shutdown(CrewRequest[results.Acknowledged]):
    pass


class Start(CrewRequest[results.CrewSession]):
    persona: Name = DEFAULT_PERSONA
    task: Text
    folder: Name = Field(description="The project's absolute path.")
    title: Text | None = None
    target: Name | None = Field(None, description="Instead of the persona's.")
    access: Access | None = Field(None, description="Less than the persona's; never more.")
    sender: Name = Field("user", description="Who the task is recorded as coming from.")
    id: Id | None = Field(None, description="The new session's. A repeat starts nothing.")


class ListSessions(CrewRequest[results.CrewSessions]):
    """With `words` or `state`, only the sessions that fit and those above them."""

    folder: Name | None = Field(None, description="Only those in or below it.")
    words: str = Field("", max_length=1000, description="Each is in its title, label or folder.")
    state: results.State | None = None
    limit: int = Field(100, ge=1, le=5000, description="Trees.")


class Show(CrewRequest[results.Transcript]):
    session: Name = Field(description="Its id, or the start of it.")
    after: int = Field(0, ge=0, lt=2**31, description="The number of the last entry already held.")


class Send(CrewRequest[results.CrewSession]):
    """From the user, it also answers the session's open questions and renews its budget."""

    session: Name
    text: Text
    sender: Name = "user"
    id: Id | None = Field(None, description="The message's. A repeat sends nothing.")


class Stop(CrewRequest[results.CrewSession]):
    """Ends it and those below it. A message starts it again."""

    session: Name


class Delete(CrewRequest[results.Acknowledged]):
    """Removes a whole tree that is not working, with its logs."""

    session: Name


class Diff(CrewRequest[results.TurnDiff]):
    """Shows what one turn did to files."""

    session: Name
    turn: int | None = Field(None, description="Null is the last that changed a file.")


class Undo(CrewRequest[results.Undone]):
    """Takes one turn's changes out of the files, and keeps later edits. A conflict does nothing."""

    session: Name
    turn: int | None = Field(None, description="Null is the last that has something to undo.")
    uncertain: bool = Field(False, description="Also what changed while its commands ran.")
    unsaved: list[str] = Field([], description="The real paths of an editor's unsaved files.")


class Inbox(CrewRequest[results.Asks]):
    pass


class Answer(CrewRequest[results.CrewSession]):
    ask: Name
    text: Text


class Decide(CrewRequest[results.CrewSession]):
    ask: Name
    allow: bool
    reason: Text | None = None


class ListPersonas(CrewRequest[results.Personas]):
    pass


class SavePersona(CrewRequest[Persona]):
    """Only the fields that differ from `base` are changed, and only if nobody else changed them."""

    persona: Persona
    base: Persona | None = Field(None, description="As it was read. Null for a new persona.")


class RemovePersona(CrewRequest[results.Removed]):
    name: Name


class DraftPersona(CrewRequest[Persona]):
    """The assistant writes one, or revises `current`. Nothing is saved."""

    name: Name
    wish: Text
    current: Persona | None = None
    target: Name | None = None


class ListMissions(CrewRequest[results.Missions]):
    pass


class SaveMission(CrewRequest[results.Mission]):
    """Only the fields that differ from `base` are changed, and only if nobody else changed them."""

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
    name: Name
    paused: bool = True


class RunMission(CrewRequest[results.Mission]):
    name: Name


class RemoveMission(CrewRequest[results.Acknowledged]):
    name: Name


class ListPages(CrewRequest[results.Pages]):
    pass


class ReadPage(CrewRequest[Page]):
    name: Name
    revision: Name | None = Field(None, description="One from its history. Null is the latest.")


class WritePage(CrewRequest[Page]):
    name: Name
    text: str
    base: Name | None = Field(None, description="The revision that was read. Null for a new page.")


class RemovePage(CrewRequest[results.Acknowledged]):
    name: Name


class PageHistory(CrewRequest[results.Revisions]):
    name: Name


class SearchWiki(CrewRequest[results.PageHits]):
    query: Text


class ListMemories(CrewRequest[results.Memories]):
    persona: Name | None = None


class Forget(CrewRequest[results.Acknowledged]):
    memory: Name


class Render(CrewRequest[results.Rendered]):
    """Markdown as HTML that loads and runs nothing."""

    texts: list[str] = Field(max_length=1000)
    page: Name | None = Field(None, description="The wiki page that relative links start from.")


# Those that change nothing and spend nothing.
READ_ONLY = (
    *(Status, Watch, ListSessions, Show, Inbox, ListPersonas, ListMissions),
    *(ListPages, ReadPage, PageHistory, SearchWiki, ListMemories, Render),
)
