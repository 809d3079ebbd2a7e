"""Reads a claim about a line whose secret the reviewer saw masked."""

import re
from dataclasses import replace

from parley.core.secrets import MARK, find_secrets, hide, line_by_line, secret_values
from parley.core.secrets.values import TOKEN, Secret
from parley.core.text import split_lines
from parley.engine.review.subjects import Subject
from parley.engine.tracking import Passage, Span


class MaskedFile:
    """A file as its reviewers were shown it, and the way back to the real one."""

    def __init__(self, subject: Subject) -> None:
        self._text = subject.text
        self._known = secret_values()
        secrets = self._secrets_in(subject.text)
        # A mark that the file itself holds stands for itself.
        own = re.finditer(re.escape(MARK), subject.text)
        self._marks = sorted({*secrets, *(Secret(*match.span(), TOKEN) for match in own)})
        self._has_secrets = bool(secrets)
        before = subject.before and hide(subject.before, self._secrets_in(subject.before))
        self.shown = replace(subject, text=hide(subject.text, secrets), before=before)

    def restore(self, span: Span, replacement: str | None) -> tuple[Span, str | None]:
        """A place in `shown` and a fix for it, as they are in the real file.

        The fix is dropped unless it is certain which secret each of its marks stands for.
        """
        start, end = (self._offset(line, column) for line, column in (span[:2], span[2:]))
        marks = [mark for mark in self._marks if start <= mark.start < end]
        if replacement and MARK in replacement and (self._has_secrets or not self._marks):
            replacement = self._filled(replacement, span.text(self.shown.lines), marks)
        if not self._hides(self._text[start:end], marks) or not self._hides(replacement, marks):
            # A password is known by its name. Without that, a later prompt would hold it unmasked.
            first, last = self._line_around(start, end)
            if replacement is not None:
                replacement = self._text[first:start] + replacement + self._text[end:last]
            start, end = first, last
        is_safe = self._hides(replacement, marks)
        return Passage(split_lines(self._text)).span(start, end), replacement if is_safe else None

    def _secrets_in(self, text: str) -> list[Secret]:
        return line_by_line(text, find_secrets(text, self._known))

    def _offset(self, line: int, column: int) -> int:
        """Where a position in `shown` is in the real text."""
        offset = sum(map(len, self.shown.lines[:line])) + column
        for mark in self._marks:
            if mark.start >= offset:
                break
            offset = max(offset + mark.end - mark.start - len(MARK), mark.end)
        return offset

    def _filled(self, replacement: str, quote: str, marks: list[Secret]) -> str | None:
        """Several secrets are told apart by the word before each."""
        values = [self._text[mark.start : mark.end] for mark in marks]
        labels = list(map(_last_word, quote.split(MARK)[:-1]))
        by_label = dict(zip(labels, values, strict=False))
        *pieces, rest = replacement.split(MARK)
        if len(set(values)) == 1:
            return replacement.replace(MARK, values[0])
        if len(by_label) < len(values) or not set(map(_last_word, pieces)) <= by_label.keys():
            return None
        return "".join(piece + by_label[_last_word(piece)] for piece in pieces) + rest

    def _hides(self, code: str | None, marks: list[Secret]) -> bool:
        """Whether masking `code` on its own takes out these secrets."""
        values = {self._text[mark.start : mark.end] for mark in marks} - {MARK}
        found = {code[s.start : s.end] for s in self._secrets_in(code)} if code else set()
        return all(value in found or value not in (code or "") for value in values)

    def _line_around(self, start: int, end: int) -> tuple[int, int]:
        """The whole lines of a range, without the first indent and the last line end."""
        before = self._text[self._text.rfind("\n", 0, start) + 1 : start]
        after = self._text[end:].partition("\n")[0]
        return start - len(before.lstrip()), end + len(after.rstrip())


def _last_word(text: str) -> str:
    return "".join(re.findall(r"\w+", text)[-1:])
