"""`parley findings prove`: the run that tries to prove one finding of an earlier review."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from parley.core.errors import ParleyError, UsageError
from parley.core.text import headline
from parley.engine.agents.roster import Panelist
from parley.engine.events import FindingsChanged
from parley.engine.files import copies
from parley.engine.files.git import Git
from parley.engine.project import Project
from parley.engine.proof.runner import ProofRunner, choose_prover, first_prompt
from parley.engine.pulls.base_rules import under_base_rules
from parley.engine.requests import ProveRequest, ReviewRequest, Selection
from parley.engine.results import Finding, Proof, ProveResult, ReviewResult, RunStatus
from parley.engine.review.findings.positions import move_findings
from parley.engine.review.findings.states import is_as_reviewed
from parley.engine.review.findings.store import FindingStore
from parley.engine.review.merge.added_secrets import is_leak
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.review.reviewers import may_see
from parley.engine.review.scope.file_text import SkippedFileError, read_blob_text
from parley.engine.review.scope.files import ReviewInput
from parley.engine.review.scope.loader import load_scope
from parley.engine.run import PlannedCall, Run


class ProveRun(Run[ProveResult]):
    """A run that has an agent prove one finding, on the code that was reviewed."""

    def __init__(
        self,
        project: Project,
        request: ProveRequest,
        finding: Finding,
        review_input: ReviewInput,
        panelist: Panelist,
        prompt: str,
    ) -> None:
        self._review_input = review_input
        self._panelist = panelist
        self._prompt = prompt
        self._buffers = request.buffers
        result = ProveResult(
            title=headline(finding.message),
            folder=str(project.root),
            panel=[panelist.label],
            finding=finding,
        )
        # The request is saved in the history, and unsaved text must not be.
        super().__init__(project, request.model_copy(update={"buffers": {}}), result)
        self.folder = project.exposed(project.root)

    @classmethod
    async def plan(cls, project: Project, request: ProveRequest) -> Self:
        project_findings = await ProjectFindings.of(project, request.buffers)
        entry = project_findings.entry(request.finding)
        if pull := project_findings.pull_request_of(entry):
            project = await under_base_rules(project.reopen, Git(project.root), pull)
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
        snapshot = FindingStore(project.database).snapshot(entry.snapshot)
        for scope in _candidate_scopes(project, review, reviewed, stored):
            scope.buffers = request.buffers
            try:
                review_input = (
                    await load_scope(project, scope) if _names_code(scope) else ReviewInput()
                )
                text = await _text_in(project, review_input, stored, request)
            except (UsageError, SkippedFileError):
                continue
            if scope.scope == "staged" and reviewed and review_input.base != reviewed.base:
                continue  # what was staged has been committed
            finding, code = next(move_findings([stored], snapshot, text))
            if is_as_reviewed(code):
                panelist = _choose_target(project, request, reviewed, finding)
                prompt = await first_prompt(project, review_input, finding, panelist, None)
                run = cls(project, request, finding, review_input, panelist, prompt)
                run.result.pull_request = pull
                return run
        raise UsageError(f"The code of finding {entry.id} has changed.", "Review it again.")

    def calls(self) -> list[PlannedCall]:
        return [self.planned_call(self._panelist, self._prompt, "prover")]

    async def work(self) -> RunStatus:
        async with copies.revision_copy(self.project, self._review_input.revision) as export:
            self.folder = export or self.folder
            proving = ProofRunner(self, self._review_input, self._buffers, self._save_proof)
            await proving.prove([(self.result.finding, self._panelist)])
        proof = self.result.finding.proof
        if proving.fell_short or not proof or proof.status == "not_run":
            return "failed"
        return "partial" if self.result.failures else "complete"

    def _save_proof(self, finding: Finding, proof: Proof) -> None:
        self.result.finding = finding.with_proof(proof)
        with self.storing(), suppress(UsageError):  # it may have been withdrawn meanwhile
            ProjectFindings(self.project, self._buffers).save_proof(finding.id, proof)
        self.emit(FindingsChanged(total=1))


def _candidate_scopes(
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
    """Return whether the request names any files or change to load."""
    return any((scope.selections, scope.scope, scope.base, scope.commit, scope.diff))


async def _text_in(
    project: Project, review_input: ReviewInput, finding: Finding, request: ProveRequest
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
            return await read_blob_text(blobs, review_input.revision[path], path)
    return ""


def _choose_target(
    project: Project, request: ProveRequest, review: ReviewResult | None, finding: Finding
) -> Panelist:
    """Choose the prover: the named target, or else a reviewer, or else a default target."""
    roster = project.roster
    if request.agent:
        panelist = roster.panelist(request.agent)
        if not may_see(project, panelist.agent, finding.path):
            raise UsageError(
                f"{panelist.agent.name} is not in the allowed_agents of {finding.path}."
            )
        return panelist
    reviewers = []
    for target in review.targets if review else ():
        with suppress(ParleyError):  # an analyser, or an agent that has gone
            panelist = roster.panelist(target)
            if roster.refine_status(panelist.agent.status()).state == "ready":
                reviewers.append(panelist)
    for panelists in (reviewers, roster.panelists(roster.default_targets())):
        if chosen := choose_prover(project, panelists, finding):
            return chosen
    raise roster.no_agent_error()
