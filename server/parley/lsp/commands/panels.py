"""Saving a panel under a name, in the user's own config."""

import stat

import tomlkit
from pydantic import Field

from parley.core.errors import ParleyError, UsageError
from parley.core.files import private_folder, read_text, replace_file
from parley.core.paths import config_file
from parley.engine.review.panel import choose_reviewers
from parley.lsp.commands.agents import InFolder, Lineup, agents
from parley.lsp.session import Session, command


class SaveArguments(InFolder):
    name: str = Field(description="A panel that you saved under this name before is replaced.")
    panel: list[str]


@command("parley.panel.save")
async def save_panel(session: Session, arguments: SaveArguments) -> Lineup:
    """Save a panel in the user's config, for every project and surface."""
    roster = session.editor.project(arguments.uri).roster  # refuses a config that is not valid
    name = arguments.name.strip()
    if name in ("", "auto", *roster.agents) or "," in name:
        raise UsageError(
            f"A panel cannot be called {name!r}.",
            "Choose a name with no comma, other than `auto` or an agent's.",
        )
    choose_reviewers(roster, arguments.panel)  # refuses names that it does not know
    file = config_file().resolve()  # it may be a link into the user's dotfiles
    config = tomlkit.parse(read_text(file) if file.exists() else "")
    config.setdefault("panels", tomlkit.table())[name] = arguments.panel
    try:
        private_folder(file.parent)
        mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o600
        replace_file(file, tomlkit.dumps(config), mode)
    except OSError as cause:
        raise ParleyError(f"Cannot write {file}: {cause.strerror}.") from cause
    return await agents(session, arguments)
