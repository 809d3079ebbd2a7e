"""Working out what a review will send, and to whom, before anything is spent."""

from dataclasses import dataclass, field

from parley.core.text import count, fenced
from parley.engine import copies
from parley.engine.instructions import project_instructions
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, ReviewResult
from parley.engine.review.memory import Memory
from parley.engine.review.panel import Reviewers, choose_reviewers
from parley.engine.review.parts import Part, split
from parley.engine.review.prompts import review_prompt
from parley.engine.review.renames import follow_renames
from parley.engine.review.replies import REMARKED
from parley.engine.review.scopes import gather
from parley.engine.review.subjects import Material, Subject
from parley.engine.review.tally import Tally
from parley.engine.sessions.context import session_context
from parley.engine.tree import tree_state


@dataclass
class Agenda:
    material: Material
    reviewers: Reviewers
    tally: Tally
    memory: Memory
    fingerprint: str | None
    notes: list[str]
    reused: ReviewResult | None = None
    to_send: dict[str, Subject] = field(default_factory=dict)  # by path; the rest was read before
    prompts: list[tuple[Part, str]] = field(default_factory=list)


async def prepare(project: Project, request: ReviewRequest) -> Agenda:
    material = await gather(project, request)
    await follow_renames(project.database, project.root)
    reviewers = choose_reviewers(project.roster, request.panel)
    subjects, settings = material.subjects, project.settings
    focus = request.focus or settings.review.focus
    notes = list(reviewers.notes)
    context = session_context(project, request, notes)
    memory = Memory(
        project,
        [
            reviewers.labels,
            settings.model_dump(mode="json", include={"agents", "analysers", "review"}),
            focus,
            context,
            await project_instructions(project, [subject.path for subject in subjects], []),
        ],
    )
    tree = await tree_state(project) if subjects else None
    circumstances = [material.intent, sorted(request.buffers.items()), material.revision]
    agenda = Agenda(
        material,
        reviewers,
        Tally(project, request, subjects, reviewers.labels),
        memory,
        memory.fingerprint(tree, subjects, circumstances) if tree else None,
        notes,
    )
    if not request.fresh and agenda.fingerprint:
        agenda.reused = memory.complete_review(agenda.fingerprint)
    if agenda.reused:
        await _take_over(project, agenda, [*agenda.reused.findings, *agenda.reused.dismissed])
        agenda.notes += [note for note in agenda.reused.notes if REMARKED in note]
        agenda.notes.append(
            f"Nothing has changed since run {agenda.reused.run}, so its review is reused."
            " A fresh review asks again."
        )
    elif reviewers.seats:
        agenda.to_send = {
            s.path: s for s in (subjects if request.fresh else _unread(agenda, request))
        }
        for part in split(list(agenda.to_send.values()), request.openers):
            preamble = [
                await project_instructions(project, paths_of(part), agenda.notes),
                context,
                f"# Focus\n\n{focus}" if focus else "",
                f"# What the change is for\n\n{fenced(material.intent)}" if material.intent else "",
            ]
            prompt = review_prompt(part, preamble, settings.review.instructions, agenda.tally)
            agenda.prompts.append((part, prompt))
    return agenda


def paths_of(part: Part) -> list[str]:
    return list(dict.fromkeys(piece.subject.path for piece in part))


async def _take_over(project: Project, agenda: Agenda, findings: list[Finding]) -> None:
    """Those outside a revision's change are about its files too, and not about the user's."""
    paths, revision = {finding.path for finding in findings}, agenda.material.revision
    needed = revision and {path: entry for path, entry in revision.items() if path in paths}
    async with copies.exported(project.root, needed) as agenda.tally.export:
        agenda.tally.reuse(findings)


def _unread(agenda: Agenda, request: ReviewRequest) -> list[Subject]:
    subjects = agenda.material.subjects
    unread = []
    for subject in subjects:
        rest, findings = agenda.memory.unread(subject, agenda.tally.on_record(subject.path))
        agenda.tally.inherited.update(findings)
        unread += [rest] if rest else []
    if not unread and {s.label for s in agenda.reviewers.seats} <= {a.target for a in request.kept}:
        return []  # a retry, in which only a verifier or an analyser is left
    if not unread:  # what changed is outside the scope, and may bear on any of it
        return subjects
    if unread != subjects:
        agenda.notes.append(
            f"Only what has changed since the last review is sent: {count(len(unread), 'file')}"
            f" of {len(subjects)}. A fresh review sends it all."
        )
    return unread
