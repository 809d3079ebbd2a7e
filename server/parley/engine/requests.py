"""The requests that surfaces give to `operations.plan`, one for each kind of run."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from parley.core.model import Model
from parley.engine.results import PullRequest
from parley.engine.settings.config import Duration, Panel

MIN_CONTEXT = 200
MAX_TURNS = 50
MAX_ROUNDS = 5
FIX_ROUNDS = 3
MAX_FIX_ROUNDS = 10
ABOUT_A_PLAN = "Find what is wrong or missing in my plan, and put it right."

ChangeScope = Literal["uncommitted", "staged", "branch", "commit", "diff"]


class Selection(Model):
    """A file, or some of its lines."""

    path: str = Field(description="A path, or the URI of a buffer that has no file.")
    start_line: int | None = Field(None, ge=1)
    end_line: int | None = Field(None, ge=1)
    excerpt: str | None = Field(None, description="The selected text, if it is part of a line.")


class Baseline(Model):
    """Some files as they were, to compare with those on disk."""

    commit: str | None = Field(description="Null before the first commit.")
    files: dict[str, str | None] = Field(description="Each one's text, or null for the commit's.")


class Exchange(Model):
    """An earlier question and its answer."""

    question: str
    answer: str
    replies: dict[str, str] = Field({}, description="After a compare, each target's own answer.")


class Request(Model):
    """The options that every kind of run has."""

    buffers: dict[str, str] = Field({}, description="Text that replaces what is on disk, by path.")
    timeout: Duration | None = None
    context_from: str | None = Field(None, description="A past session to quote, as agent[:id].")
    max_context: int = Field(12_000, ge=MIN_CONTEXT, description="The most characters of it.")


class Question(Request):
    """A request with a prompt, which may be about selected code."""

    prompt: str
    selection: Selection | None = None
    earlier: list[Exchange] = Field([], description="The conversation that this follows up.")


class PlainQuestion(Question):
    """A question that agents only answer, without changing any file."""

    pull_request: PullRequest | None = Field(
        None, description="A reviewed one, whose head agents read in place of the user's files."
    )


class AskRequest(PlainQuestion):
    """Ask one agent a question."""

    kind: Literal["ask"] = "ask"
    agent: str | None = None
    model: str | None = Field(None, description="Replaces the target's.")
    provider: str | None = Field(None, description="For agents whose models are provider/model.")


class FuseRequest(PlainQuestion):
    """Ask a panel, and have a judge merge the replies into one answer."""

    kind: Literal["fuse"] = "fuse"
    panel: Panel | None = None
    judge: str | None = None
    judge_model: str | None = Field(None, description="Replaces the judge's.")
    rounds: int = Field(
        1, ge=1, le=MAX_ROUNDS, description="Further ones take up only what is still open."
    )


class CompareRequest(Question):
    """Give one prompt to several targets. With `write`, each makes a patch."""

    kind: Literal["compare"] = "compare"
    panel: Panel | None = None
    concurrency: int | None = Field(None, ge=1, description="The most that run at once.")
    write: bool = False
    check: str | None = Field(None, description="A shell line. It must come from the user.")
    second_try: bool = Field(True, description="A target whose check fails gets its output, once.")
    judge: str | None = Field(None, description="Who reads the patches blind and recommends one.")

    @model_validator(mode="after")
    def _options_have_write_mode(self) -> Self:
        if self.check and not self.write:
            raise ValueError("a check runs on a patch, so it needs write mode (--write)")
        if self.judge and not self.write:
            raise ValueError("a judge reads patches, so it needs --write; fuse judges replies")
        return self


class DialogueRequest(Question):
    """The options that a debate and a conversation share."""

    a: str | None = Field(None, description="Who speaks first.")
    b: str | None = None
    panel: Panel | None = Field(None, description="Supplies `a` and `b` if they are unset.")
    turns: int = Field(ge=1, description="The most replies.")

    @model_validator(mode="after")
    def _turns_are_within_limit(self) -> Self:
        if self.new_turns() > MAX_TURNS:
            raise ValueError(f"turns: the limit is {MAX_TURNS}")
        return self

    def new_turns(self) -> int:
        """The most replies that this run may add."""
        return self.turns


class DebateRequest(DialogueRequest):
    """Have one agent propose a plan and another criticise it, until both agree."""

    kind: Literal["debate"] = "debate"
    turns: int = Field(12, ge=1)
    plan: str | None = Field(None, description="The user's own, which the critic answers first.")

    @model_validator(mode="after")
    def _plan_is_not_empty(self) -> Self:
        if self.plan is not None and not self.plan.strip():
            raise ValueError("the plan to start from is empty")
        return self


class ConverseRequest(DialogueRequest):
    """Have two agents discuss the prompt."""

    kind: Literal["converse"] = "converse"
    turns: int = Field(6, ge=1)
    until: str | None = Field(None, description="A marker with which either agent can end it.")


class ReviewRequest(Request):
    """Have a panel review files, a change or a pull request."""

    kind: Literal["review"] = "review"
    selections: list[Selection] = Field(
        [], description="Files, folders or lines. They filter a change."
    )
    scope: ChangeScope | None = Field(None, description="Implied by the other fields when unset.")
    base: str | None = Field(None, description="What a branch left. The default branch when unset.")
    commit: str | None = Field(None, description="A commit, A..B or A...B. HEAD when unset.")
    diff: str | None = Field(None, description="A unified diff.")
    pr: str | None = Field(None, description="A pull request's number or URL. A stranger's code.")
    since: Baseline | None = Field(None, description="Narrows the uncommitted changes to a turn's.")
    intent: str | None = Field(None, description="What the change is for.")
    panel: Panel | None = None
    author: str | None = Field(None, description="The agent that wrote it. Other vendors review.")
    focus: str | None = None
    fresh: bool = False
    verify: bool = False
    prove: bool = Field(False, description="Runs the project's code, so only a user may ask.")
    prover: str | None = Field(None, description="Who writes the tests. By default a reviewer.")
    line_of_work: str | None = Field(
        None,
        description="What its findings belong to. By default the checkout or `commit`.",
    )

    @model_validator(mode="after")
    def _prover_has_prove(self) -> Self:
        if self.prover and not self.prove:
            raise ValueError("--with names the agent of --prove or --fix; --panel, who reviews")
        return self


class ProveRequest(Request):
    """Prove a finding with a test. This runs the project's code, so only a user may ask."""

    kind: Literal["prove"] = "prove"
    finding: str = Field(description="Its id.")
    agent: str | None = Field(None, description="Who writes the test. By default a reviewer.")


class FixRequest(Request):
    """Have an agent fix findings. This runs the project's code, so only a user may ask."""

    kind: Literal["fix"] = "fix"
    review: ReviewRequest = Field(default_factory=ReviewRequest, description="It comes first.")
    findings: list[str] = Field([], description="The ids of open findings, in place of a review.")
    agent: str | None = Field(None, description="Who fixes. By default the first that can edit.")
    rounds: int = Field(FIX_ROUNDS, ge=1, le=MAX_FIX_ROUNDS, description="The most that it gets.")
    check: str | None = Field(None, description="A shell line. It must come from the user.")
    min_votes: int = Field(1, ge=1, description="Findings with fewer, and no proof, are skipped.")

    @model_validator(mode="after")
    def _check_has_no_pull_request(self) -> Self:
        if self.check and self.review.pr is not None:
            raise ValueError(
                "--check would run a pull request's code outside the sandbox; use --prove"
            )
        return self

    def first_review(self) -> ReviewRequest:
        """`review`, with the options that were given for the whole run."""
        shared = self.model_dump(include=set(Request.model_fields), exclude_defaults=True)
        shared["buffers"] = self.review.buffers | self.buffers
        return self.review.model_copy(update=shared)


AnyRequest = Annotated[
    AskRequest
    | FuseRequest
    | CompareRequest
    | ReviewRequest
    | ProveRequest
    | FixRequest
    | DebateRequest
    | ConverseRequest,
    Field(discriminator="kind"),
]
