"""One reviewer's output, passed on a claim at a time and held to what counts as a review."""

import re
from collections.abc import Callable, Iterable, Sequence

from parley.adapters.base import AgentError
from parley.core.text import headline
from parley.engine.review.claims import Claim
from parley.engine.review.reading import ClaimStream

MAX_CLAIMS = 2_000
CLOSING_CHARACTERS = 600


class _Message:
    """What a reviewer writes between two uses of a tool."""

    def __init__(self, reviewer: str) -> None:
        self.stream = ClaimStream(reviewer)
        self.claims: list[str] = []  # by the ids that they were given

    @property
    def prose(self) -> str:
        return re.sub(r"```\w*|\{[^{}]*\}|\[\s*\]", "", self.stream.text).strip()


class ReviewReply:
    """Passes on each claim as it is written, and in the end takes back those that were drafts.

    `add` takes a claim and returns its id, or None to leave it out. `remove` takes ids back.
    """

    def __init__(
        self,
        reviewer: str,
        add: Callable[[Claim], str | None],
        remove: Callable[[Iterable[str]], None],
    ) -> None:
        self._reviewer = reviewer
        self._add = add
        self._remove = remove
        self._messages = [_Message(reviewer)]
        self._first_final = 0  # the messages before this one are not part of the reply
        self._unrestated: _Message | None = None

    def feed(self, piece: str) -> None:
        self._pass_on(self._messages[-1].stream.feed(piece))

    def next_message(self) -> None:
        self._messages.append(_Message(self._reviewer))

    def read_whole(self, text: str) -> None:
        self.feed(text)
        self.end_turn()

    def retract(self) -> None:
        """The agent has abandoned its current message."""
        self._drop_last()
        self.next_message()

    def end_turn(self) -> None:
        """Take the last message as the reply, unless its count takes in the earlier ones too."""
        self._pass_on(self._last.stream.close())
        earlier, stream = self._unrestated, self._last.stream
        if earlier and not (stream.readable or stream.refusal):  # it is no better the second time
            while self._last is not earlier:
                self._drop_last()
        closing = self._last.stream.closing
        self._first_final = len(self._messages) - 1
        if earlier and len(earlier.claims) > len(self._last.claims):
            self._first_final = self._messages.index(earlier)  # restating must lose no finding
        elif closing and closing.count > len(self._last.claims):
            self._first_final = 0

    @property
    def needs_restating(self) -> bool:
        """Whether it cannot be read, or has only prose to tell a clean review from none."""
        stream = self._last.stream
        if stream.closing:
            lacks_some = stream.closing.count > len(_claims_of(self._final))
            return stream.closing.finished and (stream.damaged or lacks_some)
        is_vague = not self._last.claims and bool(self._last.prose)
        return is_vague or stream.damaged or not stream.readable

    def begin_restating(self) -> None:
        self._unrestated = self._last
        self.next_message()

    def finish(self) -> None:
        """Raise unless the reply is a whole review. If it is not, its drafts stay too."""
        stream, claims = self._last.stream, _claims_of(self._final)
        if stream.refusal:
            raise AgentError(
                "unreadable",
                f"{self._reviewer} did not finish its review, and wrote: {stream.refusal}",
                "Read its reply in the report, and ask again.",
            )
        has_lost_all = stream.closing and stream.closing.count and not claims
        if stream.damaged or has_lost_all or not stream.readable:
            part = "Part of the reply" if claims else "The reply"
            raise AgentError(
                "unreadable",
                f"{part} of {self._reviewer} could not be read as findings.",
                "Read it in the report, or ask again.",
            )
        self._remove(_claims_of(self._messages) - claims)

    @property
    def final_text(self) -> str:
        """The first of the messages that make up the reply."""
        return self._final[0].stream.text

    @property
    def resolved(self) -> list[str]:
        """The earlier findings that the reviewer says no longer hold."""
        said = [*self._final, *filter(None, [self._unrestated])]
        return [name for message in said for name in message.stream.resolved]

    @property
    def closing_words(self) -> str:
        """Its summary or, from one that wrote neither that nor a finding, its prose."""
        closing = self._last.stream.closing
        words = closing.summary if closing else "" if self._last.claims else self._last.prose
        return headline(words, CLOSING_CHARACTERS)

    @property
    def _last(self) -> _Message:
        return self._messages[-1]

    @property
    def _final(self) -> list[_Message]:
        return self._messages[self._first_final :]

    def _drop_last(self) -> None:
        dropped = self._messages.pop()
        self._remove(set(dropped.claims) - _claims_of(self._messages))

    def _pass_on(self, claims: Sequence[Claim]) -> None:
        taken = self._last.claims
        for claim in claims:
            if len(taken) == MAX_CLAIMS:
                raise AgentError(
                    "flooded",
                    f"{self._reviewer} reported more than the limit of {MAX_CLAIMS:,} findings.",
                    "Review less at a time.",
                )
            if name := self._add(claim):
                taken.append(name)


def _claims_of(messages: Iterable[_Message]) -> set[str]:
    return {name for message in messages for name in message.claims}
