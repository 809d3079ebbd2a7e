"""The hidden last line of each comment that Parley posts, which records the review's state.

It is all that a machine with no history knows. Its form is `<!-- parley:VERSION DATA -->`, where
DATA is a `Marker` as JSON, deflated, in base 64.
"""

import base64
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field

from parley.core.errors import too_new
from parley.core.model import Model
from parley.engine.results import Finding

VERSION = 1
MAX_UNPACKED_BYTES = 10_000_000
MAX_MESSAGE_CHARACTERS = 1_000
MAX_QUOTE = 500
MAX_PROOF = 6_000

# Only at the very end, since the code that a comment quotes could hold a marker too.
_MARKER = re.compile(r"(?:\A|\n)<!-- parley:(\d{1,6}) ([A-Za-z0-9+/=]+) -->\s*\Z")

Commit = Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")]


class FindingRecord(Model):
    """A posted finding, placed in the text of `commit`."""

    commit: Commit
    finding: Finding


class CoveredCommits(Model):
    """The commits of a review that read the whole pull request, or all that was new in it."""

    head: Commit
    fork: Commit
    setup: str


class Marker(Model):
    """A comment's data. A thread's has its one finding, and a summary's has all the unfixed."""

    kind: Literal["thread", "summary", "fixed"]
    records: list[FindingRecord] = []
    head: Commit | None = None
    covered: CoveredCommits | None = None
    fixed: list[str] = []  # the ids of findings whose threads are to be closed

    def line(self) -> str:
        """Encode the marker as the hidden last line of a comment."""
        data = zlib.compress(self.model_dump_json(exclude_defaults=True).encode(), 9)
        return f"<!-- parley:{VERSION} {base64.b64encode(data).decode()} -->"


def has_marker(body: str) -> bool:
    return bool(_MARKER.search(body))


def read_marker(body: str) -> Marker | None:
    """Parse a comment's marker. Anyone can forge one, so use only our own account's comments."""
    if not (found := _MARKER.search(body)):
        return None
    if int(found[1]) > VERSION:
        raise too_new("A review on this pull request")
    with suppress(ValueError, zlib.error):
        data = zlib.decompressobj().decompress(base64.b64decode(found[2]), MAX_UNPACKED_BYTES)
        return Marker.model_validate_json(data)
    return None


def record_of(finding: Finding, commit: str, masked: Callable[[str], str]) -> FindingRecord:
    """Return what a later review needs to know of a finding, without secrets."""
    fields = finding.model_dump(exclude={"replacement", "dismissal", "status", "proof"})
    for said in (fields, *fields["opinions"]):
        said["message"] = masked(said["message"])[:MAX_MESSAGE_CHARACTERS]
    fields["refuted"] = finding.refuted and masked(finding.refuted)[:MAX_MESSAGE_CHARACTERS]
    quote = finding.quote or ""
    if len(quote) > MAX_QUOTE or masked(quote) != quote:
        fields["quote"] = None
    if finding.proof and finding.proof.has_test:
        proof = finding.proof.model_dump(exclude={"output"})
        if len(str(proof)) <= MAX_PROOF and _is_unmasked(proof, masked):
            fields["proof"] = proof
    return FindingRecord(commit=commit, finding=Finding.model_validate(fields))


def _is_unmasked(value: Any, masked: Callable[[str], str]) -> bool:
    """Return whether no string in this JSON value holds a secret."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return all(_is_unmasked(item, masked) for item in value)
    return not isinstance(value, str) or masked(value) == value
