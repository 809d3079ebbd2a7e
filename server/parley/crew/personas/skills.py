"""Skills: Parley's own groups of tools, and the user's folders in the Agent Skills format."""

import logging
from typing import NamedTuple

from parley.core.errors import UsageError
from parley.core.paths import config_file
from parley.core.text import fenced
from parley.crew.personas import Persona, read_prompt_file

BUILT_IN = ("todos", "ask", "spawn", "delegate", "consult", "message", "memory", "wiki")

logger = logging.getLogger(__name__)


class Skill(NamedTuple):
    """One of the user's skills, read from its SKILL.md."""

    name: str  # of its folder
    description: str
    text: str


def available(persona: Persona) -> list[Skill]:
    """Return the user's skills that `persona` may use. Unreadable ones are logged and skipped."""
    from parley.convert import markup

    skills = []
    for file in sorted((config_file().parent / "skills").glob("[!.]*/SKILL.md")):
        if not persona.may(name := file.parent.name):
            continue
        try:
            page = markup.parse(read_prompt_file(file))
        except UsageError as error:
            logger.warning("The skill %s is left out. %s", name, error)
        else:
            description = " ".join(str(page.fields.get("description", "")).split())
            skills.append(Skill(name, description, page.body))
    return skills


def all_names() -> list[str]:
    """List the names of the built-in skills and the user's."""
    return [*BUILT_IN, *(skill.name for skill in available(Persona(name="anyone")))]


def unmatched_globs(persona: Persona, known: list[str]) -> list[str]:
    """Return the persona's allowed and denied globs that match no skill."""
    return [
        glob
        for glob in (*persona.allow, *persona.deny)
        if not any(map(Persona(name=persona.name, allow=[glob]).may, known))
    ]


def prompt_section(skills: list[Skill]) -> str:
    """Return the section of a prompt that holds `skills`, or "" if there are none."""
    return "\n\n".join(
        f"# Skill: {skill.name}\n\n{skill.description}\n\n{fenced(skill.text, 'markdown')}"
        for skill in skills
    )
