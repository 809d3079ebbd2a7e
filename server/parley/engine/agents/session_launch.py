"""The folder and environment in which a surface starts an agent's interactive session."""

from pydantic import Field, computed_field

from parley.core.model import Model


class SessionLaunch(Model):
    """Where a client must start an agent's session, and with what environment."""

    cwd: str
    env: dict[str, str | None] = Field({}, description="Changes to the environment. Null unsets.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def unset(self) -> list[str]:
        """The names that are null in `env`, for a client that drops nulls, as Neovim 0.11 does."""
        return [name for name, value in self.env.items() if value is None]
