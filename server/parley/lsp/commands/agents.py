"""Commands that list the agents and choose the panel."""

from pydantic import Field

from parley.adapters.base import AgentStatus, Effort
from parley.core.errors import UsageError
from parley.core.model import Model
from parley.engine.agents.targets import EFFORTS
from parley.engine.handover import fixers
from parley.engine.review.reviewers import choose_reviewers
from parley.engine.sessions.store_locations import find_stores
from parley.engine.settings.config import Choices, Panel
from parley.lsp.commands.questions import DEFAULT_QUESTION
from parley.lsp.session import EditorSession, InFolder, command


class PanelArguments(InFolder):
    """The arguments of `parley.panel.set`."""

    panel: Panel | None = Field(description="Null goes back to the settings, or to detection.")
    judge: str | None = None


class ModelsArguments(InFolder):
    """The arguments of `parley.models`."""

    agent: str


class SaveArguments(InFolder):
    """The arguments of `parley.panel.save`."""

    name: str = Field(description="A panel that you saved under this name before is replaced.")
    panel: list[str]


class Lineup(Model):
    """The agents on this machine, and the panel and judge that are in use."""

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
async def agents(session: EditorSession, arguments: InFolder) -> Lineup:
    """List the agents with their state, and the panel in force. Starts none of them."""
    project = session.editor.project(arguments.uri)
    configured = project.roster.configured()
    statuses = project.roster.statuses()
    fixer_names = fixers(project, statuses)
    # An agent can take over a conversation from a prompt, or from a session written for it.
    resumers = {*fixer_names, *find_stores()}
    return Lineup(
        agents=statuses,
        fixers=fixer_names,
        resumers=[
            each.name for each in statuses if each.state == "ready" and each.name in resumers
        ],
        panel=configured or project.roster.default_targets(),
        detected=configured is None,
        judge=project.settings.judge,
        panels=project.settings.panels,
        efforts=list(EFFORTS),
        default_question=DEFAULT_QUESTION,
        trusted=session.editor.options.trusted,
    )


@command("parley.prepare")
async def prepare(session: EditorSession, arguments: InFolder) -> None:
    """Start the default panel, which spends nothing. Call it when the user is about to ask."""
    session.runs.prepare_for(arguments.uri)


@command("parley.models")
async def models(session: EditorSession, arguments: ModelsArguments) -> list[str]:
    """List an agent's models. It may start the agent to ask, which spends nothing."""
    agent = session.editor.project(arguments.uri).roster.find(arguments.agent)
    return await agent.models() if session.editor.options.trusted else agent.status().models


@command("parley.panel.set")
async def set_panel(session: EditorSession, arguments: PanelArguments) -> Lineup:
    """Choose the panel and the judge for a workspace folder. The choice outlasts a restart."""
    roster = session.editor.project(arguments.uri).roster
    if arguments.panel is not None and roster.named(arguments.panel):
        choose_reviewers(roster, arguments.panel)  # refuses names that it does not know
    if arguments.judge:
        roster.panelist(arguments.judge)
    picked = arguments.model_dump(include={"panel", "judge"}, exclude_none=True)
    session.editor.save_choices(session.editor.folder(arguments.uri), Choices(**picked))
    return await agents(session, arguments)


@command("parley.panel.save")
async def save_panel(session: EditorSession, arguments: SaveArguments) -> Lineup:
    """Save a panel in the user's config, for every project and surface."""
    from parley.engine.settings.config_editing import editing_config  # tomlkit is slow to load

    roster = session.editor.project(arguments.uri).roster  # refuses a config that is not valid
    name = arguments.name.strip()
    if name in ("", "auto", *roster.agents) or "," in name:
        raise UsageError(
            f"A panel cannot be called {name!r}.",
            "Choose a name with no comma, other than `auto` or an agent's.",
        )
    choose_reviewers(roster, arguments.panel)  # refuses names that it does not know
    with editing_config() as config:
        config.setdefault("panels", {})[name] = arguments.panel
    return await agents(session, arguments)
