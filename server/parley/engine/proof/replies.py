"""Parses a prover's reply into a test or a dispute."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from parley.adapters.registry import INSTRUCTION_FILES
from parley.core.paths import is_safe_path
from parley.core.text import headline, printable, well_formed

MAX_FILES = 20
MAX_CHARACTERS = 200_000
MAX_OBJECTS = 200  # that are tried in one reply

_OBJECT = re.compile(r'\{\s*"')
_TEST_PATH = re.compile(
    r"(^|/)([Tt]ests?|specs?|__tests__|__snapshots__|testdata|conftest\.py|test_[^/]*|tests?\.\w+"
    r"|[^/]*[._-](tests?|spec)\.\w+|[^/]+Tests?(\.\w+)?)(/|$)"
)


class UnusableTestError(Exception):
    """A test cannot be run or proves nothing. The message says why, for the prover and the user."""


@dataclass(frozen=True)
class ProofTest:
    """A prover's test: new files, the command that runs them, and perhaps a fix."""

    files: dict[str, str]  # by path from the project's root
    command: list[str]
    fix: str | None = None


@dataclass(frozen=True)
class Dispute:
    """A prover's statement that the finding is wrong."""

    reason: str


def read_reply(reply: str) -> ProofTest | Dispute:
    """Parse the last answer in a reply, fenced or among prose. Raises `UnusableTestError`."""
    answers = [each for each in json_objects(reply) if each.keys() & {"files", "command", "wrong"}]
    if not answers:
        raise UnusableTestError('The reply holds no valid JSON object with "files" or "wrong".')
    answer = answers[-1]
    if wrong := answer.get("wrong"):
        return Dispute(well_formed(wrong) if isinstance(wrong, str) else "No reason was given.")
    files = answer.get("files")
    command = answer.get("command")
    fix = answer.get("fix") or None
    if not (isinstance(files, dict) and files and _are_texts(files.values())):
        raise UnusableTestError('"files" must give the text of at least one new file, by its path.')
    if not (isinstance(command, list) and command and _are_texts(command)):
        raise UnusableTestError('"command" must be a list of strings.')
    if fix is not None and not _are_texts([fix]):
        raise UnusableTestError('"fix" must be a unified diff, as a string.')
    if len(files) > MAX_FILES or len(json.dumps(answer, ensure_ascii=False)) > MAX_CHARACTERS:
        raise UnusableTestError(
            f"The limit is {MAX_FILES} files and {MAX_CHARACTERS:,} characters."
        )
    return ProofTest({checked_path(path): text for path, text in files.items()}, command, fix)


def checked_path(path: str) -> str:
    """Validate and normalize a test file's path. The user may later add the file to the project."""
    name = PurePosixPath(path)
    is_odd = printable(well_formed(path)) != path or re.search(r"[\\:\n\t]", path)
    if is_odd or not (name.parts and is_safe_path(path)) or PureWindowsPath(path).anchor:
        raise UnusableTestError(
            f"{headline(well_formed(path))!r} is not a path inside the project."
        )
    if name.name in INSTRUCTION_FILES or any(part.startswith(".") for part in name.parts):
        raise UnusableTestError(f"{name} is a hidden file, or holds instructions for agents.")
    return str(name)


def is_test_path(path: str) -> bool:
    return _TEST_PATH.search(path) is not None


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects in a reply, fenced or among prose."""
    decoder = json.JSONDecoder(strict=False)  # models put real line ends in strings
    end = 0
    starts = (found.start() for found in _OBJECT.finditer(text) if found.start() >= end)
    for start in islice(starts, MAX_OBJECTS):
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        yield value


def _are_texts(values: Any) -> bool:
    return all(isinstance(value, str) and well_formed(value) == value for value in values)
