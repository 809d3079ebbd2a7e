"""Telling a reviewer that found nothing from one that says it could not look."""

import re

from parley.core.text import headline

_NOT_ABLE = (
    r"(?:could ?n[o']t|can ?not|can't|(?:unable|failed|(?:not|n't)(?: been| be)? able) to"
    r"|(?:do|did) ?n[o']t have (?:access|permission))"
)
# What a reviewer that has read the code may still be unable to do.
_HARMLESS = (
    r" (?:\w+ly )?(?:(?:find|spot|identify|detect|see|point to|think of) (?:[\w-]+,? ){0,4}"
    r"(?:bug|case|concern|defect|error|evidence|fault|finding|flaw|issue|problem|way"
    r"|vulnerabilit(?:y|ie)|wrong)s?\b|find any(?:thing\b|\.)"
    r"|(?:run|execute) (?:\w+ ){0,2}\w*tests?\b|confirm|construct|reproduce|rule out|substantiate)"
)
_EXCUSE = re.compile(
    # The reviewer is the subject, or the sentence has none. Code that "cannot fail" is no excuse.
    r"(?:\bI(?:'m|'ve)? (?:\w+ ){0,2}?(?:was|have)?|^[-*\s]{0,4}|(?:[.:] |\": ?\")\**|sorry, )"
    rf"{_NOT_ABLE}(?!{_HARMLESS})"
    r"|\bI (?:did|have) ?n[o']t (?:\w+ly )?(?:review|read|open|receive|look|finish)"
    rf"|\b(?:code|diff|files?|review) (?:was |were |is )?{_NOT_ABLE} be"
    r" (?:accessed|completed|done|found|opened|performed|read|reviewed)"
    r"|\bno (?:code|diff|files?) (?:was |were )?(?:attached|provided|to review)"
    r"|\b(?:access|permission) (?:was |is )?denied",
    re.IGNORECASE | re.MULTILINE,
)


def excuse(reply: str) -> str | None:
    """The words with which a reply that has no findings admits to being no review.

    It errs towards suspicion: a false alarm is seen and asked again, and a false pass is not.
    """
    found = _EXCUSE.search(reply.replace("\u2019", "'"))
    if not found:
        return None
    start = max(reply.rfind(mark, 0, found.end()) for mark in '\n"') + 1
    rest = reply[max(start, found.start() - 80) :]
    return headline(re.split(r'\n|```|\{|"[,}]', rest, maxsplit=1)[0], 300)
