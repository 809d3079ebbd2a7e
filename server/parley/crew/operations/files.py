"""Operations on personas and the wiki. These are plain files, so they need no daemon."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from parley.crew import personas, results
from parley.crew import requests as r
from parley.crew.personas import Persona, skills
from parley.crew.results import Page
from parley.crew.settings import crew_settings

if TYPE_CHECKING:
    from parley.crew.wiki import Wiki


async def list_personas(_: r.ListPersonas) -> results.Personas:
    found, problems = personas.listing()
    own = [skill.name for skill in skills.available(Persona(name="anyone"))]
    origins = {each.name: personas.origin(each.name) or "yours" for each in found}
    return results.Personas(
        personas=found, origins=origins, problems=problems, skills=[*skills.BUILT_IN, *own]
    )


async def save_persona(request: r.SavePersona) -> Persona:
    if request.persona.target != (request.base and request.base.target):
        personas.check_agent(request.persona.target)
    personas.save(personas.merged(request.persona, request.base))
    return personas.load(request.persona.name)


async def remove_persona(request: r.RemovePersona) -> results.Removed:
    return results.Removed(kept_in=str(personas.remove(request.name)))


async def draft_persona(request: r.DraftPersona) -> Persona:
    from parley.crew.personas.drafting import draft
    from parley.engine.database import Database
    from parley.engine.project import Project, empty_folder

    with closing(Database()) as database:
        project = Project(empty_folder(database), database)
        return await draft(
            project, request.wish, name=request.name, current=request.current, target=request.target
        )


async def list_pages(_: r.ListPages) -> results.Pages:
    return results.Pages(pages=await _wiki().pages())


async def read_page(request: r.ReadPage) -> Page:
    if request.revision:
        return await _wiki().read_revision(request.name, request.revision)
    return await _wiki().read(request.name)


async def write_page(request: r.WritePage) -> Page:
    return await _wiki().write(request.name, request.text, author="user", base=request.base)


async def remove_page(request: r.RemovePage) -> results.Acknowledged:
    await _wiki().remove(request.name, author="user")
    return results.Acknowledged()


async def page_history(request: r.PageHistory) -> results.Revisions:
    return results.Revisions(revisions=await _wiki().history(request.name))


async def search_wiki(request: r.SearchWiki) -> results.PageHits:
    return results.PageHits(hits=await _wiki().search(request.query))


def _wiki() -> "Wiki":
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
