"""Who sits on the default panel, and who takes the seat of one that is out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from parley.adapters.base import Agent, AgentStatus
from parley.engine.quotas import Quotas

_OUT = ("not_logged_in", "out_of_quota", "broken")


@dataclass
class DefaultPanel:
    """Its targets, and what the user should be told about how they were chosen."""

    targets: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)  # to the panel that usually sits
    absences: list[str] = field(default_factory=list)  # of those that would not have sat anyway


def choose_default_panel(
    able: Sequence[AgentStatus], size: int, quotas: Quotas, agents: Mapping[str, Agent]
) -> DefaultPanel:
    """The first agent of each vendor, up to `size`, with a substitute for each that is out."""
    usual = _usual(able)[:size]
    seated = [status for status in usual if status.state == "ready"]
    panel = DefaultPanel()
    for out in (status for status in able if status.state in _OUT):
        note = f"{out.name} was left out: it is {out.state.replace('_', ' ')}. {out.remedy}"
        if out not in usual:
            panel.absences.append(note)
            continue
        spare = _spare(able, seated)
        fit = (s for s in spare if _is_metered(out) or not _may_charge(s, agents[s.name]))
        if substitute := next(fit, None):
            seated.append(substitute)
            note += f" {substitute.name} takes its seat."
        elif spare:
            billing = f"is {spare[0].billing}" if spare[0].billing else "may be metered"
            note += f" {spare[0].name} {billing}, so it sits only if you name it."
        panel.changes.append(note)
    for status in seated:
        panel.targets.append(target := quotas.default_target(status) or status.name)
        if target != status.name:
            panel.changes.append(f"{target} takes the seat of {status.name}: {status.quota}.")
    return panel


def _usual(able: Sequence[AgentStatus]) -> list[AgentStatus]:
    """Who would sit if none were out. An agent with no login of any kind has never had a seat."""
    by_vendor: dict[str, AgentStatus] = {}
    for status in able:
        is_set_up = status.state != "not_logged_in" or status.billing
        if status.state in ("ready", *_OUT) and is_set_up:
            by_vendor.setdefault(status.vendor, status)
    return list(by_vendor.values())


def _spare(able: Sequence[AgentStatus], seated: Sequence[AgentStatus]) -> list[AgentStatus]:
    vendors = {status.vendor for status in seated}
    return [status for status in able if status.state == "ready" and status.vendor not in vendors]


def _is_metered(status: AgentStatus) -> bool:
    return (status.billing or "").startswith("metered")


def _may_charge(status: AgentStatus, agent: Agent) -> bool:
    """Where billing is unknown, only an agent that the user has defined is taken to be wanted."""
    is_built_in = agent.setup is not None
    return _is_metered(status) or (is_built_in and not status.billing)
