"""Hands findings or an answer to an interactive agent, which the user then watches and steers."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from parley.adapters.base import AgentStatus, Invocation, Route
from parley.core.errors import ParleyError, UsageError
from parley.core.files import private_folder, replace_file
from parley.core.text import fenced
from parley.engine.agents.roster import Panelist
from parley.engine.agents.session_launch import SessionLaunch
from parley.engine.project import Project
from parley.engine.prompts.masking import masked_prompt
from parley.engine.requests import Question
from parley.engine.results import Answered, ReviewResult
from parley.engine.review.claim import agent_of
from parley.engine.review.findings.store import digest
from parley.engine.review.project_findings import ProjectFindings, fixing_task


class Handover(SessionLaunch):
    """A task for an interactive agent, and the command that starts the agent on it."""

    prompt: str = Field(description="The task, for the clipboard.")
    file: str = Field(description="A private file that holds the task.")
    argv: list[str] | None = Field(description="Starts the agent on it. Null if none was named.")


def hand_over(
    project: Project,
    stored: ProjectFindings,
    findings: Sequence[str],
    run: str | None,
    agent: str | None,
) -> Handover:
    """Write a task from these findings, or from that run, or else from every open finding."""
    from parley.engine.files.copies import documents_folder

    if run:
        if findings:
            raise UsageError("Findings and a run are both named.", "Hand over one or the other.")
        if (folder := Path(project.history.result(run).folder)) != project.root:
            project = Project(folder, project.database)  # its files, and its rules on agents
            stored = ProjectFindings(project)
        task = _run_task(project, stored, run)
    else:
        unrefuted = (finding for finding in stored.findings("open") if not finding.refuted)
        task = fixing_task([stored.finding(id_) for id_ in findings] or list(unrefuted))
    task = masked_prompt(task)
    # In a file, the task has no limit of size, and an `@path` or a `/command` in it stays text.
    file = (
        documents_folder(project.database) / "tasks" / f"{digest(task)[:12]}-{run or 'findings'}.md"
    )
    try:
        private_folder(file.parent)
        replace_file(file, task)
    except OSError as cause:
        raise ParleyError(f"Cannot write {file}: {cause.strerror}.") from cause
    handover = Handover(prompt=task, file=str(file), argv=None, cwd=str(project.root))
    if agent:
        panelist = project.roster.panelist(agent)
        if (status := panelist.agent.status()).state == "not_installed":
            raise ParleyError(f"{status.title} is not installed.", status.remedy or "")
        invocation = _start_command(panelist, project.root, file)
        handover.argv = [invocation.command, *invocation.args]
        handover.env = invocation.changes
    return handover


def default_fixer(project: Project) -> str | None:
    """The default agent if it can be started on a task, or else the first that can."""
    able = fixers(project, project.roster.statuses())
    default = project.settings.default_agent
    return default if default and agent_of(default) in able else next(iter(able), None)


def fixers(project: Project, statuses: Iterable[AgentStatus]) -> list[str]:
    """The agents that are ready, and that `hand_over` can start."""
    names = []
    for status in statuses:
        with suppress(ParleyError):
            if status.state == "ready":
                _start_command(project.roster.panelist(status.name), project.root, Path("task.md"))
                names.append(status.name)
    return names


def _start_command(panelist: Panelist, folder: Path, task: Path) -> Invocation:
    route = Route(
        prompt=f"Read the task in {task} and carry it out.",
        interactive=True,
        folder=folder,
        model=panelist.target.model,
        effort=panelist.target.effort,
    )
    invocation = panelist.agent.route(route)
    if "prompt" in invocation.ignored:
        raise UsageError(
            f"{panelist.agent.title} cannot be started with a prompt.",
            f"Start it yourself, and give it the task in {task}.",
        )
    return invocation


def _run_task(project: Project, stored: ProjectFindings, run: str) -> str:
    """The task for a review's open findings, or for another run's answer."""
    request = project.history.request(run)
    result = project.history.result(run)
    if isinstance(result, ReviewResult):
        pathless = [finding for finding in result.findings if not finding.path]  # never stored
        findings = [*stored.for_run(result).findings("open"), *pathless]
        return fixing_task([finding for finding in findings if not finding.refuted])
    answer = result.answer if isinstance(result, Answered) else ""
    if not (isinstance(request, Question) and answer):
        raise UsageError(f"Run {run} has no answer to act on.")
    about = ""
    if selection := request.selection:
        lines = f", lines {selection.start_line}-{selection.end_line or selection.start_line}"
        about = f" about {project.name(selection.path)}{lines if selection.start_line else ''}"
    return "\n\n".join(
        [
            "# An answer to act on",
            f"I asked this{about}:",
            fenced(request.prompt),
            "Check this answer against the code, and make the changes that it calls for:",
            fenced(answer),
        ]
    )
