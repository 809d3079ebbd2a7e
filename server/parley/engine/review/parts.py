"""Splitting a review into prompts of a size that a model reads with care."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from parley.engine.review.pieces import Piece, even_cuts, pieces
from parley.engine.review.subjects import Subject, too_much

PART_CHARACTERS = 100_000
MAX_PARTS = 200

_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "specs", "testing"}
_TEST_AFFIX = re.compile(
    r"^tests?[_-]|^Test(?=[A-Z])|[_.-](?:tests?|spec|unittest)$|(?<=[a-z\d])(?:Tests?|Spec|IT)$"
)
_NAMED_BY_FOLDER = {"__init__", "index", "mod"}

Part = list[Piece]


def split(subjects: Sequence[Subject], openers: Collection[str] = ()) -> list[Part]:
    """Parts of even size, the longest first, which show all that is under review once.

    A file that fits in a part stays whole, and with its tests if they fit too. With the `openers`
    of an earlier split, the parts begin where they did then.
    """
    parts: list[Part] = []
    files: dict[str, Part] = {}
    total = 0
    for subject in subjects:
        file = pieces(subject)
        total += _size(file)
        _check_count(total // PART_CHARACTERS)
        if len(file) > 1 and _size(file) > PART_CHARACTERS:
            parts += _packed([[piece] for piece in file])
        elif file:
            files[subject.path] = file
    groups = _with_tests(files)
    for run in _runs(groups, openers):
        parts += _packed(run)
    _check_count(len(parts))
    return sorted(parts, key=_size, reverse=True)  # so that the slowest does not start last


def openers_of(parts: Sequence[Part]) -> list[str]:
    """With these, `split` makes the same parts again, even if some have been left out."""
    return list(dict.fromkeys(part[0].subject.path for part in parts))


def _check_count(parts: int) -> None:
    if parts > MAX_PARTS:
        raise too_much(f"{MAX_PARTS} prompts for each reviewer")


def _size(part: Part) -> int:
    """With the paths, which a prompt has as headings."""
    paths = {piece.subject.path for piece in part}
    return sum(len(piece.shown) for piece in part) + sum(map(len, paths))


def _packed(groups: Sequence[Part]) -> list[Part]:
    cuts = even_cuts([_size(group) for group in groups], PART_CHARACTERS)
    return [[piece for group in groups[cut] for piece in group] for cut in cuts]


def _runs(groups: Sequence[Part], openers: Collection[str]) -> Iterator[list[Part]]:
    run: list[Part] = []
    for group in groups:
        if run and group[0].subject.path in openers:
            yield run
            run = []
        run.append(group)
    yield run


def _with_tests(files: Mapping[str, Part]) -> list[Part]:
    """The files in their order, but with each test after the file that it is named for."""
    groups = {path: list(file) for path, file in files.items()}
    sources: dict[str, list[str]] = defaultdict(list)
    for path in files:
        if not _is_test(path):
            sources[_topic(path)].append(path)
    for test in filter(_is_test, files):
        if namesakes := sources.get(_topic(test)):
            source = _nearest(test, namesakes)
            if _size(groups[source]) + _size(groups[test]) <= PART_CHARACTERS:
                groups[source] += groups.pop(test)
    return list(groups.values())


def _is_test(path: str) -> bool:
    file = PurePosixPath(path)
    return bool(_TEST_AFFIX.search(file.stem) or _TEST_FOLDERS.intersection(file.parent.parts))


def _topic(path: str) -> str:
    """What a file and its test have in common, such as "cart" for Cart.java and CartTest.java."""
    file = PurePosixPath(path)
    stem = _TEST_AFFIX.sub("", file.stem)
    name = file.parent.name if stem in _NAMED_BY_FOLDER else stem
    return re.sub("[_-]", "", name).lower()


def _nearest(test: str, paths: Sequence[str]) -> str:
    """Of several namesakes, the one in the test's language that shares most of its folders."""
    *folders, name = test.split("/")
    suffix = PurePosixPath(name).suffix

    def likeness(path: str) -> tuple[bool, int, int]:
        theirs = set(path.split("/")[:-1])
        return path.endswith(suffix), len(theirs.intersection(folders)), -len(theirs)

    return max(paths, key=likeness)
