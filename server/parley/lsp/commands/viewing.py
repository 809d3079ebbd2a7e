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
from parley.engine import phrases, report
from parley.engine.project import is_uri, repository
from parley.engine.requests import Exchange, Question, Selection
from parley.engine.results import AnyResult, ReviewResult
from parley.engine.review.ledger import Ledger
from parley.lsp.findings import Findings
from parley.lsp.session import Arguments, Session, command

MOST_MENTIONS = 2000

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
    outdated: list[str] = Field(description="The ids of findings that no longer mark any code.")


@command("parley.view")
async def view(session: Session, arguments: ViewArguments) -> RunView:
    """Get a run with its outcome in words, and the files that it mentions."""
    result = session.runs.result(arguments.run).model_copy(deep=True)
    request = session.runs.history.request(arguments.run)
    asked = request if isinstance(request, Question) else Question(prompt="")
    root = repository(Path(result.folder)) or Path(result.folder)
    if (about := asked.selection) and Path(about.path).is_relative_to(root):
        about.path = Path(about.path).relative_to(root).as_posix()
    outdated: list[str] = []
    if isinstance(result, ReviewResult):
        _set_aside_dismissed(result, session.findings.ledger, root)
        if result.status != "running":
            outdated = _follow_edits(result, session.findings, root)
    # The replies come last, so that the limit on mentions falls on them.
    said = [asked.model_dump(exclude={"buffers"}), result.model_dump(exclude={"attempts"})]
    mentions = _mentions([*said, *(attempt.text for attempt in result.attempts)])
    return RunView.model_construct(
        result=result,  # type: ignore[arg-type]
        summary=phrases.summary(result),
        outcome="\n\n".join(report.outcome(result, printable)),
        question=asked.prompt or None,
        about=about,
        earlier=asked.earlier,
        files=await asyncio.to_thread(_files, root, mentions),
        outdated=outdated,
    )


def _set_aside_dismissed(result: ReviewResult, ledger: Ledger, root: Path) -> None:
    """The saved result does not know what the user has dismissed since."""
    entries = ledger.entries(ledger.files_under(str(root), "dismissed"), "dismissed")
    reasons = {entry.finding.id: entry.finding.dismissal for entry in entries}
    for finding in result.findings:
        if finding.id in reasons:
            finding.status, finding.dismissal = "dismissed", reasons[finding.id]
            result.dismissed.append(finding)
    result.findings = [finding for finding in result.findings if finding.is_open]


def _follow_edits(result: ReviewResult, findings: Findings, root: Path) -> list[str]:
    """Move findings to where their code is now, and return the ids of those that have lost it."""
    findings.reload()
    outdated = []
    for finding in result.findings:
        if not (finding.path and finding.start_line):
            continue
        places = findings.places(finding.path if is_uri(finding.path) else str(root / finding.path))
        if places and (span := places.get(finding.id)):
            finding.start_line, finding.end_line = span.line + 1, span.end_line + 1
        elif places is not None:
            outdated.append(finding.id)
    return outdated


def _mentions(value: object) -> Iterator[str]:
    """Whatever in a JSON value may be a path: a field of that name, or a word like one."""
    if isinstance(value, str):
        words = (*_CODE_SPAN.findall(value), *(word.rstrip(".") for word in _WORD.findall(value)))
        yield from (word for word in words if re.search(r"[./]\w", word))
    elif isinstance(value, list):
        for item in value:
            yield from _mentions(item)
    elif isinstance(value, dict):
        yield from filter(None, [value.get("path")])
        yield from _mentions(list(value.values()))


def _files(root: Path, mentions: Iterable[str]) -> dict[str, str]:
    return {
        mention: file.as_uri()
        for mention in islice(dict.fromkeys(mentions), MOST_MENTIONS)
        # By its spelling first: on Windows, merely looking at a share would contact its host.
        if Path(os.path.normpath(root / mention)).is_relative_to(root)
        and (file := inside(root, mention))
        and os.path.isfile(file)  # noqa: PTH113 (it does not raise on a name that is too long)
    }
