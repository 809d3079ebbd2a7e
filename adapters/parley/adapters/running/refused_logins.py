"""Remembering a login that its vendor has refused for good, until that login changes."""

import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple

from parley.adapters.base import AgentError
from parley.adapters.cli_description import SUBSCRIPTION, LoginInfo
from parley.adapters.running import cache

_DEAD_KEY = r"(?i)(invalid|incorrect) (x-)?api.key|api key (not valid|expired)|API answered 401"
# A subscription also gets a 401 when its token could not be renewed just then.
_DEAD_SUBSCRIPTION = r"(?i)token (has been |was )?revoked|refresh token (has expired|was already)"


class LoginRefusal(NamedTuple):
    remedy: str
    at_start: bool  # the agent finds this out as it starts, so asking again costs nothing


class Login:
    """One agent's login, as it is now."""

    def __init__(self, agent: str, account: LoginInfo, remedies: Mapping[str, str]) -> None:
        """`remedies` has one for each pattern of words with which its vendor turns a user away."""
        self._name = f"{agent}.login"
        self._credential = account.credential
        self._remedies = remedies
        self._dead = _DEAD_SUBSCRIPTION if account.billing == SUBSCRIPTION else _DEAD_KEY

    def refusal(self) -> LoginRefusal | None:
        match cache.load(self._name, self._digest()) if self._credential else {}:
            case {"remedy": str(remedy), "at_start": bool(at_start)}:
                return LoginRefusal(remedy, at_start)
        return None

    def worked(self) -> None:
        if self.refusal():
            cache.delete(self._name)

    def failed(self, error: AgentError) -> AgentError:
        """Remember `error` if it will last, and return it with the remedy that fits it."""
        for pattern, remedy in self._remedies.items():
            if re.search(pattern, error.cause):
                self._remember(LoginRefusal(remedy, at_start=True))
                return AgentError("not_logged_in", error.cause, remedy)
        if error.kind == "not_logged_in" and re.search(self._dead, error.cause):
            remedy = f"Its login was refused. {error.remedy} `parley doctor --live` tries it again."
            self._remember(LoginRefusal(remedy, at_start=False))
        return error

    def _remember(self, refusal: LoginRefusal) -> None:
        if self._credential:  # otherwise a new login would go unnoticed
            cache.store(self._name, self._digest(), **refusal._asdict())

    def _digest(self) -> str:
        return hashlib.sha256(repr(self._credential).encode()).hexdigest()
