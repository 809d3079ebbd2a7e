"""What a finding's message says, as counts of its telling words."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

from parley.core.text import UNSPACED

# English, then the commonest of German, French, Spanish, Portuguese, Italian and Russian.
_FILLERS = """
    a also an and are as at be because been being but by can could do does for from had has have
    here if in instead into is it its may might never no not of on only or possible possibly
    potential potentially should so than that the their then there these they this those to via
    was were when which while will with without would e g i s t don doesn isn
    das dem den der die ein eine ist kann mit nicht nie und von werden wird zu
    dans de des du en est et jamais la le les ne pas peut pour que un une
    con del el es las los nunca para por puede se una com da em não pode um uma di il non per
    для если как может на не никогда что это
"""
# Faults that reviewers name in words with nothing in common.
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
}
_FILLER = frozenset(_FILLERS.split())
_FAULT = re.compile(
    r"\b(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _FAULTS.items()) + r")\b",
    re.IGNORECASE,
)
_WORD = re.compile(rf"{UNSPACED}+|(?:(?!{UNSPACED})\w)+")
_HUMP = re.compile(r"_+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e|ions?|ly)$")
_NAME = re.compile(
    r"""`[^`\n]{1,80}`|(?<!\w)(?:"[^"\s]{1,80}"|'[^'\s]{1,80}')"""
    r"|\b(?=\w*?(?:[_\d]|[a-z][A-Z]))\w+|(?<!')\b[b-z]\b",
    re.ASCII,
)
_CODE_WEIGHT, _PROSE_WEIGHT, _FAULT_WEIGHT = 1, 3, 6


class Bag:
    """Words with whole weights, so that no sum depends on the order of its terms."""

    def __init__(self, weights: dict[str, int]) -> None:
        self.weights = weights
        self.length = math.sqrt(sum(weight * weight for weight in weights.values())) or 1.0

    def cosine(self, other: "Bag") -> float:
        mine, theirs = self.weights, other.weights
        shared = sum([mine[word] * theirs[word] for word in mine.keys() & theirs.keys()])
        return shared / (self.length * other.length)


@dataclass(frozen=True)
class Wording:
    message: str
    quote: str

    @cached_property
    def words(self) -> Bag:
        return Bag(Counter([*_words(self.message), *self._faults] or [self.message.strip()]))

    @cached_property
    def complaint(self) -> Bag:
        """`words`, with little weight on names from the code: those only say where."""
        code = set(_words(" ".join([self.quote, *self._names])))
        weights = {
            word: _CODE_WEIGHT if word in code else _PROSE_WEIGHT for word in self.words.weights
        }
        return Bag(weights | dict.fromkeys(self._faults, _FAULT_WEIGHT))

    @cached_property
    def _faults(self) -> list[str]:
        return sorted({f"<{fault.lastgroup}>" for fault in _FAULT.finditer(self.message)})

    @cached_property
    def _names(self) -> list[str]:
        return [name.strip("`'\"()") for name in _NAME.findall(self.message)]

    @cached_property
    def _template(self) -> list[str]:
        return _words(_NAME.sub(" ", self.message))

    def is_sibling(self, other: "Wording") -> bool:
        """The same sentence about something else, as in "x is unused" and "y is unused"."""
        if self._template != other._template:
            return False
        mine, theirs = set(self._names), set(other._names)
        return bool(mine - theirs and theirs - mine)


def _words(text: str) -> list[str]:
    found = _WORD.findall(unicodedata.normalize("NFKC", text))
    return [stem for word in found for stem in _stems(word)]


@lru_cache(maxsize=2**14)
def _stems(word: str) -> list[str]:
    """An identifier counts as itself and as its parts; unspaced text, as pairs of characters."""
    if re.match(UNSPACED, word):
        pairs = (word[at : at + 2] for at in range(max(len(word) - 1, 1)))
        return [pair for pair in pairs if not re.fullmatch("[\u3040-\u309f]+", pair)]  # grammar
    parts = [part.casefold() for part in _HUMP.split(word) if part]
    stems = [_ENDING.sub("", part) for part in parts if part not in _FILLER]
    return [*stems, "".join(parts)] if len(parts) > 1 else stems
