"""Reads one reviewer's whole reply, which may span several messages, and checks it."""

import re
from collections.abc import Callable, Iterable, Sequence

from parley.adapters.base import AgentError
from parley.core.text import headline
from parley.engine.review.claim import Claim
from parley.engine.review.parsing.claim_stream import ClaimStream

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
    """Passes on each claim as it is written, and at the end removes those that were only drafts.

    `add` takes a claim and returns its id, or None to leave it out. `remove` takes such ids.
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
        self._before_restating: _Message | None = None

    def feed(self, piece: str) -> None:
        self._pass_on(self._messages[-1].stream.feed(piece))

    def next_message(self) -> None:
        self._messages.append(_Message(self._reviewer))

    def read_whole(self, text: str) -> None:
        """Read a reply that is already complete."""
        self.feed(text)
        self.end_turn()

    def retract(self) -> None:
        """Discard the current message and its claims, because the agent has abandoned it."""
        self._drop_last()
        self.next_message()

    def end_turn(self) -> None:
        """Decide which messages make up the reply.

        That is the last one, unless its closing record counts more claims than it holds.
        """
        self._pass_on(self._last.stream.close())
        original = self._before_restating
        stream = self._last.stream
        if original and not (stream.readable or stream.refusal):  # it is no better the second time
            while self._last is not original:
                self._drop_last()
        closing = self._last.stream.closing
        self._first_final = len(self._messages) - 1
        if original and len(original.claims) > len(self._last.claims):
            self._first_final = self._messages.index(original)  # restating must lose no finding
        elif closing and closing.count > len(self._last.claims):
            self._first_final = 0

    @property
    def needs_restating(self) -> bool:
        """Whether to ask the reviewer to write it again, as it is unreadable or only prose."""
        stream = self._last.stream
        if stream.closing:
            lacks_some = stream.closing.count > len(_claims_of(self._final))
            return stream.closing.finished and (stream.damaged or lacks_some)
        is_vague = not self._last.claims and bool(self._last.prose)
        return is_vague or stream.damaged or not stream.readable

    def begin_restating(self) -> None:
        """Start a new message, in which the reviewer is to write its review again."""
        self._before_restating = self._last
        self.next_message()

    def finish(self) -> None:
        """Remove the draft claims. If the reply is not a whole review, keep them and raise."""
        stream = self._last.stream
        claims = _claims_of(self._final)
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
        """The text of the first of the messages that make up the reply."""
        return self._final[0].stream.text

    @property
    def resolved(self) -> list[str]:
        """The ids of the earlier findings that the reviewer says no longer hold."""
        messages = [*self._final, self._before_restating] if self._before_restating else self._final
        return [name for message in messages for name in message.stream.resolved]

    @property
    def closing_words(self) -> str:
        """The reviewer's summary, or its prose if it wrote neither a summary nor a claim."""
        if closing := self._last.stream.closing:
            return headline(closing.summary, CLOSING_CHARACTERS)
        return "" if self._last.claims else headline(self._last.prose, CLOSING_CHARACTERS)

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
        """Hand new claims to `add`, and raise if there are too many."""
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
