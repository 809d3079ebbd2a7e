"""`parley merge`: merges reviews that were saved in files, with one reviewer for each file."""

import posixpath
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.engine.review.claim import SEVERITIES, Claim, agent_of
from parley.engine.review.merge.clustering import cluster_claims
from parley.engine.review.parsing.claim_stream import ClaimStream


def merge_files(files: Sequence[Path], warn: Callable[[str], None]) -> list[dict[str, object]]:
    """Merge the files' claims, and return the findings as JSON objects, most votes first."""
    unique = list({file.resolve(): file for file in files}.values())
    stems = Counter(file.stem for file in unique)
    claims = []
    for file in unique:
        stream = ClaimStream(file.stem if stems[file.stem] == 1 else file.as_posix())
        claims += stream.feed(read_text(file)) + stream.close()
        if stream.refusal:
            raise UsageError(
                f"{file} is not a finished review: {stream.refusal}", "Leave it out, or ask again."
            )
        if not stream.readable:
            raise UsageError(
                f"{file} is cut off, malformed or from a failed run."
                if stream.damaged
                else f"{file} holds no list of findings.",
                'Give SARIF, or JSON such as {"findings": [{"message": "..."}]}.',
            )
        if stream.damaged:
            warn(f"Part of {file} is cut off or malformed. Only its whole findings were merged.")
    paths = _canonical_paths({claim.path for claim in claims if claim.path})
    groups = cluster_claims([replace(claim, path=paths.get(claim.path or "")) for claim in claims])
    groups.sort(
        key=lambda group: (-_vendors(group), -_count_votes(group), _highest_severity(group))
    )
    return [_as_json(group) for group in groups]


def _canonical_paths(paths: set[str]) -> dict[str, str]:
    """Map each path to one name for its file. Analysers give full paths, even of other machines."""
    here = _normalize_path(str(Path.cwd())).removesuffix("/") + "/"
    tidy = {path: _normalize_path(path).removeprefix(here) for path in paths}
    relative = {path for path in tidy.values() if not PureWindowsPath(path).root}

    def shorten(path: str) -> str:
        parts = PurePosixPath(path).parts
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((tail for tail in tails if tail in relative), path)

    return {path: shorten(tidied) for path, tidied in tidy.items()}


def _normalize_path(path: str) -> str:
    """Normalize slashes and accents.

    On macOS, a tool may give an accent as a separate character.
    """
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def _count_votes(group: list[Claim]) -> int:
    return len({claim.reviewer for claim in group})


def _vendors(group: list[Claim]) -> int:
    """Count the distinct agents. Files such as `a.json` and `a@high.json` count as one."""
    return len({agent_of(claim.reviewer) for claim in group})


def _highest_severity(group: list[Claim]) -> int:
    return min(SEVERITIES.index(claim.severity) for claim in group)


def _as_json(group: list[Claim]) -> dict[str, object]:
    shown = group[0]
    return {
        "id": shown.id,
        "path": shown.path,
        "start_line": shown.start_line,
        "end_line": shown.end_line,
        "severity": SEVERITIES[_highest_severity(group)],
        "message": shown.message,
        "votes": _count_votes(group),
        "vendors": _vendors(group),
        "sources": [claim.id for claim in group],
        "replacement": shown.replacement,
    }
