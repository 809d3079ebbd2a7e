"""Remembering that a vendor has permanently refused a login, until that login changes."""

import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple

from parley.adapters.base import AgentError
from parley.adapters.cli_description import SUBSCRIPTION, LoginInfo
from parley.adapters.running import cache

_INVALID_KEY = r"(?i)(invalid|incorrect) (x-)?api.key|api key (not valid|expired)|API answered 401"
# A subscription also gets a 401 when its token could not be renewed just then.
_REVOKED_SUBSCRIPTION = (
    r"(?i)token (has been |was )?revoked|refresh token (has expired|was already)"
)


class LoginRefusal(NamedTuple):
    """A saved refusal of a login, with what to do about it."""

    remedy: str
    at_start: bool  # the agent finds this out as it starts, so asking again costs nothing


class Login:
    """Records whether one agent's current login has been refused."""

    def __init__(self, agent: str, account: LoginInfo, remedies: Mapping[str, str]) -> None:
        """`remedies` maps a pattern in the vendor's refusal to the remedy for it."""
        self._name = f"{agent}.login"
        self._credential = account.credential
        self._remedies = remedies
        self._permanent_pattern = (
            _REVOKED_SUBSCRIPTION if account.billing == SUBSCRIPTION else _INVALID_KEY
        )

    def refusal(self) -> LoginRefusal | None:
        """Return the saved refusal of this login, if there is one."""
        match cache.load(self._name, self._digest()) if self._credential else {}:
            case {"remedy": str(remedy), "at_start": bool(at_start)}:
                return LoginRefusal(remedy, at_start)
        return None

    def worked(self) -> None:
        """Delete any saved refusal."""
        if self.refusal():
            cache.delete(self._name)

    def failed(self, error: AgentError) -> AgentError:
        """Save `error` if it is a permanent refusal, and return it with the remedy that fits."""
        for pattern, remedy in self._remedies.items():
            if re.search(pattern, error.cause):
                self._save(LoginRefusal(remedy, at_start=True))
                return AgentError("not_logged_in", error.cause, remedy)
        if error.kind == "not_logged_in" and re.search(self._permanent_pattern, error.cause):
            remedy = f"Its login was refused. {error.remedy} `parley doctor --live` tries it again."
            self._save(LoginRefusal(remedy, at_start=False))
        return error

    def _save(self, refusal: LoginRefusal) -> None:
        if self._credential:  # otherwise a new login would go unnoticed
            cache.store(self._name, self._digest(), **refusal._asdict())

    def _digest(self) -> str:
        return hashlib.sha256(repr(self._credential).encode()).hexdigest()
