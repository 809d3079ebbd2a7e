"""Which agents have a store of sessions, and where their variables put it."""

import os
from typing import Any, NamedTuple

from parley.adapters.sessions.base import SessionStore
from parley.adapters.sessions.registry import STORES
from parley.core.files import read_toml
from parley.core.paths import config_file


class StoreLocation(NamedTuple):
    """An agent's name, and the store that holds its sessions."""

    agent: str
    store: SessionStore

    @property
    def name(self) -> str:
        """The store's key in the index. It is the same for two agents that share a store."""
        return f"{type(self.store).__name__}:{self.store.home}"


def find_stores() -> dict[str, StoreLocation]:
    """Return each agent's store, built-in agents first.

    The user's config is read without validation, which would be slow.
    """
    defined = _dict_or_empty(read_toml(config_file()).get("agents"))
    found = {}
    for agent in dict.fromkeys([*STORES, *defined]):
        definition = _dict_or_empty(defined.get(agent))
        if kind := STORES.get(str(definition.get("extends", agent))):
            withheld = definition.get("withhold_env")
            env = dict(os.environ)
            for name in withheld if isinstance(withheld, list) else ():
                env.pop(str(name), None)
            for name, value in _dict_or_empty(definition.get("env")).items():
                env[name] = os.path.expanduser(str(value))
            found[agent] = StoreLocation(agent, kind(env))
    return found


def _dict_or_empty(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
