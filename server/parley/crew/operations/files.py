"""Operations on personas and the wiki. These are plain files, so they need no daemon."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from parley.core.errors import UsageError
from parley.crew import personas, results
from parley.crew import requests as r
from parley.crew.personas import Persona, skills
from parley.crew.results import Page
from parley.crew.settings import crew_settings

if TYPE_CHECKING:
    from parley.crew.wiki import Wiki


async def list_personas(_: r.ListPersonas) -> results.Personas:
    found, problems = personas.load_all()
    known = skills.all_names()
    problems += [
        f"The persona {each.name} names {glob!r}, which matches no skill."
        for each in found
        for glob in skills.unmatched_globs(each, known)
    ]
    origins = {each.name: personas.origin(each.name) or "yours" for each in found}
    return results.Personas(personas=found, origins=origins, problems=problems, skills=known)


async def save_persona(request: r.SavePersona) -> Persona:
    if request.persona.target != (request.base and request.base.target):
        personas.check_agent(request.persona.target)
    _check_skills(request.persona, request.base)
    personas.save(personas.merge_changes(request.persona, request.base))
    return personas.load(request.persona.name)


def _check_skills(persona: Persona, base: Persona | None) -> None:
    """Refuse a new glob that matches nothing. An old one may be for another machine's skill."""
    known = skills.all_names()
    old = skills.unmatched_globs(base, known) if base else []
    if new := [glob for glob in skills.unmatched_globs(persona, known) if glob not in old]:
        raise UsageError(
            f"No skill matches {' or '.join(map(repr, new))}.",
            f"Put commas between names, and choose from {', '.join(known)}.",
        )


async def remove_persona(request: r.RemovePersona) -> results.Removed:
    is_last = personas.origin(request.name) == "yours"  # no built-in takes its place
    if is_last and (names := await anyio.to_thread.run_sync(_missions_of, request.name)):
        raise UsageError(
            f"These missions need {request.name}: {', '.join(names)}.",
            "Give them another persona, or remove them, first.",
        )
    return results.Removed(kept_in=str(personas.remove(request.name)))


def _missions_of(persona: str) -> list[str]:
    """List the missions that use a persona. It reads the database, as the daemon may be down."""
    place = crew_settings().database_location
    if not find_spec("sqlalchemy") or (isinstance(place, Path) and not place.exists()):
        return []  # no crew has run here
    from parley.crew.state import missions
    from parley.crew.store import CrewStore

    with closing(CrewStore(place)) as store, store.reading() as db:
        return [mission.name for mission in missions.find_all(db, persona=persona)]


async def draft_persona(request: r.DraftPersona) -> Persona:
    from parley.crew.personas.drafts import draft
    from parley.engine.project import Project, empty_folder
    from parley.engine.storage.database import Database

    with closing(Database()) as database:
        project = Project(empty_folder(database), database)
        return await draft(
            project, request.wish, name=request.name, current=request.current, target=request.target
        )


async def list_pages(_: r.ListPages) -> results.Pages:
    return results.Pages(pages=await _open_wiki().pages())


async def read_page(request: r.ReadPage) -> Page:
    if request.revision:
        return await _open_wiki().read_revision(request.name, request.revision)
    return await _open_wiki().read(request.name)


async def write_page(request: r.WritePage) -> Page:
    return await _open_wiki().write(request.name, request.text, author="user", base=request.base)


async def remove_page(request: r.RemovePage) -> results.Acknowledged:
    await _open_wiki().remove(request.name, author="user")
    return results.Acknowledged()


async def page_history(request: r.PageHistory) -> results.Revisions:
    return results.Revisions(revisions=await _open_wiki().history(request.name))


async def search_wiki(request: r.SearchWiki) -> results.PageHits:
    return results.PageHits(hits=await _open_wiki().search(request.query))


def _open_wiki() -> "Wiki":
    from parley.crew.wiki import Wiki

    return Wiki(crew_settings().wiki_folder)


OPERATIONS: dict[type, Callable[[Any], Awaitable[Any]]] = {
    r.ListPersonas: list_personas,
    r.SavePersona: save_persona,
    r.RemovePersona: remove_persona,
    r.DraftPersona: draft_persona,
    r.ListPages: list_pages,
    r.ReadPage: read_page,
    r.WritePage: write_page,
    r.RemovePage: remove_page,
    r.PageHistory: page_history,
    r.SearchWiki: search_wiki,
}
