"""File names that work the same on Linux, macOS and Windows."""

import re
import unicodedata
from pathlib import Path

from parley.core.text import printable, well_formed

_NOT_PORTABLE = re.compile(
    r'[<>:"/\\|?*~\t\n]'  # with ~, Windows has a second name for .git
    r"|\A[. ]|[. ]\Z|\A\Z"
    r"|\A(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|\Z)",  # Windows device names
    re.IGNORECASE,
)


def is_portable(name: str) -> bool:
    """Whether `name` is valid for one visible file in a folder, on every system."""
    return not _NOT_PORTABLE.search(name) and printable(well_formed(name)) == name


def find_child(folder: Path, name: str) -> Path:
    """Return the path of `name` in `folder`, ignoring case and Unicode form as macOS does."""
    alike = sorted(path for path in folder.glob("*") if _fold_case(path.name) == _fold_case(name))
    exact = [path for path in alike if path.name == name]
    return next(iter(exact + alike), folder / unicodedata.normalize("NFC", name))


def _fold_case(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
