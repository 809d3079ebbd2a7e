"""Commands about who sits on the panel."""

from pydantic import Field

from parley.adapters.base import AgentStatus, Effort
from parley.core.model import Model
from parley.engine.config import Choices, Panel
from parley.engine.fixing import fixers
from parley.engine.review.panel import choose_reviewers
from parley.engine.sessions.shelves import shelves
from parley.engine.targets import EFFORTS
from parley.lsp.commands.questions import DEFAULT_QUESTION
from parley.lsp.session import InFolder, Session, command


class PanelArguments(InFolder):
    panel: Panel | None = Field(description="Null goes back to the settings, or to detection.")
    judge: str | None = None


class ModelsArguments(InFolder):
    agent: str


class Lineup(Model):
    agents: list[AgentStatus]
    fixers: list[str] = Field(description="The agents that `parley.fixWith` can start.")
    resumers: list[str] = Field(description="The agents in which a conversation can go on.")
    panel: list[str]
    detected: bool = Field(description="Whether the panel was detected rather than chosen.")
    judge: str | None = Field(description="Null means the first panelist.")
    panels: dict[str, list[str]] = Field(description="Saved panels, by name.")
    efforts: list[Effort]
    default_question: str
    trusted: bool


@command("parley.agents")
async def agents(session: Session, arguments: InFolder) -> Lineup:
    """List the agents with their state, and the panel in force. Starts none of them."""
    project = session.editor.project(arguments.uri)
    named, statuses = project.roster.configured(), project.roster.statuses()
    prompted = fixers(project, statuses)
    able = {*prompted, *shelves()}  # one is given a brief as its prompt, the other a session
    return Lineup(
        agents=statuses,
        fixers=prompted,
        resumers=[each.name for each in statuses if each.state == "ready" and each.name in able],
        panel=named or project.roster.detected(),
        detected=named is None,
        judge=project.settings.judge,
        panels=project.settings.panels,
        efforts=list(EFFORTS),
        default_question=DEFAULT_QUESTION,
        trusted=session.editor.options.trusted,
    )


@command("parley.prepare")
async def prepare(session: Session, arguments: InFolder) -> None:
    """Start the default panel, which spends nothing. Call it when the user is about to ask."""
    session.runs.prepare_for(arguments.uri)


@command("parley.models")
async def models(session: Session, arguments: ModelsArguments) -> list[str]:
    """List an agent's models. It may start the agent to ask, which spends nothing."""
    agent = session.editor.project(arguments.uri).roster.find(arguments.agent)
    return await agent.models() if session.editor.options.trusted else agent.status().models


@command("parley.panel.set")
async def set_panel(session: Session, arguments: PanelArguments) -> Lineup:
    """Choose the panel and the judge for a workspace folder. The choice outlasts a restart."""
    roster = session.editor.project(arguments.uri).roster
    if arguments.panel is not None and roster.named(arguments.panel):
        choose_reviewers(roster, arguments.panel)  # refuses names that it does not know
    if arguments.judge:
        roster.seat(arguments.judge)
    picked = arguments.model_dump(include={"panel", "judge"}, exclude_none=True)
    session.editor.pick(session.editor.folder(arguments.uri), Choices(**picked))
    return await agents(session, arguments)
