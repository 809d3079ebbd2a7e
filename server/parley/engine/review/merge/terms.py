"""Reduces a claim's message to the terms by which it is compared with others."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from parley.core.text import UNSPACED

# English, then the commonest of German, French, Spanish, Portuguese, Italian and Russian.
_STOP_WORD_LIST = """
    a also an and are as at be because been being but by can could do does for from had has have
    here if in instead into is it its may might never no not of on only or possible possibly
    potential potentially should so than that the their then there these they this those to via
    was were when which while will with without would e g i s t don doesn isn
    das dem den der die ein eine ist kann mit nicht nie und von werden wird zu
    dans de des du en est et jamais la le les ne pas peut pour que un une
    con del el es las los nunca para por puede se una com da em não pode um uma di il non per
    для если как может на не никогда что это
"""
# Common faults, each with the different phrases that reviewers use for it.
_FAULTS = {
    "leak": r"leak\w*|unclosed|left open|(?:never|not|n't)(?: \w+){0,2} (?:closed?|released?|freed)"
    r"|(?:without|missing) clos\w+",
    "null": r"none(?:type)?|nil|null(?:able|pointerexception)?|npe",
    "undefined": r"undefined|undeclared|(?:not|never) (?:defined|declared)|(?:name|reference)error",
    "unused": r"unused|(?:not|never) (?:used|read)",
    "bounds": r"off.by.one|out.of.(?:range|bounds)|indexerror|past the (?:end|last)",
    "zero": r"zerodivision\w*|divi\w+.by.(?:zero|0)",
    "race": r"races?|racy|thread.safe\w*|toctou|unsynchroni[sz]ed",
    "injection": r"injections?|injectable|inject|parameteri[sz]ed",
    "swallowed": r"swallow\w*|silently (?:ignor|discard)\w+|bare .?except",
    "hardcoded": r"hard.?cod\w+",
    "endless": r"(?:infinite|endless) loop|loops? for ?ever|never (?:terminates|ends)",
    "duplicate": r"(?:de-?)?duplicat\w+|de-?dup\w*|repeat(?:s|ed)|twice|more than once|unique\w*",
    "unawaited": r"un-?awaited|(?:never|not|missing|without)(?: \w+)? `?await\w*",
    "inverted": r"invert\w+|flipp\w+|reversed|negated|backwards|opposite|wrong way",
    "mutation": r"mutat\w+|mutable|in.place|side.effects?",
    "traversal": r"traversal|arbitrary files?",
    "encoding": r"encodings?|utf-?8|unicode\w*",
    "hang": r"hangs?|indefinitely|(?:no|without(?: a)?|missing) `?timeout",
    "unbounded": r"unbounded|without (?:bound|limit)|never evicted",
}
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())
_FAULT = re.compile(r"\b(?=\w)(?:" + "|".join(_FAULTS.values()) + r")\b")
_WORD = re.compile(rf"{UNSPACED}+|(?:(?!{UNSPACED})\w)+")
_WORD_BOUNDARY = re.compile(r"_+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e|ions?|ly)$")
_NAME = re.compile(
    r"""`[^`\n]{1,80}`|(?<!\w)(?:"[^"\s]{1,80}"|'[^'\s]{1,80}')"""
    r"|\b(?=\w*?(?:[_\d]|[a-z][A-Z]))\w+|(?<!')\b[b-z]\b",
    re.ASCII,
)
_ROOT_LETTERS = 5
_CODE_WEIGHT = 0.5  # names from the code say where a problem is, more than what it is

Vector = Mapping[str, float]  # each term's weight, scaled to a length of 1


@dataclass(frozen=True)
class MessageTerms:
    """The terms of a message: the stems of its words, and the common faults that it names."""

    counts: Vector
    roots: Vector  # each stem once and cut short, so that "validate" matches "validity"
    code: frozenset[str]  # the roots that come from a name in the message, or are in the quote
    faults: frozenset[str]
    names: frozenset[str]
    template: list[str]  # the message without its names

    def differs_only_in_names(self, other: Self) -> bool:
        """Return whether both are one sentence about two things: "x is unused", "y is unused"."""
        if self.template != other.template:
            return False
        return bool(self.names - other.names and other.names - self.names)


@lru_cache(maxsize=2**13)  # a live review merges the same claims again as each new one arrives
def terms_of(message: str, quote: str | None) -> MessageTerms:
    """Return the terms of a claim's message. Words that are also in its `quote` weigh less."""
    names = [name.strip("`'\"()") for name in _NAME.findall(message)]
    template = _stems_in(_NAME.sub(" ", message))
    named = _stems_in(" ".join(names))
    stems = template + named or [message.strip()]
    faults = frozenset(map(_fault_token, _FAULT.findall(message.lower())))
    roots = _stem_prefixes(stems)
    code = roots & _stem_prefixes(named + _stems_in(quote or ""))
    weights = dict.fromkeys(roots | faults, 1.0) | dict.fromkeys(code, _CODE_WEIGHT)
    counts = Counter([*stems, *faults])
    return MessageTerms(
        unit_vector(counts), unit_vector(weights), code, faults, frozenset(names), template
    )


def unit_vector(weights: Mapping[str, float]) -> Vector:
    """Scale the weights to a vector of length 1."""
    length = math.hypot(*sorted(weights.values()))
    return {term: weight / length for term, weight in weights.items()}


def cosine(a: Vector, b: Vector) -> float:
    # The sum is exact, so that the order of a set cannot tip a comparison.
    return math.fsum([a[term] * b[term] for term in a.keys() & b.keys()])


def _stem_prefixes(stems: list[str]) -> frozenset[str]:
    return frozenset(stem[:_ROOT_LETTERS] for stem in stems)


@lru_cache(maxsize=2**10)
def _fault_token(phrase: str) -> str:
    return next(f"<{name}>" for name, words in _FAULTS.items() if re.fullmatch(words, phrase))


def _stems_in(text: str) -> list[str]:
    found = _WORD.findall(unicodedata.normalize("NFKC", text))
    return [stem for word in found for stem in _stems(word)]


@lru_cache(maxsize=2**14)
def _stems(word: str) -> list[str]:
    """Return a word's stems.

    An identifier counts both whole and as its parts. Text in a script without spaces counts as
    pairs of characters.
    """
    if re.match(UNSPACED, word):
        pairs = (word[at : at + 2] for at in range(max(len(word) - 1, 1)))
        return [pair for pair in pairs if not re.fullmatch("[\u3040-\u309f]+", pair)]  # grammar
    parts = [part.casefold() for part in _WORD_BOUNDARY.split(word) if part]
    stems = [_ENDING.sub("", part) for part in parts if part not in _STOP_WORDS]
    return [*stems, "".join(parts)] if len(parts) > 1 else stems
