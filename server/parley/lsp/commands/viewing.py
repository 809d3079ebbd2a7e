"""What a client needs in order to draw a run of any kind."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from pydantic import Field

from parley.core.model import Model
from parley.core.paths import inside
from parley.core.text import printable
from parley.engine import report
from parley.engine.project import repository
from parley.engine.requests import Exchange, Question, Selection
from parley.engine.results import AnyResult
from parley.lsp.session import Arguments, Session, command

MOST_MENTIONS = 2000
LONGEST_PATH = 1024

_CODE_SPAN = re.compile(r"`([^`\n]+?)(?::\d+(?:-\d+)?)?`")
_WORD = re.compile(r"(?:\b[A-Za-z]:)?[\w./\\@+-]+")


class ViewArguments(Arguments):
    run: str


class RunView(Model):
    result: AnyResult
    summary: str = Field(description="How the run stands, in a sentence.")
    outcome: str = Field(description="Markdown from models. Render it without HTML or images.")
    question: str | None = Field(description="In full, where the title has only its start.")
    about: Selection | None = Field(description="The code that the question is about.")
    earlier: list[Exchange] = Field(description="The conversation that the run follows up.")
    files: dict[str, str] = Field(description="The URI of each project file that is mentioned.")


@command("parley.view")
async def view(session: Session, arguments: ViewArguments) -> RunView:
    """Get a run with its outcome in words, and the files that it mentions."""
    result = session.runs.result(arguments.run).model_copy(deep=True)
    request = session.runs.history.request(arguments.run)
    asked = request if isinstance(request, Question) else Question(prompt="")
    root = repository(Path(result.folder)) or Path(result.folder)
    if (about := asked.selection) and Path(about.path).is_relative_to(root):
        about.path = Path(about.path).relative_to(root).as_posix()
    texts = _texts([asked.model_dump(exclude={"buffers"}), result.model_dump()])
    return RunView.model_construct(
        result=result,  # type: ignore[arg-type]
        summary=report.summary(result),
        outcome="\n\n".join(report.outcome(result, printable)),
        question=asked.prompt or None,
        about=about,
        earlier=asked.earlier,
        files=await asyncio.to_thread(_mentioned_files, root, texts),
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _mentioned_files(root: Path, texts: Iterable[str]) -> dict[str, str]:
    mentions = dict.fromkeys(
        mention
        for text in texts
        for mention in (text, *_CODE_SPAN.findall(text), *_words(text))
        if len(mention) <= LONGEST_PATH and re.search(r"[./]\w", mention)
        # On Windows, merely looking at \\host\share would contact that host.
        if Path(os.path.normpath(root / mention)).is_relative_to(root)
    )
    return {
        mention: file.as_uri()
        for mention in islice(mentions, MOST_MENTIONS)
        if (file := inside(root, mention)) and os.path.isfile(file)  # noqa: PTH113 (never raises)
    }


def _words(text: str) -> Iterator[str]:
    return (word.rstrip(".") for word in _WORD.findall(text))
