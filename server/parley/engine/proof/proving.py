"""The tries of a prover, within a review or a run of their own."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import anyio

from parley.core.errors import ParleyError
from parley.core.text import count
from parley.engine.instructions import project_instructions
from parley.engine.multi_turn import turns_with
from parley.engine.project import Project, is_private, is_uri
from parley.engine.proof import prompts
from parley.engine.proof.judging import REVIEWED, Judge, Verdict
from parley.engine.proof.replies import Dispute, Reproduction, UnusableError, read_reply
from parley.engine.proof.versions import Versions, copy_versions
from parley.engine.results import Finding, Proof, RunResult
from parley.engine.review import verifying
from parley.engine.review.agenda import REVIEW_FILES
from parley.engine.review.leaks import is_leak
from parley.engine.review.panel import may_see
from parley.engine.review.subjects import UNKNOWN_LINE, Material
from parley.engine.roster import Seat
from parley.engine.run import Run
from parley.engine.sandbox import Limits, NoSandboxError, working_sandbox

TRIES = 3
MOST_PROOFS = 10  # in one review
PROVERS_AT_ONCE = 2

_BY_HAND = "`parley findings prove ID` tries any finding."

Ask = Callable[[str], Awaitable[str | None]]
OnProof = Callable[[Finding, Proof], None]


def worth_proving(findings: Sequence[Finding], note: Callable[[str], None]) -> list[Finding]:
    """The errors of a review, but for those that a prover has already failed to show."""
    errors = [each for each in findings if each.severity == "error" and not is_leak(each)]
    failed = [each for each in errors if each.proof and each.proof.status == "not_proved"]
    known = [each for each in errors if each.proof and each.proof.has_test]
    new = [each for each in errors if each not in failed and each not in known]
    if failed:
        note(f"Tried before, and not again: {count(len(failed), 'error')}. {_BY_HAND}")
    if surplus := new[MOST_PROOFS:]:
        note(f"Past the limit of {MOST_PROOFS} proofs: {count(len(surplus), 'error')}. {_BY_HAND}")
    if findings and not errors:
        note(f"No finding is an error that a test could show. {_BY_HAND}")
    return [*known, *new[:MOST_PROOFS]]


def choose_prover(project: Project, seats: Sequence[Seat], finding: Finding) -> Seat | None:
    """One of `seats` that may see the file, from a vendor that did not raise it if there is one."""
    raised_by = {seat.agent.vendor for seat in seats if seat.label in finding.sources}
    allowed = (seat for seat in seats if may_see(project, seat.agent, finding.path))
    return min(allowed, key=lambda seat: seat.agent.vendor in raised_by, default=None)


async def first_prompt(
    project: Project, material: Material, finding: Finding, seat: Seat, versions: Versions | None
) -> str:
    """A dry run has no `versions`, and so says nothing of what is installed."""
    subjects = [s for s in material.subjects if may_see(project, seat.agent, s.path)]
    facts = []
    if versions:
        installed = versions.installed
        facts.append(f"These programs are on the PATH: {', '.join(installed.tools()) or 'none'}.")
        folders = ", ".join(installed.dependencies)
        facts += [f"The project's dependencies are in: {folders}."] if folders else []
    has_base = bool(versions.base) if versions else any(s.before for s in subjects)
    change = verifying.the_change(subjects, finding, material.intent)
    sections = [
        prompts.brief(has_base=has_base, facts=facts),
        await project_instructions(project, [finding.path or ""], [], REVIEW_FILES),
        change or prompts.purpose(material.intent),
    ]
    subject = next((s for s in subjects if s.path == finding.path), None)
    return verifying.claim_prompt(finding, subject, sections)


class Proving:
    """Proves findings about the code in `material`."""

    def __init__(
        self, run: Run[RunResult], material: Material, buffers: Mapping[str, str], on_proof: OnProof
    ) -> None:
        self.fell_short = False  # whether some proof could not be run
        self._run = run
        self._project = run.project
        self._material = material
        self._buffers = buffers
        self._on_proof = on_proof
        self._limits = Limits(seconds=run.timeout) if run.timeout else Limits()
        self._provers = anyio.Semaphore(PROVERS_AT_ONCE)
        self._testing = anyio.Lock()  # tests side by side would time each other out

    async def prove(self, work: Sequence[tuple[Finding, Seat | None]]) -> None:
        """Try each finding with its prover, and tell `on_proof` of each outcome."""
        try:
            sandbox = await working_sandbox()
        except NoSandboxError as error:
            for finding, _ in work:
                self._not_run(finding, str(error))
            return
        versions: dict[str, Versions] = {}  # by agent
        async with AsyncExitStack() as stack, anyio.create_task_group() as tasks:
            for finding, seat in work:
                if not seat:
                    self._not_run(finding, "No agent is ready to write a test.")
                    continue
                try:
                    self._check_can_run(finding)
                    if seat.agent.name not in versions:
                        versions[seat.agent.name] = await self._copy_for(seat, stack)
                    self._check_is_copied(finding, versions[seat.agent.name])
                except (ParleyError, OSError) as error:
                    self._not_run(finding, str(error))
                    continue
                judge = Judge(sandbox, self._limits, versions[seat.agent.name], finding)
                tasks.start_soon(self._prove_one, seat, judge)

    def _check_can_run(self, finding: Finding) -> None:
        if is_uri(finding.path or ""):
            raise ParleyError(f"{finding.path} has no file for a test to run.", "Save it first.")
        if is_private(self._project.root):
            raise ParleyError(f"{self._project.root} is not a project, so it is not copied.")
        if any(UNKNOWN_LINE in subject.lines for subject in self._material.subjects):
            raise ParleyError("The diff does not fit the files here.", "Apply it, and review that.")

    def _check_is_copied(self, finding: Finding, versions: Versions) -> None:
        path = finding.path or ""
        is_on_disk = self._material.revision is None and (versions.project.root / path).exists()
        if is_on_disk and not (versions.reviewed.folder / path).exists():
            raise ParleyError(f"{path} is ignored or private, so it is not copied for a test.")

    async def _copy_for(self, seat: Seat, stack: AsyncExitStack) -> Versions:
        return await copy_versions(self._project, seat.agent, self._material, self._buffers, stack)

    def _not_run(self, finding: Finding, reason: str) -> None:
        """What an earlier try came to is kept."""
        self.fell_short = True
        self._run.note(f"A proof was not run. {reason}")
        self._on_proof(finding, finding.proof or Proof(status="not_run", reason=reason))

    async def _prove_one(self, seat: Seat, judge: Judge) -> None:
        finding = judge.finding
        try:
            async with self._provers:
                if not await self._holds_again(judge):
                    await self._have_tests_written(seat, judge)
        except (ParleyError, OSError) as error:
            self._not_run(finding, str(error))

    async def _holds_again(self, judge: Judge) -> bool:
        """Run the test that proved it before, which costs nothing."""
        earlier = judge.finding.proof
        if not (earlier and earlier.has_test):
            return False
        test = Reproduction(earlier.files, earlier.command, earlier.fix)
        async with self._testing:
            # The defect may be in the base by now, which takes nothing from its proof.
            if not (earlier.lapsed or (await judge.run_now(test)).ending == "passed"):
                self._on_proof(judge.finding, earlier)
                return True
            verdict = await judge.verdict(test, is_new=False)
        self._on_proof(judge.finding, _proof(verdict, test, earlier.prover))
        return verdict.is_proved

    async def _have_tests_written(self, seat: Seat, judge: Judge) -> None:
        run, finding = self._run, judge.finding
        if run.has_given_out(seat):
            self._not_run(finding, f"{seat.label} has failed.")
            return
        prompt = await first_prompt(self._project, self._material, finding, seat, judge.versions)
        if not finding.proof:
            reason = f"{seat.label} has not written a test."
            self._on_proof(finding, Proof(status="not_run", reason=reason))
        async with _conversation(run, seat) as ask:
            await self._take_tries(seat, judge, ask, prompt)

    async def _take_tries(self, seat: Seat, judge: Judge, ask: Ask, prompt: str) -> None:
        """Each outcome is passed on as it comes, so that a cancelled run keeps the last."""
        tried: list[Reproduction] = []
        for tries_left in reversed(range(TRIES)):
            if (reply := await ask(prompt)) is None:
                return
            try:
                answer = read_reply(reply)
            except UnusableError as error:
                verdict = Verdict(str(error))
                if not tried:
                    self._on_proof(judge.finding, _proof(verdict, None, seat.label))
            else:
                if isinstance(answer, Dispute):
                    self._on_proof(judge.finding, _disputed(answer, seat))
                    return
                if answer in tried:  # a flaky test would get another chance
                    return
                tried.append(answer)
                async with self._testing:
                    verdict = await judge.verdict(answer)
                self._on_proof(judge.finding, _proof(verdict, answer, seat.label))
            if verdict.is_proved:
                return
            outputs = [(where, each.output) for where, each in verdict.outcomes.items()]
            prompt = prompts.feedback(verdict.reason, outputs, tries_left)


@asynccontextmanager
async def _conversation(run: Run[RunResult], seat: Seat) -> AsyncIterator[Ask]:
    """A function that takes one turn, and returns the reply or None if the agent failed."""
    async with turns_with(run, seat) as turns:

        async def ask(prompt: str) -> str | None:
            with run.attempt(seat.label, seat.agent.name, "prover", len(turns) + 1) as attempt:
                return await turns.take(attempt, prompt)
            return None

        yield ask


def _proof(verdict: Verdict, test: Reproduction | None, prover: str | None) -> Proof:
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


def _disputed(dispute: Dispute, seat: Seat) -> Proof:
    return Proof(status="not_proved", reason=dispute.reason, prover=seat.label, disputed=True)
