"""Requests as the history stores them, with the work that one run carries over from another.

A retry, a follow-up or a resumed dialogue fills in these fields. Users never do, so the public
requests do not have them. An ask and a proof carry nothing over.
"""

from typing import Annotated, Self

from pydantic import Field

from parley.engine.requests import (
    AskRequest,
    CompareRequest,
    ConverseRequest,
    DebateRequest,
    DialogueRequest,
    FixRequest,
    FuseRequest,
    ProveRequest,
    Request,
    ReviewRequest,
)
from parley.engine.results import Attempt, FuseResult, Patch, Turn
from parley.engine.settings.config import validated


class _Saved(Request):
    @classmethod
    def of(cls, request: Request) -> Self:
        """`request` in its saved form. One that is new carries nothing over."""
        if isinstance(request, cls):
            return request
        return validated(cls, request.model_dump(), "Bad request")


class SavedFuseRequest(FuseRequest, _Saved):
    """A fuse, with the replies and the verdict of the run that it retries."""

    kept: dict[str, str] = Field({}, description="The replies to reuse, by panelist.")
    kept_verdict: FuseResult | None = Field(
        None, description="The last verdict, with the replies to the round after it."
    )


class SavedCompareRequest(CompareRequest, _Saved):
    """A compare, with the work of the run that it retries or follows up."""

    drafts: dict[str, str] = Field({}, description="The diffs that a follow-up starts from.")
    kept: dict[str, Attempt] = Field({}, description="The attempts to reuse, by panelist.")
    kept_patches: dict[str, Patch] = Field({}, description="The patches of those attempts.")


class SavedReviewRequest(ReviewRequest, _Saved):
    """A review, with the replies of the run that it retries."""

    kept: list[Attempt] = Field([], description="The replies to reuse.")
    openers: list[str] = Field(
        [], description="The first file of each batch, so that a retry makes the same batches."
    )


class SavedFixRequest(FixRequest, _Saved):
    """A fix, with the patch and the disputes of the run that it retries."""

    review: SavedReviewRequest = Field(default_factory=SavedReviewRequest)
    draft: str = Field("", description="The diff to start from.")
    disputes: dict[str, str] = Field({}, description="The fixer's reasons so far, by finding.")


class SavedDialogueRequest(DialogueRequest, _Saved):
    """A dialogue, with the turns of the run that it resumes. Its `turns` counts those too."""

    so_far: list[Turn] = []

    def new_turns(self) -> int:
        return self.turns - len(self.so_far)


class SavedDebateRequest(DebateRequest, SavedDialogueRequest):
    """A debate that may resume another."""


class SavedConverseRequest(ConverseRequest, SavedDialogueRequest):
    """A conversation that may resume another."""


SavedRequest = Annotated[
    AskRequest
    | SavedFuseRequest
    | SavedCompareRequest
    | SavedReviewRequest
    | ProveRequest
    | SavedFixRequest
    | SavedDebateRequest
    | SavedConverseRequest,
    Field(discriminator="kind"),
]
