"""Prove: one finding of an earlier review, tried on the code that was reviewed."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from parley.core.errors import ParleyError, UsageError
from parley.core.text import headline
from parley.engine import copies
from parley.engine.events import FindingsChanged
from parley.engine.git import Git
from parley.engine.project import Project
from parley.engine.proof.proving import Proving, choose_prover, first_prompt
from parley.engine.pulls.rules import under_base_rules
from parley.engine.requests import ProveRequest, ReviewRequest, Selection
from parley.engine.results import Finding, Proof, ProveResult, ReviewResult, RunStatus
from parley.engine.review.acting import Board
from parley.engine.review.following import carry_over
from parley.engine.review.leaks import is_leak
from parley.engine.review.ledger import Ledger
from parley.engine.review.panel import may_see
from parley.engine.review.scopes import gather
from parley.engine.review.states import is_as_reviewed
from parley.engine.review.subjects import Material
from parley.engine.review.texts import LeftOutError, stored_text
from parley.engine.roster import Seat
from parley.engine.run import PlannedCall, Run


class Prove(Run[ProveResult]):
    """A prover's tries at one finding."""

    def __init__(
        self,
        project: Project,
        request: ProveRequest,
        finding: Finding,
        material: Material,
        seat: Seat,
        prompt: str,
    ) -> None:
        self._material = material
        self._seat = seat
        self._prompt = prompt
        self._buffers = request.buffers
        result = ProveResult(
            title=headline(finding.message),
            folder=str(project.root),
            panel=[seat.label],
            finding=finding,
        )
        # The request is saved, and what the user has typed is not ours to keep.
        super().__init__(project, request.model_copy(update={"buffers": {}}), result)
        self.folder = project.exposed(project.root)

    @classmethod
    async def plan(cls, project: Project, request: ProveRequest) -> Self:
        board = await Board.of(project, request.buffers)
        entry = board.entry(request.finding)
        if pull := board.pull_request_of(entry):
            project = await under_base_rules(project.anew, Git(project.root), pull)
        if is_leak(entry.finding):
            raise UsageError(f"Finding {entry.id} is about a secret, which no test can show.")
        review, reviewed = ReviewRequest(), None
        with suppress(UsageError):  # the run may have been deleted
            saved = project.history.request(entry.run), project.history.result(entry.run)
            if isinstance(saved[0], ReviewRequest) and isinstance(saved[1], ReviewResult):
                review, reviewed = saved[0], saved[1]
        stored = entry.finding.model_copy(update={"path": project.name(entry.file)})
        snapshot = Ledger(project.database).snapshot(entry.snapshot)
        for scope in _scopes(project, review, reviewed, stored):
            scope.buffers = request.buffers
            try:
                material = await gather(project, scope) if _names_code(scope) else Material()
                text = await _text_in(project, material, stored, request)
            except (UsageError, LeftOutError):
                continue
            if scope.scope == "staged" and reviewed and material.base != reviewed.base:
                continue  # what was staged has been committed
            finding, code = next(carry_over([stored], snapshot, text))
            if is_as_reviewed(code):
                seat = _seat(project, request, reviewed, finding)
                prompt = await first_prompt(project, material, finding, seat, None)
                run = cls(project, request, finding, material, seat, prompt)
                run.result.pull_request = pull
                return run
        raise UsageError(f"The code of finding {entry.id} has changed.", "Review it again.")

    def calls(self) -> list[PlannedCall]:
        return [self.planned(self._seat, self._prompt, "prover")]

    async def work(self) -> RunStatus:
        async with copies.exported(self.project, self._material.revision) as export:
            self.folder = export or self.folder
            proving = Proving(self, self._material, self._buffers, self._keep)
            await proving.prove([(self.result.finding, self._seat)])
        proof = self.result.finding.proof
        if proving.fell_short or not proof or proof.status == "not_run":
            return "failed"
        return "partial" if self.result.failures else "complete"

    def _keep(self, finding: Finding, proof: Proof) -> None:
        self.result.finding = finding.with_proof(proof)
        with self.storing(), suppress(UsageError):  # it may have been withdrawn meanwhile
            Board(self.project, self._buffers).keep_proof(finding.id, proof)
        self.emit(FindingsChanged(total=1))


def _scopes(
    project: Project, review: ReviewRequest, result: ReviewResult | None, finding: Finding
) -> Iterator[ReviewRequest]:
    """Where the reviewed code may be now, the likeliest first. Branches may have moved since."""
    paths = [Selection(path=selection.path) for selection in review.selections]
    same = ReviewRequest(selections=paths, intent=review.intent)
    if result and result.commit:
        for commit in (f"{result.base}..{result.commit}", result.commit):
            yield same.model_copy(update={"commit": commit})
    elif review.diff is not None:
        yield same.model_copy(update={"diff": review.diff})
    elif review.scope == "staged":
        yield same.model_copy(update={"scope": "staged"})
    if result and result.base:
        yield same.model_copy(update={"base": result.base})
    # A file that the review did not read may be one that must not be sent.
    was_read = result and any(file.path == finding.path for file in result.reviewed)
    own = [Selection(path=project.key(finding.path or ""))] if was_read else []
    yield same.model_copy(update={"selections": own})


def _names_code(scope: ReviewRequest) -> bool:
    return any((scope.selections, scope.scope, scope.base, scope.commit, scope.diff))


async def _text_in(
    project: Project, material: Material, finding: Finding, request: ProveRequest
) -> str:
    """The finding's file as `material` has it. It is empty if there is none."""
    path = finding.path or ""
    if subject := next((each for each in material.subjects if each.path == path), None):
        return subject.text
    if material.revision is None:
        with suppress(UsageError):
            return project.read(path, request.buffers)
    elif path in material.revision:
        async with Git(project.root).blobs() as blobs:
            return await stored_text(blobs, material.revision[path], path)
    return ""


def _seat(
    project: Project, request: ProveRequest, review: ReviewResult | None, finding: Finding
) -> Seat:
    """The target that was named, or else one of the reviewers, or else a default one."""
    roster = project.roster
    if request.agent:
        seat = roster.seat(request.agent)
        if not may_see(project, seat.agent, finding.path):
            raise UsageError(f"{seat.agent.name} is not in the allowed_agents of {finding.path}.")
        return seat
    reviewers = []
    for target in review.targets if review else ():
        with suppress(ParleyError):  # an analyser, or an agent that has gone
            seat = roster.seat(target)
            if roster.qualify(seat.agent.status()).state == "ready":
                reviewers.append(seat)
    for seats in (reviewers, roster.seats(roster.detected())):
        if chosen := choose_prover(project, seats, finding):
            return chosen
    raise roster.nobody()
