"""`ReadPolicy`, which says what an agent may read. The engine builds it, and adapters apply it."""

import os
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from parley.core.secrets import is_credential_file

# How far an agent's own tools go:
# - "nothing": it has none, and sees only the prompt;
# - "policy": it can be told all of a `ReadPolicy`;
# - "folder": it can be held to some folders, but not kept from what is in them;
# - "anywhere": Parley cannot hold it.
ReadReach = Literal["nothing", "policy", "folder", "anywhere"]


class ReadRules(NamedTuple):
    """One list of an agent's own rules for hiding files. The last pattern that matches decides."""

    patterns: tuple[tuple[str, bool], ...]  # each a regular expression, and whether it denies
    base: Path | None = None  # paths are written from here, or else in full
    form: str = "%s"  # what is searched, with the path in it

    def moved(self, old: Path, new: Path) -> "ReadRules":
        """Return the rules as they would be if their project were at `new` and not at `old`."""
        before = re.escape(old.as_posix())
        after = re.escape(new.as_posix())
        patterns = tuple((regex.replace(before, after), denies) for regex, denies in self.patterns)
        if self.base and self.base.is_relative_to(old):
            return ReadRules(patterns, new / self.base.relative_to(old), self.form)
        return self._replace(patterns=patterns)


@dataclass(frozen=True)
class ReadPolicy:
    """What an agent may read: `root` and `also`, except `hidden`. All paths are absolute."""

    root: Path
    also: tuple[Path, ...] = ()  # other readable paths: dependencies, and what the user allows
    hidden: tuple[Path, ...] = ()  # files and folders, never links. None holds one of `also`
    links: tuple[Path, ...] = ()  # those that lead to something that may not be read
    variables: tuple[str, ...] = ()  # for its commands, beyond the few that any program needs
    withheld: tuple[str, ...] = ()  # variables that the agent itself must not get

    @property
    def outside(self) -> list[Path]:
        """The readable paths that are not in `root`."""
        return [path for path in self.also if not path.is_relative_to(self.root)]

    def allows(self, path: Path) -> bool:
        """Whether it may read what `path` leads to."""
        try:
            real = path.resolve()
        except (OSError, RuntimeError, ValueError):  # a loop of links, or a NUL in the name
            return False
        for place in (real, *real.parents):
            if self.hides(str(place)):
                return False
            if place == self.root or place in self.also:
                return place == real or not is_credential_file(str(real.relative_to(place)))
        return False

    def hides(self, path: str) -> bool:
        """Whether this exact path is in `hidden`."""
        return _fold_case(path) in self._hidden

    @cached_property
    def _hidden(self) -> frozenset[str]:
        return frozenset(_fold_case(os.fspath(path)) for path in self.hidden)


def _fold_case(path: str) -> str:
    return path if sys.platform == "linux" else path.casefold()
