"""Splits a review into batches, each small enough for one prompt that a model reads with care."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from parley.engine.review.prompting.excerpts import Excerpt, even_slices, excerpts_of
from parley.engine.review.scope.files import ReviewFile, over_limit_error

BATCH_CHARACTERS = 100_000
MAX_BATCHES = 200

_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "specs", "testing"}
_TEST_AFFIX = re.compile(
    r"^tests?[_-]|^Test(?=[A-Z])|[_.-](?:tests?|spec|unittest)$|(?<=[a-z\d])(?:Tests?|Spec|IT)$"
)
_NAMED_BY_FOLDER = {"__init__", "index", "mod"}

Batch = list[Excerpt]  # the code that one prompt shows


def split_into_batches(files: Sequence[ReviewFile], openers: Collection[str] = ()) -> list[Batch]:
    """Split the files into batches of even size, the longest first. Each line is in one batch.

    A file that fits in a batch stays whole, and stays with its tests if they fit too. Given the
    `first_paths` of an earlier split as `openers`, the batches begin where they did then.
    """
    batches: list[Batch] = []
    by_path: dict[str, Batch] = {}
    total = 0
    for file in files:
        excerpts = excerpts_of(file)
        total += _size(excerpts)
        _check_count(total // BATCH_CHARACTERS)
        if len(excerpts) > 1 and _size(excerpts) > BATCH_CHARACTERS:
            batches += _pack([[excerpt] for excerpt in excerpts])
        elif excerpts:
            by_path[file.path] = excerpts
    groups = _with_tests(by_path)
    for run in _split_before(groups, openers):
        batches += _pack(run)
    _check_count(len(batches))
    return sorted(batches, key=_size, reverse=True)  # so that the slowest does not start last


def first_paths(batches: Sequence[Batch]) -> list[str]:
    """Return each batch's first path. With these, the same split can be made again for a retry."""
    return list(dict.fromkeys(batch[0].file.path for batch in batches))


def _check_count(batches: int) -> None:
    if batches > MAX_BATCHES:
        raise over_limit_error(f"{MAX_BATCHES} prompts for each reviewer")


def _size(batch: Batch) -> int:
    """Return a batch's length in characters, including the paths that head its files."""
    paths = {excerpt.file.path for excerpt in batch}
    return sum(len(excerpt.shown) for excerpt in batch) + sum(map(len, paths))


def _pack(groups: Sequence[Batch]) -> list[Batch]:
    """Pack groups of excerpts, in order, into the fewest batches of even size."""
    cuts = even_slices([_size(group) for group in groups], BATCH_CHARACTERS)
    return [[excerpt for group in groups[cut] for excerpt in group] for cut in cuts]


def _split_before(groups: Sequence[Batch], openers: Collection[str]) -> Iterator[list[Batch]]:
    """Cut the list of groups before each one that begins with a path in `openers`."""
    run: list[Batch] = []
    for group in groups:
        if run and group[0].file.path in openers:
            yield run
            run = []
        run.append(group)
    yield run


def _with_tests(files: Mapping[str, Batch]) -> list[Batch]:
    """Group each test file with the source file that it is named for, keeping the files' order."""
    groups = {path: list(file) for path, file in files.items()}
    sources: dict[str, list[str]] = defaultdict(list)
    for path in files:
        if not _is_test(path):
            sources[_base_name(path)].append(path)
    for test in filter(_is_test, files):
        if namesakes := sources.get(_base_name(test)):
            source = _nearest(test, namesakes)
            if _size(groups[source]) + _size(groups[test]) <= BATCH_CHARACTERS:
                groups[source] += groups.pop(test)
    return list(groups.values())


def _is_test(path: str) -> bool:
    file = PurePosixPath(path)
    return bool(_TEST_AFFIX.search(file.stem) or _TEST_FOLDERS.intersection(file.parent.parts))


def _base_name(path: str) -> str:
    """Return the name that a file shares with its test: "cart" for Cart.java and CartTest.java."""
    file = PurePosixPath(path)
    stem = _TEST_AFFIX.sub("", file.stem)
    name = file.parent.name if stem in _NAMED_BY_FOLDER else stem
    return re.sub("[_-]", "", name).lower()


def _nearest(test: str, paths: Sequence[str]) -> str:
    """Choose the source file that is in the test's language and shares most of its folders."""
    *folders, name = test.split("/")
    suffix = PurePosixPath(name).suffix

    def closeness(path: str) -> tuple[bool, int, int]:
        theirs = set(path.split("/")[:-1])
        return path.endswith(suffix), len(theirs.intersection(folders)), -len(theirs)

    return max(paths, key=closeness)
