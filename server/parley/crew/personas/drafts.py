"""Has the assistant persona write or revise a persona."""

import re

from parley.core.errors import ParleyError, UsageError
from parley.core.text import fenced, printable
from parley.crew import personas
from parley.crew.personas import Persona
from parley.engine.project import Project
from parley.engine.questions.ask import AskRun
from parley.engine.requests import AskRequest

_FIELDS = ("description", "soul", "instructions")


async def draft(
    project: Project, wish: str, *, name: str, current: Persona | None, target: str | None
) -> Persona:
    """Have an agent write a persona from `wish`, or revise `current`. Nothing is saved."""
    personas.check_name(name)
    if not wish.strip():
        raise UsageError("The wish is empty.", "Say what the persona should be good at.")
    assistant = personas.load("assistant")
    prompt = _draft_prompt(assistant, wish, name, current)
    run = await AskRun.plan(project, AskRequest(prompt=prompt, agent=target or assistant.target))
    run.result.title = f"Draft the persona {name}"
    result = await run.execute()
    if result.status != "complete":
        failures = (attempt.error for attempt in result.attempts if attempt.error)
        raise ParleyError(next(failures, f"The draft was {result.status}."))
    texts = _parse_reply(printable(result.answer))
    # A revision may leave out what stays as it is.
    if not texts or (current is None and len(texts) < len(_FIELDS)):
        raise ParleyError(
            f"The reply of {result.panel[0]} is not a persona.",
            f"Read it with `parley runs show {result.run}`, or ask again.",
        )
    return (current or Persona(name=name)).model_copy(update={"name": name, **texts}, deep=True)


def _draft_prompt(assistant: Persona, wish: str, name: str, current: Persona | None) -> str:
    sections = [personas.prompt_section(assistant)]
    if current:
        sections += (f"# Its {text} now\n\n{fenced(getattr(current, text))}" for text in _FIELDS)
    form = "\n".join(f"<{text}>...</{text}>" for text in _FIELDS)
    task = f"{'Revise' if current else 'Write'} the persona {name}. Reply in just this form:"
    sections += [f"# What the user wants\n\n{fenced(wish)}", f"# Your task\n\n{task}\n\n{form}"]
    return "\n\n".join(sections)


def _parse_reply(reply: str) -> dict[str, str]:
    """Return the fields that the reply gives in tags. The last use of a tag counts."""
    texts = {}
    for tag in _FIELDS:
        before, closed, _ = reply.rpartition(f"</{tag}>")
        _, opened, text = before.rpartition(f"<{tag}>")
        if opened and closed and text.strip(". \n"):
            texts[tag] = re.sub(r"\s+", " ", text).strip() if tag == "description" else text.strip()
    return texts
