"""Removes a model's reasoning from its reply, where it comes as text between tags."""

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
    """Passes on the pieces of one message, without its reasoning.

    A block at the start is never passed on. A later one is retracted when it closes. So is the
    start of a message whose opening tag was in the model's prompt template.
    """

    def __init__(self) -> None:
        self._blank = ""  # what came before the first word
        self._held = ""  # may be the start of a tag
        self._closer = ""  # what ends the block that is being dropped
        self._passed: list[str] = []
        self._is_watching = True
        self._follows_block = False

    def feed(self, piece: str) -> Iterator[Text | Retracted]:
        """Take the next piece of the message, and yield what may be shown."""
        if self._passed:
            yield from self._continue(piece)
        else:
            yield from self._begin(piece)

    def close(self) -> Iterator[Text]:
        """Yield any text that was held back, now that the message has ended."""
        if not (self._passed or self._closer) and self._held:
            yield Text(self._blank + self._held)

    def _begin(self, piece: str) -> Iterator[Text | Retracted]:
        """Drop leading blocks, and hold text back until it is clear that it opens no tag."""
        text = self._held + piece
        self._held = ""
        while True:
            if self._closer:
                _, closed, rest = text.partition(self._closer)
                if not closed:
                    self._held = text[-_LONGEST_TAG:]
                    return
                text = rest
                self._closer = ""
                self._follows_block = True
            words = text.lstrip()
            if not self._follows_block:
                self._blank = (self._blank + text.removesuffix(words))[-100:]
            if not (opener := _OPENER.match(words)):
                break
            text = words[opener.end() :]
            self._closer = f"</{opener[1]}>"
        if any(f"<{name}>".startswith(words) for name in _TAGS):
            self._held = words
        else:
            yield from self._continue(self._blank + words)

    def _continue(self, piece: str) -> Iterator[Text | Retracted]:
        """Pass a piece on, unless it closes a block of reasoning."""
        self._passed.append(piece)
        recent = self._held + piece
        self._held = recent[-_LONGEST_TAG:]
        if self._is_watching and _CLOSER.search(recent):
            self._is_watching = False  # once a message, so that a flood of tags costs nothing
            if (rest := _without_block("".join(self._passed))) is not None:
                self._passed = []
                self._held = ""
                self._follows_block = True
                yield Retracted()
                yield from self._begin(rest)
                return
        yield Text(piece)


def _without_block(message: str) -> str | None:
    """Remove the first block. None if its closing tag is only quoted, as in a code block."""
    closer = _CLOSER.search(message)
    assert closer
    before = message[: closer.start()]
    after = message[closer.end() :]
    opener = _OPENER.search(before)
    if opener and opener[1] == closer[1]:
        kept = before[: opener.start()]
        return None if _is_in_fence(kept) else kept + after
    is_stray = closer[1] == "think" and before.endswith("\n") and not _is_in_fence(before)
    return after if is_stray and "<think>" not in before else None


def _is_in_fence(start: str) -> bool:
    return len(_FENCE.findall(start)) % 2 == 1
