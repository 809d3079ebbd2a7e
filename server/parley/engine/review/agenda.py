"""Working out what a review will send, and to whom, before anything is spent."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from parley.core.errors import ParleyError
from parley.core.text import count, fenced
from parley.engine import copies
from parley.engine.instructions import project_instructions
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, ReviewResult
from parley.engine.review.ledger import digest
from parley.engine.review.memory import Memory
from parley.engine.review.panel import Reviewers, choose_reviewers
from parley.engine.review.parts import Part, split
from parley.engine.review.prompts import OLDER_DEFECTS, review_prompt, whole_change
from parley.engine.review.renames import follow_renames
from parley.engine.review.scopes import gather
from parley.engine.review.subjects import Material, Subject
from parley.engine.review.tally import Tally
from parley.engine.roster import Seat
from parley.engine.sessions.context import session_context
from parley.engine.tree import tree_state

REVIEW_FILES = ("REVIEW.md",)  # instructions for reviewers alone


@dataclass(frozen=True)
class Batch:
    """The code for one turn of each reviewer."""

    part: Part
    prompts: dict[str, str]  # by seat, as each is told only of its own earlier findings


@dataclass
class Agenda:
    """What a review is to do."""

    material: Material
    reviewers: Reviewers
    tally: Tally
    memory: Memory
    fingerprint: str | None
    notes: list[str]
    reused: ReviewResult | None = None
    to_send: dict[str, Subject] = field(default_factory=dict)  # by path; the rest was read before
    batches: list[Batch] = field(default_factory=list)

    @property
    def is_a_change(self) -> bool:
        return any(subject.before is not None for subject in self.material.subjects)

    @property
    def shows_whole_change(self) -> bool:
        """Only reviewers who see all of a change can tell what is older than it."""
        return self.is_a_change and list(self.to_send.values()) == self.material.subjects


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
            await project_instructions(project, [s.path for s in subjects], [], REVIEW_FILES),
        ],
    )
    tree = await tree_state(project) if subjects else None
    circumstances = [material.intent, sorted(request.buffers.items()), material.revision]
    agenda = Agenda(
        material,
        reviewers,
        Tally(project, request, subjects, reviewers),
        memory,
        memory.fingerprint(tree, subjects, circumstances) if tree else None,
        notes,
    )
    if agenda.fingerprint and not (request.fresh or request.kept):
        agenda.reused = memory.complete_review(agenda.fingerprint)
    if agenda.reused:
        await _take_over(project, agenda, [*agenda.reused.findings, *agenda.reused.dismissed])
        agenda.notes.append(
            f"Nothing has changed since run {agenda.reused.run}, so its review is reused."
            " A fresh review asks again."
        )
    elif reviewers.seats:
        agenda.to_send = {
            s.path: s for s in (subjects if request.fresh else _unread(agenda, request))
        }
        parts = split(list(agenda.to_send.values()), request.openers)
        is_partial = agenda.is_a_change and (len(parts) > 1 or not agenda.shows_whole_change)
        about = [
            context,
            f"# Focus\n\n{focus}" if focus else "",
            f"# What the change is for\n\n{fenced(material.intent)}" if material.intent else "",
            whole_change(subjects) if is_partial else "",
        ]
        agenda.batches = [await _batch(project, agenda, part, about) for part in parts]
    return agenda


async def batches_for(
    substitute: Seat, project: Project, request: ReviewRequest, batches: Sequence[Batch]
) -> list[Batch]:
    """`batches` with a substitute's prompts. Empty unless it may see all of the same code."""
    alone = request.model_copy(update={"panel": [substitute.label], "fresh": True})
    with suppress(ParleyError):
        own = (await prepare(project, alone)).batches
        if [code_digest(b.part) for b in own] == [code_digest(b.part) for b in batches]:
            return own
    return []


def paths_of(part: Part) -> list[str]:
    return list(dict.fromkeys(piece.subject.path for piece in part))


def code_digest(part: Part) -> str:
    """Names a batch by its code. Its prompt also changes with what has been found so far."""
    return digest(
        ascii([(p.subject.path, p.shown, p.subject.text, p.subject.before) for p in part])
    )


async def _batch(project: Project, agenda: Agenda, part: Part, about: list[str]) -> Batch:
    preamble = [
        OLDER_DEFECTS if agenda.shows_whole_change else "",
        await project_instructions(project, paths_of(part), agenda.notes, REVIEW_FILES),
        *about,
    ]
    guidance = project.settings.review.instructions
    prompts = {
        seat.label: review_prompt(part, preamble, guidance, agenda.tally, seat.label)
        for seat in agenda.reviewers.seats
    }
    return Batch(part, prompts)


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
        # All that is left of this retry follows the panel. Its replies are read again, if at hand.
        paid_for = {attempt.about for attempt in request.kept}
        is_free = all(code_digest(part) in paid_for for part in split(subjects, request.openers))
        return subjects if is_free else []
    if not unread:  # what changed is outside the scope, and may bear on any of it
        return subjects
    if unread != subjects:
        agenda.notes.append(
            f"Only what has changed since the last review is sent: {count(len(unread), 'file')}"
            f" of {len(subjects)}. A fresh review sends it all."
        )
    return unread
