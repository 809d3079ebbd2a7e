"""What a surface asks for."""

from typing import Annotated, Literal

from pydantic import Field

from parley.core.model import Model
from parley.engine.config import Duration, Panel

MIN_CONTEXT = 200

ChangeScope = Literal["uncommitted", "staged", "branch", "commit", "diff"]


class Selection(Model):
    """A file, or some of its lines."""

    path: str = Field(description="A path, or the URI of a buffer that has no file.")
    start_line: int | None = Field(None, ge=1)
    end_line: int | None = Field(None, ge=1)
    excerpt: str | None = Field(None, description="The selected text, if it is part of a line.")


class Exchange(Model):
    question: str
    answer: str


class Request(Model):
    buffers: dict[str, str] = Field({}, description="Text that replaces what is on disk, by path.")
    timeout: Duration | None = None
    context_from: str | None = Field(None, description="A past session to quote, as agent[:id].")
    max_context: int = Field(12_000, ge=MIN_CONTEXT, description="The most characters of it.")


class Question(Request):
    prompt: str
    selection: Selection | None = None
    earlier: list[Exchange] = Field([], description="The conversation that this follows up.")


class AskRequest(Question):
    kind: Literal["ask"] = "ask"
    agent: str | None = None


class FuseRequest(Question):
    kind: Literal["fuse"] = "fuse"
    panel: Panel | None = None
    judge: str | None = None


class ReviewRequest(Request):
    kind: Literal["review"] = "review"
    selections: list[Selection] = Field(
        [], description="Files, folders or lines. They filter a change."
    )
    scope: ChangeScope | None = Field(None, description="Implied by the other fields when unset.")
    base: str | None = Field(None, description="What a branch left. The default branch when unset.")
    commit: str | None = Field(None, description="A commit, A..B or A...B. HEAD when unset.")
    diff: str | None = Field(None, description="A unified diff.")
    intent: str | None = Field(None, description="What the change is for.")
    panel: Panel | None = None
    focus: str | None = None
    fresh: bool = False
    verify: bool = False


AnyRequest = Annotated[AskRequest | FuseRequest | ReviewRequest, Field(discriminator="kind")]
