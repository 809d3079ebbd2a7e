"""Chooses the default panel, with substitutes for agents that are unavailable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from parley.adapters.base import Agent, AgentStatus
from parley.engine.agents.quotas import Quotas

_UNAVAILABLE = ("not_logged_in", "out_of_quota", "broken")


@dataclass
class DefaultPanel:
    """The targets of a default panel, with notes for the user on how they were chosen."""

    targets: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)  # notes on how it differs from the usual
    absences: list[str] = field(default_factory=list)  # notes on other unavailable agents


def choose_default_panel(
    candidates: Sequence[AgentStatus], size: int, quotas: Quotas, agents: Mapping[str, Agent]
) -> DefaultPanel:
    """Take the first agent of each vendor, up to `size`, and replace the unavailable ones."""
    usual = _usual(candidates)[:size]
    chosen = [status for status in usual if status.state == "ready"]
    panel = DefaultPanel()
    for absent in (status for status in candidates if status.state in _UNAVAILABLE):
        note = (
            f"{absent.name} was left out: it is {absent.state.replace('_', ' ')}. {absent.remedy}"
        )
        if absent not in usual:
            panel.absences.append(note)
            continue
        spare = _spare(candidates, chosen)
        affordable = (s for s in spare if _is_metered(absent) or not _may_charge(s, agents[s.name]))
        if substitute := next(affordable, None):
            chosen.append(substitute)
            note += f" {substitute.name} replaces it."
        elif spare:
            billing = f"is {spare[0].billing}" if spare[0].billing else "may be metered"
            note += f" {spare[0].name} {billing}, so it is used only if you name it."
        panel.changes.append(note)
    for status in chosen:
        target = quotas.default_target(status) or status.name
        panel.targets.append(target)
        if target != status.name:
            panel.changes.append(f"{target} replaces {status.name}: {status.quota}.")
    return panel


def _usual(candidates: Sequence[AgentStatus]) -> list[AgentStatus]:
    """The panel if all were available. An agent that was never signed in is not counted."""
    by_vendor: dict[str, AgentStatus] = {}
    for status in candidates:
        is_set_up = status.state != "not_logged_in" or status.billing
        if status.state in ("ready", *_UNAVAILABLE) and is_set_up:
            by_vendor.setdefault(status.vendor, status)
    return list(by_vendor.values())


def _spare(candidates: Sequence[AgentStatus], chosen: Sequence[AgentStatus]) -> list[AgentStatus]:
    """The ready agents whose vendors are not on the panel yet."""
    vendors = {status.vendor for status in chosen}
    return [
        status for status in candidates if status.state == "ready" and status.vendor not in vendors
    ]


def _is_metered(status: AgentStatus) -> bool:
    return (status.billing or "").startswith("metered")


def _may_charge(status: AgentStatus, agent: Agent) -> bool:
    """Whether it may bill per use. An agent that the user defined is assumed to be wanted."""
    is_built_in = agent.setup is not None
    return _is_metered(status) or (is_built_in and not status.billing)
