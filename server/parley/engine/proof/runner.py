"""Has provers write tests for findings, with up to three tries for each."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack

import anyio

from parley.core.errors import ParleyError
from parley.core.text import count
from parley.engine.agents.roster import Panelist
from parley.engine.execution.multi_turn import MultiTurn, turns_with
from parley.engine.project import Project, is_private_folder, is_uri
from parley.engine.proof import prompts
from parley.engine.proof.checker import REVIEWED, ProofChecker, ProofVerdict
from parley.engine.proof.code_versions import CodeVersions, copy_versions
from parley.engine.proof.replies import Dispute, ProofTest, UnusableTestError, read_reply
from parley.engine.results import Finding, Proof, RunResult
from parley.engine.review.merge.added_secrets import is_leak
from parley.engine.review.prompting import verification
from parley.engine.review.reviewers import may_see, most_independent, reviewer_instructions
from parley.engine.review.scope.files import UNKNOWN_LINE, ReviewInput
from parley.engine.run import Run
from parley.engine.sandbox.runner import SandboxLimits
from parley.engine.sandbox.self_test import NoSandboxError, working_sandbox

TRIES = 3
MAX_PROOFS = 10  # in one review
PROVERS_AT_ONCE = 2

_PROVE_HINT = "`parley findings prove ID` tries any finding."

OnProof = Callable[[Finding, Proof], None]


def findings_to_prove(findings: Sequence[Finding], note: Callable[[str], None]) -> list[Finding]:
    """Choose which of a review's findings to prove, and pass `note` a line about any left out.

    It takes the findings of severity `error`: all that have a test already, and up to `MAX_PROOFS`
    others. It leaves out leaked secrets, and those that a prover has already failed to prove.
    """
    errors = [each for each in findings if each.severity == "error" and not is_leak(each)]
    failed = [each for each in errors if each.proof and each.proof.status == "not_proved"]
    tested = [each for each in errors if each.proof and each.proof.has_test]
    new = [each for each in errors if each not in failed and each not in tested]
    if failed:
        note(f"Tried before, and not again: {count(len(failed), 'error')}. {_PROVE_HINT}")
    if surplus := new[MAX_PROOFS:]:
        note(
            f"Past the limit of {MAX_PROOFS} proofs: {count(len(surplus), 'error')}. {_PROVE_HINT}"
        )
    if findings and not errors:
        note(f"No finding is an error that a test could show. {_PROVE_HINT}")
    return [*tested, *new[:MAX_PROOFS]]


def choose_prover(
    project: Project, panelists: Sequence[Panelist], finding: Finding
) -> Panelist | None:
    """Choose an agent that may see the file, preferring a vendor that did not raise the finding."""
    allowed = (panelist for panelist in panelists if may_see(project, panelist.agent, finding.path))
    return most_independent(allowed, panelists, finding)


async def first_prompt(
    project: Project,
    review_input: ReviewInput,
    finding: Finding,
    panelist: Panelist,
    versions: CodeVersions | None,
) -> str:
    """Build a prover's first prompt. A dry run has no `versions`, so it lists no programs."""
    files = [f for f in review_input.files if may_see(project, panelist.agent, f.path)]
    facts = []
    if versions:
        installed = versions.installed
        facts.append(f"These programs are on the PATH: {', '.join(installed.tools()) or 'none'}.")
        if folders := ", ".join(installed.dependencies):
            facts.append(f"The project's dependencies are in: {folders}.")
    has_base = bool(versions.base) if versions else any(f.before for f in files)
    change = verification.change_section(files, finding, review_input.intent)
    sections = [
        prompts.brief(has_base=has_base, facts=facts),
        await reviewer_instructions(project, [finding.path or ""]),
        change or prompts.purpose(review_input.intent),
    ]
    file = next((f for f in files if f.path == finding.path), None)
    return verification.claim_prompt(finding, file, sections)


class ProofRunner:
    """Proves findings about the code of one review, and passes each result to `on_proof`."""

    def __init__(
        self,
        run: Run[RunResult],
        review_input: ReviewInput,
        buffers: Mapping[str, str],
        on_proof: OnProof,
    ) -> None:
        self.fell_short = False  # whether some proof could not be run
        self._run = run
        self._project = run.project
        self._review_input = review_input
        self._buffers = buffers
        self._on_proof = on_proof
        self._limits = SandboxLimits.with_timeout(run.timeout)
        self._provers = anyio.Semaphore(PROVERS_AT_ONCE)
        self._testing = anyio.Lock()  # tests side by side would time each other out

    async def prove(self, work: Sequence[tuple[Finding, Panelist | None]]) -> None:
        """Try each finding with its prover."""
        try:
            sandbox = await working_sandbox()
        except NoSandboxError as error:
            for finding, _ in work:
                self._not_run(finding, str(error))
            return
        versions: dict[str, CodeVersions] = {}  # by agent
        async with AsyncExitStack() as stack, anyio.create_task_group() as tasks:
            for finding, panelist in work:
                if not panelist:
                    self._not_run(finding, "No agent is ready to write a test.")
                    continue
                agent = panelist.agent.name
                try:
                    self._check_can_run(finding)
                    if agent not in versions:
                        versions[agent] = await self._copy_for(panelist, stack)
                    self._check_is_copied(finding, versions[agent])
                except (ParleyError, OSError) as error:
                    self._not_run(finding, str(error))
                    continue
                checker = ProofChecker(sandbox, self._limits, versions[agent], finding)
                tasks.start_soon(self._prove_one, panelist, checker)

    def _check_can_run(self, finding: Finding) -> None:
        if is_uri(finding.path or ""):
            raise ParleyError(f"{finding.path} has no file for a test to run.", "Save it first.")
        if is_private_folder(self._project.root):
            raise ParleyError(f"{self._project.root} is not a project, so it is not copied.")
        if any(UNKNOWN_LINE in file.lines for file in self._review_input.files):
            raise ParleyError("The diff does not fit the files here.", "Apply it, and review that.")

    def _check_is_copied(self, finding: Finding, versions: CodeVersions) -> None:
        path = finding.path or ""
        is_on_disk = self._review_input.revision is None and (versions.project.root / path).exists()
        if is_on_disk and not (versions.reviewed.folder / path).exists():
            raise ParleyError(f"{path} is ignored or private, so it is not copied for a test.")

    async def _copy_for(self, panelist: Panelist, stack: AsyncExitStack) -> CodeVersions:
        return await copy_versions(
            self._project, panelist.agent, self._review_input, self._buffers, stack
        )

    def _not_run(self, finding: Finding, reason: str) -> None:
        """Report that a proof could not be run. An earlier proof of the finding is kept."""
        self.fell_short = True
        self._run.note(f"A proof was not run. {reason}")
        self._on_proof(finding, finding.proof or Proof(status="not_run", reason=reason))

    async def _prove_one(self, panelist: Panelist, checker: ProofChecker) -> None:
        finding = checker.finding
        try:
            async with self._provers:
                if not await self._is_still_proved(checker):
                    await self._run_prover(panelist, checker)
        except (ParleyError, OSError) as error:
            self._not_run(finding, str(error))

    async def _is_still_proved(self, checker: ProofChecker) -> bool:
        """Return whether an earlier test still proves the finding. This calls no agent."""
        earlier = checker.finding.proof
        if not (earlier and earlier.has_test):
            return False
        test = ProofTest(earlier.files, earlier.command, earlier.fix)
        async with self._testing:
            # The base is not checked again, since the defect may have been merged into it.
            if not (earlier.lapsed or (await checker.run_now(test)).ending == "passed"):
                self._on_proof(checker.finding, earlier)
                return True
            verdict = await checker.verdict(test, is_new=False)
        self._on_proof(checker.finding, _proof_from_verdict(verdict, test, earlier.prover))
        return verdict.is_proved

    async def _run_prover(self, panelist: Panelist, checker: ProofChecker) -> None:
        run = self._run
        finding = checker.finding
        if run.failed_permanently(panelist):
            self._not_run(finding, f"{panelist.label} has failed.")
            return
        prompt = await first_prompt(
            self._project, self._review_input, finding, panelist, checker.versions
        )
        if not finding.proof:
            reason = f"{panelist.label} has not written a test."
            self._on_proof(finding, Proof(status="not_run", reason=reason))
        async with turns_with(run, panelist) as turns:
            await self._ask_for_tests(panelist, checker, turns, prompt)

    async def _ask(self, panelist: Panelist, turns: MultiTurn, prompt: str) -> str | None:
        """Send one prompt, and return the reply, or None if the agent failed."""
        number = len(turns) + 1
        with self._run.attempt(panelist.label, panelist.agent.name, "prover", number) as attempt:
            return await turns.take(attempt, prompt)
        return None

    async def _ask_for_tests(
        self, panelist: Panelist, checker: ProofChecker, turns: MultiTurn, prompt: str
    ) -> None:
        """Ask for tests until one proves the finding. Each result is passed on as it comes."""
        tried: list[ProofTest] = []
        for tries_left in reversed(range(TRIES)):
            if (reply := await self._ask(panelist, turns, prompt)) is None:
                return
            try:
                answer = read_reply(reply)
            except UnusableTestError as error:
                verdict = ProofVerdict(str(error))
                if not tried:
                    self._on_proof(
                        checker.finding, _proof_from_verdict(verdict, None, panelist.label)
                    )
            else:
                if isinstance(answer, Dispute):
                    self._on_proof(checker.finding, _proof_from_dispute(answer, panelist))
                    return
                if answer in tried:  # a flaky test would get another chance
                    return
                tried.append(answer)
                async with self._testing:
                    verdict = await checker.verdict(answer)
                self._on_proof(
                    checker.finding, _proof_from_verdict(verdict, answer, panelist.label)
                )
            if verdict.is_proved:
                return
            outputs = [(where, each.output) for where, each in verdict.outcomes.items()]
            prompt = prompts.feedback(verdict.reason, outputs, tries_left)


def _proof_from_verdict(verdict: ProofVerdict, test: ProofTest | None, prover: str | None) -> Proof:
    outcome = verdict.outcomes.get(REVIEWED)
    return Proof(
        status="proved" if verdict.is_proved else "not_proved",
        command=test.command if test else [],
        output=outcome.output if outcome else "",
        reason=verdict.reason,
        prover=prover,
        files=test.files if test else {},
        fix=test.fix if test else None,
    )


def _proof_from_dispute(dispute: Dispute, panelist: Panelist) -> Proof:
    return Proof(status="not_proved", reason=dispute.reason, prover=panelist.label, disputed=True)
