"""The [crew] table of the user's config. It is read anew for each turn."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from parley.core.model import Model
from parley.core.paths import config_file
from parley.crew.daemon_files import crew_folder
from parley.engine.settings.config import Duration, user_settings, validated

DATABASE_VARIABLE = "PARLEY_CREW_DATABASE"

PositiveDuration = Annotated[Duration, Field(gt=0)]


class Budget(Model):
    """What one session may use after a human last spoke to it. Then it asks."""

    turns: int = Field(30, ge=1, description="Turns of its agent.")
    time: PositiveDuration = Field(3600, description="Time that its agent works.")
    children: int = Field(8, ge=0, description="Sessions that it starts.")


class DailyCap(Model):
    """What all sessions and missions together may use in any 24 hours."""

    turns: int = Field(100, ge=0, description="Turns of agents.")
    time: Duration = Field(4 * 3600, description="Time that agents work.")
    cost: float = Field(20, ge=0, description="US dollars, where an agent reports a cost.")


class ChannelSettings(Model):
    """One channel. Its kind says what else it takes."""

    model_config = ConfigDict(extra="allow")

    kind: str | None = Field(None, description="telegram, hub or a plugin's. Its name if unset.")
    persona: str = Field("lead", description="Who answers.")
    folder: str | None = Field(None, description="The project that they work in. It needs one.")
    allow: list[str | int] = Field([], description="The only senders who are heard.")
    groups: list[str | int] = Field([], description="Where it may talk though others can read.")
    token_env: str | None = Field(None, description="The variable that holds its secret.")

    def allows_sender(self, sender: str) -> bool:
        return sender in map(str, self.allow)

    def allows_conversation(self, conversation: str) -> bool:
        """Whether the channel may be used there. A private conversation has its sender's id."""
        return self.allows_sender(conversation) or conversation in map(str, self.groups)


class CrewSettings(Model):
    """The [crew] table of the user's config."""

    database: str | None = Field(None, description=f"A PostgreSQL URL, as {DATABASE_VARIABLE} is.")
    workers: int = Field(4, ge=1, le=64, description="The most turns at once, from the next start.")
    turn_timeout: PositiveDuration = Field(900, description="How long one turn may take.")
    pause: Duration = Field(
        2, description="The wait before a session with open todos takes its next turn."
    )
    takeover: PositiveDuration = Field(30, description="How long a silent worker keeps its turns.")
    context: int = Field(
        120_000, ge=2000, description="Characters of history at which a session is compacted."
    )
    compactor: str | None = Field(None, description="Who writes briefs. The session's own target.")
    wiki: Path | None = Field(None, description="The wiki's folder, if not in the data folder.")
    budget: Budget = Field(default_factory=Budget)
    daily: DailyCap = Field(default_factory=DailyCap)
    channels: dict[str, ChannelSettings] = Field({}, description="By a name of your choice.")

    @property
    def database_location(self) -> Path | str:
        """The PostgreSQL URL if one is set, or else the path of the SQLite file."""
        return os.environ.get(DATABASE_VARIABLE) or self.database or crew_folder() / "crew.db"

    @property
    def wiki_folder(self) -> Path:
        return (
            config_file().parent / self.wiki.expanduser() if self.wiki else crew_folder() / "wiki"
        )


def crew_settings() -> CrewSettings:
    return validated(CrewSettings, user_settings().crew, f"{config_file()}, in [crew]")
