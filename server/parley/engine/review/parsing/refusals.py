"""Detects a reviewer that says it could not review, in a reply that has no closing record."""

import re

from parley.core.text import headline

_NOT_ABLE = (
    r"(?:could ?n[o']t|can ?not|can't|(?:was |am )?(?:unable|failed|not able) to|wasn't able to"
    r"|(?:did|have) ?n[o']t)"
)
_WORK = (
    r"(?:access|complete|finish|help|load|open|read|receive|review"
    r"|(?:find|see) (?:the|any|that|your) (?:code|diff|files?))"
)
# Only the reviewer, or the material itself, may be the subject. The code may well "fail to open".
_REFUSAL = re.compile(
    rf"\bI(?:'m)? {_NOT_ABLE}(?: {_WORK}\b|\.)"
    rf"|(?:^|[.:] |\": ?\")\W{{0,4}}(?:could not|unable to)\W{{1,3}}{_WORK}\b"
    r"|: (?:access|permission) denied\."
    r"|\bI (?:do|did) ?n[o']t have (?:access|permission)"
    rf"|(?:^|[.:\"] ?)(?:the )?(?:code|diff|files?|review) {_NOT_ABLE} be \w+\.(?!\w)"
    r"|\bno (?:code|diff|files?) (?:was |were )?(?:attached|provided|to review)",
    re.IGNORECASE | re.MULTILINE,
)


def find_refusal(reply: str) -> str | None:
    """Return the sentence in which a reply says that it is no review.

    Only English is recognised.
    """
    found = _REFUSAL.search(reply.replace("\u2019", "'"))
    if not found:
        return None
    start = max(reply.rfind(mark, 0, found.end()) for mark in '\n"') + 1
    rest = reply[max(start, found.start() - 80) :]
    return headline(re.split(r'\n|```|\{|"[,}]', rest, maxsplit=1)[0], 300)
