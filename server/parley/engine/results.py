"""What a run has produced so far. These are the JSON output and the stored form."""

import secrets
import time
from typing import Annotated, Literal

from pydantic import Field

from parley.adapters.base import Failure, Usage
from parley.core.model import Model
from parley.engine.review.claims import Severity

RunStatus = Literal["running", "complete", "partial", "failed", "cancelled", "interrupted"]
Role = Literal["panelist", "judge"]


class Attempt(Model):
    """One prompt given to one agent."""

    target: str = Field(description="As written, with #2 and so on when it has several seats.")
    agent: str
    role: Role = "panelist"
    status: Literal["running", "complete", "failed", "cancelled", "interrupted"] = "running"
    text: str = ""
    error: str | None = Field(None, description="What went wrong, then what to do about it.")
    failure: Failure | None = None
    seconds: float = 0
    usage: Usage | None = None

    @property
    def failure_lasts(self) -> bool:
        """Whether another prompt would fail in the same way."""
        return self.failure in ("not_installed", "not_logged_in", "rate_limited", "unknown_model")


class RunSummary(Model):
    run: str = Field(default_factory=lambda: secrets.token_hex(5))
    kind: str
    title: str
    folder: str
    status: RunStatus = "running"
    started: float = Field(default_factory=time.time, description="Unix time.")
    seconds: float = 0


class RunResult(RunSummary):
    panel: list[str] = []
    expected: int = Field(1, description="How many attempts the panel is to make.")
    notes: list[str] = Field([], description="What a reader must know to trust the result.")
    attempts: list[Attempt] = []

    @property
    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.status == "failed"]


class AskResult(RunResult):
    kind: Literal["ask"] = "ask"
    answer: str = ""


class FuseResult(RunResult):
    kind: Literal["fuse"] = "fuse"
    judge: str | None = Field(None, description="Who wrote the answer, if it was fused.")
    answer: str = ""
    consensus: list[str] = []
    disagreements: list[str] = []
    blind_spots: list[str] = []


class Opinion(Model):
    """One reviewer's own words about a finding."""

    reviewer: str
    severity: Severity
    message: str


class Finding(Model):
    id: str
    path: str | None
    start_line: int | None = Field(description="From 1. Null when the finding is unplaced.")
    end_line: int | None = Field(description="Inclusive.")
    start_column: int | None = Field(None, description="From 1, in Unicode code points.")
    end_column: int | None = Field(None, description="The column after the last one.")
    severity: Severity
    message: str
    votes: int
    sources: list[str] = Field(description="The reviewers who raised it.")
    quote: str | None = Field(None, description="The code that it is about.")
    replacement: str | None = Field(None, description="What to put in place of `quote`.")
    opinions: list[Opinion] = []
    status: Literal["new", "still_open", "fixed", "dismissed"] = "new"
    demoted: bool = Field(False, description="Other agents read this code and did not raise it.")


class Reviewed(Model):
    path: str
    lines: list[tuple[int, int]]
    by: list[str]


class Skipped(Model):
    path: str
    reason: str


class ReviewResult(RunResult):
    kind: Literal["review"] = "review"
    findings: list[Finding] = Field([], description="The open ones, most votes first.")
    fell_back: bool = Field(False, description="No agent was ready, so analysers stood in.")
    fixed: list[Finding] = []
    dismissed: list[Finding] = []
    reviewed: list[Reviewed] = []
    skipped: list[Skipped] = []


AnyResult = Annotated[AskResult | FuseResult | ReviewResult, Field(discriminator="kind")]
