"""Saving a panel under a name, in the user's own config."""

from pydantic import Field

from parley.core.errors import UsageError
from parley.engine.review.panel import choose_reviewers
from parley.lsp.commands.agents import Lineup, agents
from parley.lsp.session import InFolder, Session, command


class SaveArguments(InFolder):
    name: str = Field(description="A panel that you saved under this name before is replaced.")
    panel: list[str]


@command("parley.panel.save")
async def save_panel(session: Session, arguments: SaveArguments) -> Lineup:
    """Save a panel in the user's config, for every project and surface."""
    from parley.engine.config_file import editing_config  # tomlkit is slow to load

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
