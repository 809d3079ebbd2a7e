"""Maps a claim about masked code back to the real file, whose secrets the reviewer did not see."""

import re
from dataclasses import replace

from parley.core.secrets import MARK, find_secrets, hide, line_by_line, secret_values
from parley.core.secrets.values import TOKEN, Secret
from parley.core.text import split_lines
from parley.core.tracking import Passage, Span
from parley.engine.review.scope.files import ReviewFile


class MaskedFile:
    """A file with its secrets masked, as reviewers saw it. `shown` is that masked file."""

    def __init__(self, file: ReviewFile) -> None:
        self._text = file.text
        self._known = secret_values()
        secrets = self._secrets_in(file.text)
        # The file may itself contain the text of a mask, which then stands for itself.
        own = re.finditer(re.escape(MARK), file.text)
        self._marks = sorted({*secrets, *(Secret(*match.span(), TOKEN) for match in own)})
        self._has_secrets = bool(secrets)
        before = file.before and hide(file.before, self._secrets_in(file.before))
        self.shown = replace(file, text=hide(file.text, secrets), before=before)

    def restore(self, span: Span, replacement: str | None) -> tuple[Span, str | None]:
        """Convert a place in `shown`, and a fix for it, to the real file.

        The fix is dropped unless it is certain which secret each of its masks stands for.
        """
        start, end = (self._offset(line, column) for line, column in (span[:2], span[2:]))
        marks = [mark for mark in self._marks if start <= mark.start < end]
        if replacement and MARK in replacement and (self._has_secrets or not self._marks):
            replacement = self._unmask(replacement, span.text(self.shown.lines), marks)
        quote = self._text[start:end]
        if not (self._stays_masked(quote, marks) and self._stays_masked(replacement, marks)):
            # A password is recognised by the name before it, so the quote must include that name.
            first, last = self._line_around(start, end)
            if replacement is not None:
                replacement = self._text[first:start] + replacement + self._text[end:last]
            start = first
            end = last
        is_safe = self._stays_masked(replacement, marks)
        return Passage(split_lines(self._text)).span(start, end), replacement if is_safe else None

    def _secrets_in(self, text: str) -> list[Secret]:
        return line_by_line(text, find_secrets(text, self._known))

    def _offset(self, line: int, column: int) -> int:
        """Convert a position in `shown` to an offset into the real text."""
        offset = sum(map(len, self.shown.lines[:line])) + column
        for mark in self._marks:
            if mark.start >= offset:
                break
            offset = max(offset + mark.end - mark.start - len(MARK), mark.end)
        return offset

    def _unmask(self, replacement: str, quote: str, marks: list[Secret]) -> str | None:
        """Put the secrets back into a replacement.

        Several are told apart by the word before each.
        """
        values = [self._text[mark.start : mark.end] for mark in marks]
        labels = list(map(_last_word, quote.split(MARK)[:-1]))
        by_label = dict(zip(labels, values, strict=False))
        *pieces, rest = replacement.split(MARK)
        if len(set(values)) == 1:
            return replacement.replace(MARK, values[0])
        if len(by_label) < len(values) or not set(map(_last_word, pieces)) <= by_label.keys():
            return None
        return "".join(piece + by_label[_last_word(piece)] for piece in pieces) + rest

    def _stays_masked(self, code: str | None, marks: list[Secret]) -> bool:
        """Return whether these secrets would still be masked in `code` on its own."""
        values = {self._text[mark.start : mark.end] for mark in marks} - {MARK}
        found = {code[s.start : s.end] for s in self._secrets_in(code)} if code else set()
        return all(value in found or value not in (code or "") for value in values)

    def _line_around(self, start: int, end: int) -> tuple[int, int]:
        """Widen a range to whole lines, without the first indent and the last line end."""
        before = self._text[self._text.rfind("\n", 0, start) + 1 : start]
        after = self._text[end:].partition("\n")[0]
        return start - len(before.lstrip()), end + len(after.rstrip())


def _last_word(text: str) -> str:
    return "".join(re.findall(r"\w+", text)[-1:])
