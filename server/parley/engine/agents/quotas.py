"""Stores what agents report of their quotas: which are spent, and how much of each is used."""

import time
from contextlib import suppress
from dataclasses import dataclass

from parley.adapters.base import AgentError, AgentStatus, QuotaShare
from parley.adapters.failures import RATE_LIMIT_WAIT_SECONDS, THIS_MODEL
from parley.core.storage import StorageError
from parley.engine.storage.database import Database

UNSTATED_RESET_SECONDS = 300


def reset_time(error: AgentError) -> float:
    """The Unix time at which an agent that hit a limit is worth trying again."""
    unstated = RATE_LIMIT_WAIT_SECONDS if error.is_temporary else UNSTATED_RESET_SECONDS
    return error.resets_at or time.time() + unstated


@dataclass(frozen=True)
class SpentQuota:
    """A quota that is spent."""

    model: str  # the model or family that it is on, or empty for all
    resets_at: float
    is_on_default: bool  # the agent ran into it with its default model
    is_credit: bool

    def applies_to(self, model: str | None) -> bool:
        """Whether it stops `model`. None is the agent's default."""
        if not self.model:
            return True
        return self.is_on_default if model is None else self.model in model.lower()

    @property
    def until(self) -> str:
        """The time of the reset, for a message."""
        return time.strftime("%a %H:%M", time.localtime(self.resets_at))


class Quotas:
    """The stored quotas. They only save a failed start, so a failure to store one is ignored."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def limits(self, agent: str) -> list[SpentQuota]:
        """The agent's spent quotas that have not been reset yet."""
        rows = self._database.rows(
            "select model, resets_at, is_on_default, is_credit from quota"
            " where agent = ? and resets_at > ? order by model",
            agent,
            time.time(),
        )
        return [SpentQuota(*row) for row in rows]

    def default_target(self, status: AgentStatus) -> str | None:
        """The agent's name, with another model if its default is spent, or None if all are."""
        limits = self.limits(status.name)
        for model in (None, *status.models):
            if not any(limit.applies_to(model) for limit in limits):
                return f"{status.name}:{model}" if model else status.name
        return None

    def refine_status(self, status: AgentStatus) -> AgentStatus:
        """`status`, with what is known of the agent's quota."""
        if status.state != "ready":
            return status
        limits = self.limits(status.name)
        spent = [f"{limit.model} is spent until {limit.until}" for limit in limits if limit.model]
        quota = ", ".join([*self._shares(status.name), *spent]) or None
        status = status.model_copy(update={"quota": quota})
        if limits and not self.default_target(status):
            remedy = "Add credit" if limits[0].is_credit else f"Wait until {limits[0].until}"
            status.state = "out_of_quota"
            status.remedy = f"{remedy}, or name it to try it anyway."
        return status

    def note_failure(self, agent: str, model: str | None, error: AgentError) -> None:
        """Record a spent quota, if that is what the error means."""
        if error.kind not in ("rate_limited", "out_of_credit"):
            return
        limited = (model if error.model == THIS_MODEL else error.model) or ""
        resets_at = reset_time(error)
        self._write(
            "insert into quota values (?, ?, ?, ?, ?) on conflict (agent, model) do update set"
            " resets_at = excluded.resets_at, is_credit = excluded.is_credit, is_on_default ="
            " excluded.is_on_default or (is_on_default and resets_at > ?)",
            *(agent, limited.lower(), resets_at, model is None, error.kind == "out_of_credit"),
            time.time(),
        )

    def note_answer(self, agent: str, model: str | None) -> None:
        """Clear the limits on a model, since it has just answered."""
        with suppress(StorageError):
            for limit in self.limits(agent):
                if limit.applies_to(model):
                    self._write(
                        "delete from quota where agent = ? and model = ?", agent, limit.model
                    )

    def note_share(self, agent: str, share: QuotaShare) -> None:
        """Record how much of a quota is used."""
        self._write(
            "insert or replace into quota_shares values (?, ?, ?, ?)",
            *(agent, share.window, share.percent, share.resets_at),
        )

    def _shares(self, agent: str) -> list[str]:
        rows = self._database.rows(
            "select percent, name from quota_shares where agent = ? and resets_at > ? order by 2",
            agent,
            time.time(),
        )
        return [f"{percent:.0f}% of {name} quota used" for percent, name in rows]

    def _write(self, statement: str, *values: object) -> None:
        with suppress(StorageError), self._database.transaction() as connection:
            connection.execute(statement, values)
