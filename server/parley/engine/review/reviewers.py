"""Chooses a review's agents and static analysers. With no agent ready, analysers review alone."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from parley.adapters.base import Agent, Analyser
from parley.core.errors import ParleyError, UsageError
from parley.engine.agents.roster import Panelist, Roster
from parley.engine.project import Project, is_uri
from parley.engine.prompts.instructions import allowed_agents, project_instructions
from parley.engine.results import Finding
from parley.engine.settings.config import Panel


@dataclass(frozen=True)
class Reviewers:
    """The agents and analysers of one review, with notes for the user on how they were chosen."""

    panelists: list[Panelist]
    analysers: list[Analyser]
    notes: list[str]
    fell_back: bool = False  # no agent was ready, so there are only analysers

    @property
    def labels(self) -> list[str]:
        agents = [panelist.label for panelist in self.panelists]
        return agents + [analyser.name for analyser in self.analysers]


def choose_reviewers(roster: Roster, panel: Panel | None, author: str | None = None) -> Reviewers:
    """Choose the reviewers: those in `panel`, or else the default ones.

    By default, the vendor of the code's `author` is left out if another vendor is ready.
    """
    everyone = _default_reviewers(roster, panel)
    if panel is not None or author is None:
        return everyone
    vendor = roster.find(author).vendor
    others = [panelist for panelist in everyone.panelists if panelist.agent.vendor != vendor]
    if not any(roster.refine_status(each.agent.status()).state == "ready" for each in others):
        detected = roster.panelists(roster.default_targets())
        others = [panelist for panelist in detected if panelist.agent.vendor != vendor]
    own = [panelist.label for panelist in everyone.panelists if panelist.agent.vendor == vendor]
    if not (own and others):
        return everyone
    note = f"{', '.join(own)} was left out, so that the author's vendor does not vote."
    return replace(everyone, panelists=others, notes=[*everyone.notes, note])


def _default_reviewers(roster: Roster, panel: Panel | None) -> Reviewers:
    if named := roster.named(panel):
        tools = [name for name in named if name not in roster.agents and name in roster.analysers]
        panelists = roster.panelists([name for name in named if name not in tools])
        return Reviewers(panelists, [roster.analysers[name] for name in dict.fromkeys(tools)], [])

    notes = roster.left_out()
    if detected := roster.default_targets():
        if len(detected) == 1:
            notes.append(f"{detected[0]} is the only agent that is ready, so it reviews alone.")
        return Reviewers(roster.panelists(detected), [], notes)

    ready = [tool for tool in roster.analysers.values() if tool.status().state == "ready"]
    if not ready:
        raise ParleyError("No agent or static analyser is ready.", roster.no_agent_error().remedy)
    fallback = (
        f"No agent is ready, so only static analysers ran: {', '.join(t.name for t in ready)}."
        " `parley doctor` says how to set one up."
    )
    return Reviewers([], ready, [fallback, *notes], fell_back=True)


def without_custom_analysers(reviewers: Reviewers, own: Collection[str]) -> Reviewers:
    """Leave out the user's `own` analysers, which may run a pull request's settings as code."""
    barred = ", ".join(tool.name for tool in reviewers.analysers if tool.name in own)
    if not barred:
        return reviewers
    kept = [tool for tool in reviewers.analysers if tool.name not in own]
    note = f"{barred} was left out, as it might run a pull request's settings as code."
    if not (kept or reviewers.panelists):
        raise UsageError(note, "Name an agent, ruff or mypy with --panel.")
    return replace(reviewers, analysers=kept, notes=[*reviewers.notes, note])


def most_independent(
    candidates: Iterable[Panelist], panel: Iterable[Panelist], finding: Finding
) -> Panelist | None:
    """Return the first candidate whose vendor did not raise the finding, or else the first."""
    raised_by = {each.agent.vendor for each in panel if each.label in finding.sources}
    return min(candidates, key=lambda each: each.agent.vendor in raised_by, default=None)


async def reviewer_instructions(
    project: Project, paths: Sequence[str], notes: list[str] | None = None
) -> str:
    """Return the project's instructions for these files, with those in REVIEW.md."""
    return await project_instructions(project, paths, [] if notes is None else notes, ["REVIEW.md"])


def may_see(project: Project, agent: Agent, path: str | None) -> bool:
    """Return whether the `allowed_agents` of the folders above a file include this agent."""
    allowed = allowed_agents(project, path) if path and not is_uri(path) else None
    return allowed is None or project.roster.is_among(agent, allowed)
