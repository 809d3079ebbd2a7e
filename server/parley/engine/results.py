"""The results of runs. These models are both the JSON output and the stored form."""

import secrets
import time
from typing import Annotated, Literal, TypeVar

from pydantic import Field, model_validator

from parley.adapters.base import FailureKind, Usage
from parley.core.model import Model
from parley.engine.review.claim import SEVERITIES, Severity, agent_of

RunStatus = Literal["running", "complete", "partial", "failed", "cancelled", "interrupted"]
Status = Literal["new", "still_open", "changed", "fixed", "dismissed"]
Role = Literal[
    "panelist", "judge", "grouper", "verifier", "prover", "fixer", "proposer", "critic", "speaker"
]
Side = Literal["a", "b"]
R = TypeVar("R", bound="RunResult")


def target_of(label: str) -> str:
    """A panelist's label without the #2 that marks a repeated target."""
    return label.partition("#")[0]


class Attempt(Model):
    """One prompt given to one agent."""

    target: str = Field(description="As written, with #2 and so on when it is named again.")
    agent: str
    role: Role = "panelist"
    round: int = Field(1, description="In a fuse or a fix its round, and otherwise its try.")
    status: Literal["running", "complete", "failed", "cancelled", "interrupted"] = "running"
    text: str = ""
    error: str | None = Field(None, description="What went wrong, then what to do about it.")
    failure: FailureKind | None = None
    waiting: str | None = Field(None, description="Why it is waiting to try again, while it is.")
    seconds: float = 0
    usage: Usage | None = None
    stderr: str = Field("", description="The end of what its program logged, with secrets masked.")
    exit_code: int | None = Field(None, description="Null unless its program exited by itself.")
    signal: str | None = Field(None, description="The signal that killed it, such as SIGKILL.")
    about: str | None = Field(None, description="In a review, a digest of the code that it read.")
    final_from: int = Field(0, description="In a review, where in `text` its final words begin.")
    reused: bool = Field(False, description="It was paid for by the run that this one retries.")


class RunSummary(Model):
    """A run, as a list shows it."""

    run: str = Field(default_factory=lambda: secrets.token_hex(5))
    kind: str
    title: str
    folder: str
    status: RunStatus = "running"
    started: float = Field(default_factory=time.time, description="Unix time.")
    seconds: float = 0


class RunResult(RunSummary):
    """The fields that the results of all kinds of run share."""

    cwd: str = Field("", description="Where in `folder` it was started.")
    panel: list[str] = []
    expected: int = Field(1, description="How many attempts the panel is to make.")
    notes: list[str] = Field([], description="What a reader must know to trust the result.")
    attempts: list[Attempt] = []
    is_saved: bool = Field(True, description="False when history is switched off.")

    @property
    def targets(self) -> list[str]:
        """The panel as a request would name it."""
        return [target_of(label) for label in self.panel]

    @property
    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.status == "failed"]

    @property
    def shortfalls(self) -> list[Attempt]:
        """The failures, except those of a panelist that a substitute replaced."""
        return [a for a in self.failures if a.role != "panelist" or a.target in self.panel]

    def of_kind(self, kind: type[R]) -> R:
        """This result, typed as the kind that its request has shown it to be."""
        assert isinstance(self, kind)
        return self


class Answered(RunResult):
    """The result of a run that ends in one answer."""

    answer: str = ""


class AskResult(Answered):
    """One agent's answer."""

    kind: Literal["ask"] = "ask"


class FuseResult(Answered):
    """A judge's answer, made from a panel's replies."""

    kind: Literal["fuse"] = "fuse"
    judge: str | None = Field(None, description="Who wrote the answer, if it was fused.")
    heard: list[str] = Field([], description="The panelists who were fused, in any round.")
    left_out: list[str] = Field([], description="Those still working when the judge began.")
    rounds: int = Field(0, description="How many rounds ended in a verdict.")
    consensus: list[str] = []
    disagreements: list[str] = []
    blind_spots: list[str] = []


class ChangedFile(Model):
    """One file of a patch."""

    path: str
    renamed_from: str | None
    lines: tuple[int, int] | None = Field(description="Added and removed. Null if it is binary.")


class Check(Model):
    """The outcome of the user's check command on a patch."""

    status: Literal["passed", "failed", "timed_out"]
    exit_code: int | None
    output: str = Field(description="The end of what it printed, with secrets masked.")
    seconds: float


class Patch(Model):
    """What one target changed, whether or not its attempt was completed."""

    target: str
    diff: str = Field(description="As `git apply` takes it, from the project's root.")
    files: list[ChangedFile]
    left_out: list[str] = Field([], description="Files and new folders too large to be in it.")
    check: Check | None = None
    applied_at: float | None = Field(
        None, description="When Parley last applied it, in Unix time. It may have been undone."
    )


class Patched(RunResult):
    """The result of a run in which agents may edit worktrees."""

    check: str | None = None
    patches: list[Patch] = []

    def patch(self, target: str) -> Patch | None:
        return next((patch for patch in self.patches if patch.target == target), None)

    def add_patch(self, patch: Patch) -> None:
        by_target = {each.target: each for each in (*self.patches, patch)}
        self.patches = [by_target[target] for target in self.panel if target in by_target]


class Recommendation(Model):
    """What a judge made of the patches, without knowing whose they were."""

    judge: str
    target: str | None = Field(description="Null if it would merge none.")
    reason: str


class CompareResult(Patched):
    """Each target's reply and patch, in the order of the targets."""

    kind: Literal["compare"] = "compare"
    write: bool = False
    recommendation: Recommendation | None = None


class Turn(Model):
    """One contribution to a debate or a conversation."""

    side: Side | Literal["human"]
    speaker: str
    text: str


class DialogueResult(Answered):
    """The fields that a debate and a conversation share."""

    turns: list[Turn] = Field([], description="The transcript, with that of a run it resumes.")
    pending: list[str] = Field([], description="What the human has said during the current turn.")


class DebateResult(DialogueResult):
    """A debate. Its `answer` is the latest plan."""

    kind: Literal["debate"] = "debate"
    version: int = Field(0, description="Of the plan.")
    agreed: bool = False
    open: list[str] = Field([], description="What stands in the way of agreement.")


class ConverseResult(DialogueResult):
    """A conversation. Its `answer` is the last reply."""

    kind: Literal["converse"] = "converse"
    ended_by: Literal["marker", "repetition"] | None = Field(None, description="If not the limit.")


class Opinion(Model):
    """One reviewer's own words about a finding."""

    reviewer: str
    severity: Severity
    message: str
    path: str | None = Field(None, description="The file it pointed at, if not the finding's own.")
    line: int | None = Field(None, description="The first line that it pointed at.")
    preexisting: bool = Field(False, description="It holds the defect to be older than the change.")


class Proof(Model):
    """What came of trying to show a finding with a test. Only `proved` says anything about it."""

    status: Literal["proved", "not_proved", "not_run"]
    command: list[str] = Field([], description="Runs the test, from the project's root.")
    output: str = Field("", description="What it printed on the reviewed code, secrets masked.")
    reason: str = Field(description="Why it has this status.")
    prover: str | None = None
    files: dict[str, str] = Field({}, description="The test's files, by path.")
    fix: str | None = Field(None, description="The prover's patch, if it gave one.")
    disputed: bool = Field(False, description="The prover holds the finding wrong, for `reason`.")
    lapsed: bool = Field(False, description="It was proved, and its code has changed since.")

    @property
    def has_test(self) -> bool:
        """Whether its test has proved the finding, now or before."""
        return self.status == "proved" or self.lapsed

    def after_a_change(self) -> "Proof | None":
        """The proof as it stands once the finding's code has changed, or None if it had no test."""
        reason = "Prove it again to run the same test."
        changes = {"status": "not_run", "lapsed": True, "reason": reason}
        return self.model_copy(update=changes) if self.has_test else None


class Finding(Model):
    """One problem, with the words of everyone who raised it."""

    id: str
    path: str | None
    start_line: int | None = Field(description="From 1. Null when the finding is unplaced.")
    end_line: int | None = Field(description="Inclusive.")
    start_column: int | None = Field(None, description="From 1, in Unicode code points.")
    end_column: int | None = Field(None, description="The column after the last one.")
    severity: Severity
    message: str
    votes: int
    vendors: int = Field(description="How many different vendors raised it.")
    sources: list[str] = Field(description="The reviewers who raised it.")
    quote: str | None = Field(None, description="The code that it is about.")
    replacement: str | None = Field(None, description="What to put in place of `quote`.")
    opinions: list[Opinion] = []
    status: Status = Field("new", description="`changed`: its code has, and no review has looked.")
    demoted: bool = Field(False, description="It was refuted, or no other agent raised it.")
    verifier: str | None = Field(None, description="Who tried to refute it.")
    refuted: str | None = Field(None, description="Why the verifier holds it to be wrong.")
    dismissal: str | None = Field(None, description="The reason that the user gave, if any.")
    preexisting: bool = Field(False, description="All who raised it call it older than the change.")
    settled: bool = Field(False, description="A grouping call has decided which opinions it holds.")
    proof: Proof | None = Field(None, description="Null unless somebody has tried to prove it.")

    @model_validator(mode="before")
    @classmethod
    def _count_vendors(cls, fields: object) -> object:
        """Version 1 of the history has no vendors, so there each agent counts as one."""
        if isinstance(fields, dict) and "vendors" not in fields:
            return fields | {"vendors": len(set(map(agent_of, fields.get("sources", ()))))}
        return fields

    @property
    def is_open(self) -> bool:
        return self.status in ("new", "still_open")

    @property
    def is_proved(self) -> bool:
        return self.proof is not None and self.proof.status == "proved"

    def with_proof(self, proof: Proof) -> "Finding":
        """A copy with this proof. A proved finding is no longer demoted or refuted."""
        changes: dict[str, object] = {"proof": proof}
        if proof.status == "proved":
            changes |= {"demoted": False, "refuted": None}
            if self.refuted:
                changes["verifier"] = None
        return self.model_copy(update=changes)

    @property
    def weight(self) -> tuple[int, ...]:
        """A sort key: by proof, support and severity, the best first."""
        if self.is_proved:
            evidence = -1
        elif self.refuted:
            evidence = 1
        else:
            evidence = 0
        return evidence, -self.vendors, -self.votes, SEVERITIES.index(self.severity)

    @property
    def rank(self) -> tuple[bool, tuple[int, ...], str, int, str]:
        """A sort key: the best supported first, and those whose code has changed last."""
        return self.status == "changed", self.weight, self.path or "", self.start_line or 0, self.id


class Reviewed(Model):
    """The lines of one file that were reviewed, and by whom."""

    path: str
    lines: list[tuple[int, int]]
    by: list[str]


class Skipped(Model):
    """A file that was not reviewed, and why."""

    path: str
    reason: str
    failed: bool = Field(False, description="It should have been reviewed, and could not be.")


class ClosingWords(Model):
    """What a reviewer said of its own review, including what it could not check."""

    reviewer: str
    text: str


class PullSummary(Model):
    """A pull request, as a list shows it. Its title is a stranger's text."""

    number: int
    title: str
    author: str
    url: str = Field(description="Empty if the clone's remote is a folder.")

    @property
    def reference(self) -> str:
        """What names it in a request."""
        return self.url or str(self.number)


class PullRequest(PullSummary):
    """A pull request, as it was when it was reviewed."""

    head: str
    base: str = Field(description="The commit whose settings and instruction files applied.")
    fork: str = Field(description="The commit at which the head left the base.")
    resolved: list[str] = Field([], description="The findings that people have dismissed there.")
    setup: str = Field("", description="A digest of the panel and the review settings.")
    is_covered: bool = Field(False, description="Every agent has read all of it, now or before.")


class Posting(Model):
    """What came of posting a review."""

    url: str
    is_new: bool = Field(False, description="False if the pull request had it all already.")
    inline: int = Field(0, description="How many findings became comments on their lines.")
    folded: int = Field(0, description="How many went into the summary.")
    closed: int = Field(0, description="How many threads were answered as fixed.")


class ReviewResult(RunResult):
    """The findings of a review, and which files it covered."""

    kind: Literal["review"] = "review"
    findings: list[Finding] = Field([], description="The open ones, the best supported first.")
    line_of_work: str | None = Field(
        None, description='What its findings belong to, such as "branch main". Empty outside git.'
    )
    base: str | None = Field(None, description="In git, what the change was compared with.")
    commit: str | None = Field(None, description="If commits were reviewed, the last of them.")
    pull_request: PullRequest | None = None
    hidden: int = Field(0, description="How many findings `--min-votes` has left out.")
    grouping: Literal["offline", "settled", "failed"] = Field(
        "offline", description="Whether a grouping call has settled which findings are one."
    )
    closing_words: list[ClosingWords] = []
    fell_back: bool = Field(False, description="No agent was ready, so analysers stood in.")
    reused: str | None = Field(None, description="The run whose findings these are.")
    fixed: list[Finding] = []
    dismissed: list[Finding] = []
    reviewed: list[Reviewed] = []
    skipped: list[Skipped] = []


class ProveResult(RunResult):
    """One finding, with what came of trying to prove it."""

    kind: Literal["prove"] = "prove"
    finding: Finding
    pull_request: PullRequest | None = Field(None, description="The one that the finding is in.")


FixOutcome = Literal["fixed", "disputed", "left", "skipped"]
FixEnding = Literal[
    "clean", "nothing_to_fix", "out_of_rounds", "no_progress", "came_back", "fell_short"
]


class FindingOutcome(Model):
    """What a fix has made of one finding."""

    finding: Finding
    outcome: FixOutcome = Field("left", description="`skipped`: it was not thought worth fixing.")
    reason: str | None = Field(None, description="For a dispute, in the fixer's words.")
    is_new: bool = Field(False, description="It was raised about the fixer's changes.")

    @property
    def is_introduced(self) -> bool:
        """Whether applying the patch would add it to the user's open findings."""
        return self.is_new and self.outcome != "fixed"


class FixResult(Patched):
    """A fix. Its `panel` is the fixer, whose patch is the only one. Its attempts are everyone's."""

    kind: Literal["fix"] = "fix"
    review: str | None = Field(None, description="The run of the review that it began with.")
    reviewers: list[str] = []
    rounds: int = Field(0, description="How many turns the fixer has begun.")
    ending: FixEnding | None = Field(
        None, description="`clean`: the fixer has no finding left. Null if it was cut short."
    )
    outcomes: list[FindingOutcome] = []
    is_rechecked: bool = Field(False, description="The patch was tested and reviewed as it is.")
    shortened_tests: list[str] = Field([], description="Tests that the patch takes lines from.")

    @property
    def fails_its_check(self) -> bool:
        return any(patch.check and patch.check.status != "passed" for patch in self.patches)

    def with_outcome(self, outcome: FixOutcome) -> list[FindingOutcome]:
        return [each for each in self.outcomes if each.outcome == outcome]

    def add_patch(self, patch: Patch) -> None:
        if any(earlier.diff != patch.diff for earlier in self.patches):
            self.is_rechecked = False
        super().add_patch(patch)


AnyResult = Annotated[
    AskResult
    | FuseResult
    | CompareResult
    | ReviewResult
    | ProveResult
    | FixResult
    | DebateResult
    | ConverseResult,
    Field(discriminator="kind"),
]
