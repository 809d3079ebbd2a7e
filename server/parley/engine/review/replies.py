"""One reviewer's output, passed on a claim at a time and held to what counts as a review."""

import re
from collections.abc import Callable, Mapping, Sequence

from parley.adapters.base import AgentError
from parley.engine.review.claims import Claim
from parley.engine.review.reading import ClaimStream
from parley.engine.review.subjects import Subject

MAX_CLAIMS = 2_000
REMARKED = "reported nothing new, and wrote:"


def resolved_ids(reply: str) -> list[str]:
    """The earlier findings that a reviewer says no longer hold."""
    return re.findall(r'\{\s*"resolved"\s*:\s*"(\w+)"', reply)


def prose(reply: str) -> str:
    """What a reply with no findings says beside its JSON, for the user to judge."""
    return re.sub(r"```\w*|\{[^{}]*\}|\[\s*\]", "", reply).strip()


class Reply:
    def __init__(
        self,
        reviewer: str,
        take: Callable[[Claim], None],
        within: Mapping[str, Subject] | None = None,
    ) -> None:
        """`within` is for analysers, which read whole files whichever lines were asked about."""
        self._reviewer, self._take, self._within = reviewer, take, within
        self._stream = ClaimStream(reviewer)
        self.taken = 0

    def feed(self, piece: str) -> None:
        self._pass_on(self._stream.feed(piece))

    def finish(self, *, resolves_some: bool = False) -> None:
        self._pass_on(self._stream.close())
        if self._stream.excuse:
            raise AgentError(
                "unreadable",
                f"{self._reviewer} did not finish its review, and wrote: {self._stream.excuse}",
                "Read its reply in the report, and ask again.",
            )
        if self._stream.damaged or not (self._stream.readable or resolves_some):
            part = "Part of the reply" if self.taken else "The reply"
            raise AgentError(
                "unreadable",
                f"{part} of {self._reviewer} could not be read as findings.",
                "Read it in the report, or ask again.",
            )

    def _pass_on(self, claims: Sequence[Claim]) -> None:
        for claim in filter(self._is_in_scope, claims):
            self.taken += 1
            if self.taken > MAX_CLAIMS:
                raise AgentError(
                    "flooded",
                    f"{self._reviewer} reported more than the limit of {MAX_CLAIMS:,} findings.",
                    "Review less at a time.",
                )
            self._take(claim)

    def _is_in_scope(self, claim: Claim) -> bool:
        if self._within is None:
            return True
        subject, first = self._within.get(claim.path or ""), claim.start_line
        return bool(subject and (not first or subject.covers(first, claim.end_line or first)))
