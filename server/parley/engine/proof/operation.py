"""`parley findings prove`: the run that tries to prove one finding of an earlier review."""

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
    """A run that has an agent prove one finding, on the code that was reviewed."""

    def __init__(
        self,
        project: Project,
        request: ProveRequest,
        finding: Finding,
        review_input: Material,
        seat: Seat,
        prompt: str,
    ) -> None:
        self._review_input = review_input
        self._seat = seat
        self._prompt = prompt
        self._buffers = request.buffers
        result = ProveResult(
            title=headline(finding.message),
            folder=str(project.root),
            panel=[seat.label],
            finding=finding,
        )
        # The request is saved in the history, and unsaved text must not be.
        super().__init__(project, request.model_copy(update={"buffers": {}}), result)
        self.folder = project.exposed(project.root)

    @classmethod
    async def plan(cls, project: Project, request: ProveRequest) -> Self:
        project_findings = await Board.of(project, request.buffers)
        entry = project_findings.entry(request.finding)
        if pull := project_findings.pull_request_of(entry):
            project = await under_base_rules(project.anew, Git(project.root), pull)
        if is_leak(entry.finding):
            raise UsageError(f"Finding {entry.id} is about a secret, which no test can show.")
        review = ReviewRequest()
        reviewed = None
        with suppress(UsageError):  # the run may have been deleted
            saved = project.history.request(entry.run), project.history.result(entry.run)
            if isinstance(saved[0], ReviewRequest) and isinstance(saved[1], ReviewResult):
                review = saved[0]
                reviewed = saved[1]
        stored = entry.finding.model_copy(update={"path": project.name(entry.file)})
        snapshot = Ledger(project.database).snapshot(entry.snapshot)
        for scope in _scopes(project, review, reviewed, stored):
            scope.buffers = request.buffers
            try:
                review_input = await gather(project, scope) if _names_code(scope) else Material()
                text = await _text_in(project, review_input, stored, request)
            except (UsageError, LeftOutError):
                continue
            if scope.scope == "staged" and reviewed and review_input.base != reviewed.base:
                continue  # what was staged has been committed
            finding, code = next(carry_over([stored], snapshot, text))
            if is_as_reviewed(code):
                seat = _seat(project, request, reviewed, finding)
                prompt = await first_prompt(project, review_input, finding, seat, None)
                run = cls(project, request, finding, review_input, seat, prompt)
                run.result.pull_request = pull
                return run
        raise UsageError(f"The code of finding {entry.id} has changed.", "Review it again.")

    def calls(self) -> list[PlannedCall]:
        return [self.planned(self._seat, self._prompt, "prover")]

    async def work(self) -> RunStatus:
        async with copies.exported(self.project, self._review_input.revision) as export:
            self.folder = export or self.folder
            proving = Proving(self, self._review_input, self._buffers, self._save_proof)
            await proving.prove([(self.result.finding, self._seat)])
        proof = self.result.finding.proof
        if proving.fell_short or not proof or proof.status == "not_run":
            return "failed"
        return "partial" if self.result.failures else "complete"

    def _save_proof(self, finding: Finding, proof: Proof) -> None:
        self.result.finding = finding.with_proof(proof)
        with self.storing(), suppress(UsageError):  # it may have been withdrawn meanwhile
            Board(self.project, self._buffers).save_proof(finding.id, proof)
        self.emit(FindingsChanged(total=1))


def _scopes(
    project: Project, review: ReviewRequest, result: ReviewResult | None, finding: Finding
) -> Iterator[ReviewRequest]:
    """Yield the scopes that may still hold the reviewed code, the likeliest first."""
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
    project: Project, review_input: Material, finding: Finding, request: ProveRequest
) -> str:
    """Return the text of the finding's file in that scope. It is empty if there is no such file."""
    path = finding.path or ""
    if file := next((each for each in review_input.files if each.path == path), None):
        return file.text
    if review_input.revision is None:
        with suppress(UsageError):
            return project.read(path, request.buffers)
    elif path in review_input.revision:
        async with Git(project.root).blobs() as blobs:
            return await stored_text(blobs, review_input.revision[path], path)
    return ""


def _seat(
    project: Project, request: ProveRequest, review: ReviewResult | None, finding: Finding
) -> Seat:
    """Choose the prover: the named target, or else a reviewer, or else a default target."""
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
