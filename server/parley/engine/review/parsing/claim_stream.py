"""Parses one message of a reviewer into claims.

An unreadable one never counts as a clean review.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from parley.core.text import headline
from parley.engine.review.claim import Claim, Severity
from parley.engine.review.parsing.json_scanner import BrokenJson, JsonScanner, ParsedObject
from parley.engine.review.parsing.refusals import find_refusal
from parley.engine.review.parsing.sarif import read_sarif

_LISTS = ("findings", "issues", "comments")
_MESSAGE = ("message", "description", "comment", "body", "issue")
_PATH = ("path", "file", "file_path", "filename")
_LINE = ("line", "start_line", "lines", "line_number", "startLine")
_REVIEW_KEYS = frozenset({*_LISTS, *_PATH, *_LINE, "quote", "severity", "runs"})
_FINDING_KEYS = _REVIEW_KEYS | {"message", "finished"}
_SEVERITY_WORDS: dict[Severity, set[str]] = {
    "error": {"error", "critical", "high", "blocker", "fatal", "severe", "major", "p0", "p1"},
    "warning": {"warning", "warn", "medium", "moderate", "p2", "non", "not"},  # "non-critical"
    "info": {"info", "information", "informational", "low", "minor", "nit", "nitpick", "note",
             "hint", "style", "suggestion", "trivial", "p3"},
}  # fmt: skip
_CLOSING = ("count", "summary", "message", "findings")
_UNFINISHED = ("running", "partial", "failed", "error", "cancelled", "interrupted")
_ONLY_EMPTY_ARRAY = re.compile(r"\ufeff?\s*+(`*+)\s*+(?:json)?\s*\[\s*\]\s*+\1\s*", re.IGNORECASE)


@dataclass(frozen=True)
class ClosingRecord:
    """The last line of JSON in a review, which says whether the reviewer finished."""

    finished: bool
    count: int  # of its findings
    summary: str


class ClaimStream:
    """Parses a message as it streams in, and returns each claim as soon as it is complete.

    After `close`, `readable` is true if there were claims or a clear statement that there are none.
    `damaged` is true if some claim was cut off or malformed. `refusal` says why the reviewer could
    not finish, going by its `closing` record if it wrote one.
    """

    def __init__(self, reviewer: str) -> None:
        self.readable = False
        self.damaged = False
        self.refusal: str | None = None
        self.closing: ClosingRecord | None = None
        self.resolved: list[str] = []  # the ids of earlier findings that no longer hold
        self._reviewer = reviewer
        self._scanner = JsonScanner()
        self._ids: set[str] = set()
        self._has_whole_list = False  # a whole list of findings was seen, even if empty
        self._is_sarif = False
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def feed(self, piece: str) -> list[Claim]:
        self._pieces.append(piece)
        return [claim for event in self._scanner.feed(piece) for claim in self._read(event)]

    def close(self) -> list[Claim]:
        claims = [claim for event in self._scanner.close() for claim in self._read(event)]
        text = "" if self._ids or self._is_sarif else self.text
        if self.closing is None:
            self.refusal = find_refusal(text)
        elif not self.closing.finished:
            self.refusal = headline(self.closing.summary, 300) or "It gave no reason."
        reported = self._has_whole_list or self.closing or self.resolved
        is_clean = bool(reported or _ONLY_EMPTY_ARRAY.fullmatch(text))
        self.readable = bool(self._ids) or (is_clean and not (self.damaged or self.refusal))
        return claims

    def _read(self, event: ParsedObject | BrokenJson) -> list[Claim]:
        if isinstance(event, BrokenJson):
            self.damaged |= event.cut_off or not _FINDING_KEYS.isdisjoint(event.keys)
            return []
        keys = event.keys
        value = event.value
        outermost = keys in ((), (None,))
        listed = len(keys) > 1 and keys[-1] is None and keys[-2] in _LISTS
        if not listed and _is_mentioned_in_prose(event):
            return []
        if outermost and isinstance(value.get("runs"), list):
            claims, whole = read_sarif(value, self._reviewer)
            self._has_whole_list = self._is_sarif = True
            self.damaged |= not whole
            return [self._with_unique_id(claim) for claim in claims]
        if not listed:
            self._read_remarks(value)
        lists = {name: value[name] for name in _LISTS if isinstance(value.get(name), list)}
        if not listed and ("findings" in lists or any(lists.values())):
            # Each finding was read as it closed. Now check that the list held nothing else.
            items = [item for items in lists.values() for item in items]
            self._has_whole_list |= "findings" in lists
            self.damaged |= not all(isinstance(item, dict) for item in items)
            self.damaged |= not items and _has_failed(value)
        elif listed or (outermost and _resembles_finding(value) and "finished" not in value):
            if claim := _parse_claim(value, self._reviewer):
                return [self._with_unique_id(claim)]
            self.damaged = True
        return []

    def _read_remarks(self, value: dict[str, Any]) -> None:
        """Read the objects that are not claims: the closing record, and resolved findings' ids."""
        names = value.get("resolved")
        if value.keys() == {"resolved"} and isinstance(names, str | int | list):
            self.resolved += map(str, names if isinstance(names, list) else [names])
        is_closing = value.keys() == {"finished"} or not value.keys().isdisjoint(_CLOSING)
        if "finished" in value and is_closing:
            count = max(_numbers(value.get("count")), default=0)
            summary = _text(value, "summary", "message") or ""
            self.closing = ClosingRecord(_is_true(value["finished"]), count, summary)

    def _with_unique_id(self, claim: Claim) -> Claim:
        """Return the claim with an id that is unique in this message."""
        name = claim.id
        number = len(self._ids)
        while not name or name in self._ids:
            number += 1
            name = f"{self._reviewer}:{number}"
        self._ids.add(name)
        return replace(claim, id=name)


def _has_failed(report: dict[str, Any]) -> bool:
    return report.get("status") in _UNFINISHED or bool(report.get("error"))


def _is_mentioned_in_prose(event: ParsedObject) -> bool:
    """Return whether the object is only an example, as in: it returns {"message": "Denied"}."""
    is_addressed_to_us = event.value.keys() & {*_REVIEW_KEYS, "count", "summary", "resolved"}
    return event.is_mid_sentence and not is_addressed_to_us


def _resembles_finding(value: dict[str, Any]) -> bool:
    """Tell a finding from other JSON in the prose, such as a quoted configuration file."""
    placed = not value.keys().isdisjoint(_PATH) and not value.keys().isdisjoint(_LINE)
    return placed or not value.keys().isdisjoint(("message", "quote", "severity"))


def _parse_claim(finding: dict[str, Any], reviewer: str) -> Claim | None:
    message = _text(finding, *_MESSAGE) or _text(finding, "title")
    if not message:
        return None
    lines = _numbers(next((finding[name] for name in _LINE if finding.get(name)), None))
    if lines:
        lines += [
            n for n in _numbers(finding.get("end_line", finding.get("endLine"))) if n > lines[0]
        ]
    name = finding.get("id")
    replacement = finding.get("replacement")
    path = _text(finding, *_PATH)
    return Claim(
        id=str(name) if isinstance(name, str | int) else "",
        reviewer=reviewer,
        message=message.strip(),
        severity=_severity(_text(finding, "severity", "level", "priority") or ""),
        path=path and path.strip(),
        quote=_text(finding, "quote", "snippet"),
        start_line=min(lines, default=None),
        end_line=max(lines, default=None),
        replacement=replacement if isinstance(replacement, str) else None,
        preexisting=_is_true(finding.get("preexisting")),
    )


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "1")


def _text(finding: dict[str, Any], *names: str) -> str | None:
    """Return the first of the named fields that holds some text."""
    values = (finding.get(name) for name in names)
    return next((value for value in values if isinstance(value, str) and value.strip()), None)


def _numbers(value: object) -> list[int]:
    """Parse the line numbers in 12, "12", "L12-L14" or [12, 14]. In "12:5", 5 is a column."""
    if isinstance(value, list):
        return [line for item in value[:2] for line in _numbers(item)]
    found = re.match(r"[A-Za-z ]*(\d{1,9})(?:\s*(?:[-\u2013,]|\.\.|to)\s*L?(\d{1,9}))?", str(value))
    return [int(digits) for digits in found.groups() if digits and int(digits)] if found else []


def _severity(label: str) -> Severity:
    """Parse a severity. The first known word decides, as in "Error (crash)" or "very high"."""
    words = re.findall(r"[a-z0-9]+", label.lower())
    levels = (level for word in words for level, names in _SEVERITY_WORDS.items() if word in names)
    return next(levels, "warning")
