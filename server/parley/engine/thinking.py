"""Taking a model's reasoning out of its reply, where it comes as text between tags."""

import re
from collections.abc import Iterator

from parley.adapters.base import Retracted, Text

_TAGS = ("think", "thinking", "thought", "reasoning")
TAG_NAMES = "|".join(_TAGS)
_OPENER = re.compile(rf"^[ \t]*<({TAG_NAMES})>", re.MULTILINE)
_CLOSER = re.compile(rf"</({TAG_NAMES})>")
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
_LONGEST_TAG = max(len(f"</{name}>") for name in _TAGS)


def is_asked_for(prompt: str) -> bool:
    """Whether `prompt` names one of the tags, so that they may be part of the answer."""
    return any(f"<{name}>" in prompt for name in _TAGS)


class ThinkingFilter:
    """Passes on one message, in whatever pieces it comes, without its reasoning.

    A block that opens the message is never passed on. A later one is taken back when it closes, as
    is the start of a message whose opening tag was in the model's prompt template.
    """

    def __init__(self) -> None:
        self._blank = ""  # what came before the first word
        self._held = ""  # may be the start of a tag
        self._closer = ""  # what ends the block that is being dropped
        self._passed: list[str] = []
        self._is_watching = True
        self._follows_block = False

    def feed(self, piece: str) -> Iterator[Text | Retracted]:
        if self._passed:
            yield from self._continue(piece)
        else:
            yield from self._begin(piece)

    def close(self) -> Iterator[Text]:
        if not (self._passed or self._closer) and self._held:
            yield Text(self._blank + self._held)

    def _begin(self, piece: str) -> Iterator[Text | Retracted]:
        text, self._held = self._held + piece, ""
        while True:
            if self._closer:
                _, closed, rest = text.partition(self._closer)
                if not closed:
                    self._held = text[-_LONGEST_TAG:]
                    return
                text, self._closer, self._follows_block = rest, "", True
            words = text.lstrip()
            if not self._follows_block:
                self._blank = (self._blank + text.removesuffix(words))[-100:]
            if not (opener := _OPENER.match(words)):
                break
            text, self._closer = words[opener.end() :], f"</{opener[1]}>"
        if any(f"<{name}>".startswith(words) for name in _TAGS):
            self._held = words
        else:
            yield from self._continue(self._blank + words)

    def _continue(self, piece: str) -> Iterator[Text | Retracted]:
        self._passed.append(piece)
        recent = self._held + piece
        self._held = recent[-_LONGEST_TAG:]
        if self._is_watching and _CLOSER.search(recent):
            self._is_watching = False  # once a message, so that a flood of tags costs nothing
            if (rest := _without_block("".join(self._passed))) is not None:
                self._passed, self._held, self._follows_block = [], "", True
                yield Retracted()
                yield from self._begin(rest)
                return
        yield Text(piece)


def _without_block(message: str) -> str | None:
    """None if the first closing tag is only being quoted: in a fence, or within a sentence."""
    closer = _CLOSER.search(message)
    assert closer
    before, after = message[: closer.start()], message[closer.end() :]
    opener = _OPENER.search(before)
    if opener and opener[1] == closer[1]:
        kept = before[: opener.start()]
        return None if _is_in_fence(kept) else kept + after
    is_stray = closer[1] == "think" and before.endswith("\n") and not _is_in_fence(before)
    return after if is_stray and "<think>" not in before else None


def _is_in_fence(start: str) -> bool:
    return len(_FENCE.findall(start)) % 2 == 1
