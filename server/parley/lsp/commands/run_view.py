"""The command that gives a client all that it needs to draw a run."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pydantic import Field

from parley.core.errors import ParleyError
from parley.core.model import Model
from parley.core.paths import inside
from parley.core.text import printable
from parley.engine.dialogue.moves import without_reasoning
from parley.engine.project import Project, repository
from parley.engine.reporting import phrases, report
from parley.engine.requests import Exchange, Question, Selection
from parley.engine.results import AnyResult, DialogueResult, ReviewResult
from parley.engine.review.findings.states import VISIBLE_STATES
from parley.engine.review.project_findings import ProjectFindings
from parley.lsp.commands.findings import with_uri
from parley.lsp.finding_actions import Action, finding_actions
from parley.lsp.session import Arguments, EditorSession, command

MAX_MENTIONS = 2000

_PULL_REQUEST_COMMANDS = ("parley.dismiss", "parley.restore", "parley.prove")
_CODE_SPAN = re.compile(r"`([^`\n]+?)(?::\d+(?:-\d+)?)?`")
_WORD = re.compile(r"(?:\b[A-Za-z]:)?[\w./\\@+-]+")


class ViewArguments(Arguments):
    """The arguments of `parley.view`."""

    run: str


class RunView(Model):
    """A run's result, with the text, links and actions that a view of it shows."""

    result: AnyResult
    summary: str = Field(description="How the run stands, in a sentence.")
    outcome: str = Field(description="Markdown from models. Render it without HTML or images.")
    question: str | None = Field(description="In full, where the title has only its start.")
    about: Selection | None = Field(description="The code that the question is about.")
    earlier: list[Exchange] = Field(description="The conversation that the run follows up.")
    files: dict[str, str] = Field(description="The URI of each project file that is mentioned.")
    outdated: list[str] = Field(description="The ids of findings that no longer mark any code.")
    actions: dict[str, list[Action]] = Field(description="What each finding offers, by its id.")
    applied: list[str] = Field(description="The targets whose patches are applied, and not undone.")


@command("parley.view")
async def view(session: EditorSession, arguments: ViewArguments) -> RunView:
    """Get a run with its outcome in words, and the files that it mentions."""
    from parley.engine.compare.applying import applied_targets

    result = session.runs.result(arguments.run).model_copy(deep=True)
    if isinstance(result, DialogueResult):
        result.turns = [without_reasoning(turn) for turn in result.turns]
    request = session.runs.history.request(arguments.run)
    asked = request if isinstance(request, Question) else Question(prompt="")
    root = repository(Path(result.folder)) or Path(result.folder)
    about = asked.selection
    if about and Path(about.path).is_relative_to(root):
        about.path = Path(about.path).relative_to(root).as_posix()
    outdated: list[str] = []
    actions: dict[str, list[Action]] = {}
    if isinstance(result, ReviewResult):
        with suppress(ParleyError):  # its folder has gone, or the config has a mistake
            project = Project(root, session.editor.database)
            outdated = _bring_up_to_date(
                result, ProjectFindings(project, session.editor.texts(root))
            )
            trusted = session.editor.options.trusted
            actions = {
                each.id: finding_actions(each, with_uri(project, each).uri, trusted=trusted)
                for each in (*result.findings, *result.dismissed)
                if each.path and (each.status == "changed" or each.id not in outdated)
            }
    copied = await session.pulls.show(result)
    if copied is not None:
        assert isinstance(result, ReviewResult)
        actions = _for_a_pull_request(result, actions)
    # The replies come last, so that the limit on mentions falls on them.
    fields = [asked.model_dump(exclude={"buffers"}), result.model_dump(exclude={"attempts"})]
    mentions = _mentions([*fields, *(attempt.text for attempt in result.attempts)])
    return RunView.model_construct(
        result=result,  # type: ignore[arg-type]
        summary=phrases.summary(result),
        outcome="\n\n".join(report.outcome(result, printable)),
        question=asked.prompt or None,
        about=about,
        earlier=asked.earlier,
        files=await asyncio.to_thread(_files, root, mentions) if copied is None else copied,
        outdated=outdated,
        actions=actions,
        applied=await applied_targets(result),
    )


def _for_a_pull_request(
    result: ReviewResult, actions: dict[str, list[Action]]
) -> dict[str, list[Action]]:
    """Keep only the actions that suit a pull request.

    The others would change the user's own files. A resolved thread is reopened on its host.
    """
    resolved = result.pull_request.resolved if result.pull_request else []
    return {
        id_: [each for each in offered if each.command in _PULL_REQUEST_COMMANDS]
        for id_, offered in actions.items()
        if id_ not in resolved
    }


def _bring_up_to_date(result: ReviewResult, project_findings: ProjectFindings) -> list[str]:
    """Give the findings their current states and places. Return the ids of the outdated."""
    now = {
        (finding.path, finding.id): finding
        for finding in project_findings.for_run(result).findings(*VISIBLE_STATES)
    }
    reported = [*result.findings, *result.dismissed]
    outdated = []
    for finding in reported:
        current = now.get((finding.path, finding.id))
        if current and (current.is_open or current.status == "dismissed"):
            if not (current.is_open and finding.is_open):  # or keep the run's "new" label
                finding.status = current.status
                finding.dismissal = current.dismissal
            finding.start_line = current.start_line
            finding.end_line = current.end_line
            finding.replacement = current.replacement
        elif current or (finding.path and finding.is_open and result.status != "running"):
            outdated.append(finding.id)
            finding.status = current.status if current else finding.status
            finding.replacement = None
    result.findings = [finding for finding in reported if finding.status != "dismissed"]
    result.dismissed = [finding for finding in reported if finding.status == "dismissed"]
    return outdated


def _mentions(value: object) -> Iterator[str]:
    """Yield each string in a JSON value that may be a path."""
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
    """Return the URI of each mention that is a file in the project."""
    return {
        mention: file.as_uri()
        for mention in islice(dict.fromkeys(mentions), MAX_MENTIONS)
        # By its spelling first: on Windows, merely looking at a share would contact its host.
        if Path(os.path.normpath(root / mention)).is_relative_to(root)
        and (file := inside(root, mention))
        and os.path.isfile(file)  # noqa: PTH113 (it does not raise on a name that is too long)
    }
