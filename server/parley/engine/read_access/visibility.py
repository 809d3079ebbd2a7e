"""Decides which paths of a surveyed folder an agent may read, and which are hidden."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from parley.adapters.read_access.policy import ReadPolicy, ReadRules
from parley.engine.read_access.survey import Survey

MANY_PATHS = 20


class ProjectView(NamedTuple):
    """A project, or a copy of a revision, as one agent may see it."""

    policy: ReadPolicy
    files: Sequence[str]  # what a copy for that agent holds
    is_barred: bool  # some folder's allowed_agents excludes the agent

    def within(self, folder: Path) -> ReadPolicy:
        """The policy for an agent that is confined to one folder of the project."""
        return self._limited_to({folder, *self.policy.also}, folder)

    def _limited_to(self, readable: set[Path], root: Path) -> ReadPolicy:
        hidden = tuple(path for path in self.policy.hidden if is_within(path, readable))
        links = tuple(path for path in self.policy.links if is_within(path, readable))
        return replace(self.policy, root=root, hidden=hidden, links=links)

    def in_copy(self, copy: Path, linked: Sequence[Path] = ()) -> ReadPolicy:
        """The policy in a copy of `files`, in which a link leads to each folder of `linked`."""
        policy = self._limited_to(set(self.policy.also), copy)
        behind = [path for path in policy.hidden + policy.links if is_within(path, set(linked))]
        aliases = (copy / path.relative_to(self.policy.root) for path in behind)
        return replace(policy, links=(*policy.links, *aliases))


class PolicyInputs(NamedTuple):
    """Everything besides the survey that a read policy depends on."""

    original: Path  # the folder that the rules are about, if the survey is of a copy of it
    barred: tuple[str, ...]
    rules: tuple[ReadRules, ...]
    elsewhere: tuple[Path, ...]  # dependencies outside the project
    allowed: tuple[Path, ...]  # by the user's setting
    own_data: tuple[Path, ...]  # Parley's data folder and config


@lru_cache(maxsize=16)
def decide_view(found: Survey, inputs: PolicyInputs) -> ProjectView:
    """Work out an agent's view from a survey and the rules."""
    root = found.root
    denies = _denial(found.root, inputs)
    closed = _closed(found, inputs, denies)
    # To allow the folder that holds the project is to allow what lies beside the project.
    allowed = sorted(_without(inputs.allowed, [root, *closed], []))
    opened = [
        path
        for path in dict.fromkeys([*found.dependencies, *inputs.elsewhere, *allowed])
        if not (is_within(path, closed) or denies(_with_folder_slash(path)))
    ]

    links = list(found.links)
    widened = set(allowed)
    readable = {root, *opened}
    private = [path for path in found.private if not is_within(path, widened)]
    hidden = {*_without(private, opened, links), *(p for p in closed if is_within(p, readable))}
    links += (path for path in hidden if path.is_symlink())
    hidden = {path for path in hidden - set(links) if not is_within(path.parent, hidden)}
    policy = ReadPolicy(root, tuple(opened), tuple(sorted(_without_caches(hidden))))

    # Through a link to a folder, whatever is hidden in that folder has a second name.
    unsafe = {parent for path in (*hidden, *links) for parent in path.parents}
    exits = {x for x in links if x in closed or not policy.allows(x) or x.resolve() in unsafe}
    policy = replace(policy, links=tuple(sorted(exits)))
    return ProjectView(policy, _visible_files(found, closed, opened), bool(inputs.barred))


def _with_folder_slash(path: Path) -> str:
    return f"{path.as_posix()}/" if path.is_dir() else path.as_posix()


def _closed(found: Survey, inputs: PolicyInputs, denies: Callable[[str], bool]) -> set[Path]:
    """The paths that are always hidden, even in a dependency or under `read.allow`."""
    root = found.root
    closed = {root / name for name in inputs.barred}
    if closed and (root / ".git").exists():
        closed.add(root / ".git")  # it holds their history
    closed.update(
        path for path in inputs.own_data if path.exists() and not root.is_relative_to(path)
    )
    if inputs.rules:
        closed.update(_denied(found, denies))
    return closed


def _visible_files(found: Survey, closed: set[Path], opened: Sequence[Path]) -> list[str]:
    def names(paths: Iterable[Path]) -> list[str]:
        return [p.relative_to(found.root).as_posix() for p in paths if found.root in p.parents]

    files = found.files
    if left_out := set(names(closed)):
        files = [name for name in files if left_out.isdisjoint(_prefixes(name))]
    return files + names(filter(Path.is_file, opened))


def _denial(root: Path, inputs: PolicyInputs) -> Callable[[str], bool]:
    """Build a test of whether the agent's own rules deny a path. A folder's ends in a slash."""
    tests = [compile_rules(rules) for rules in inputs.rules]
    here = f"{root.as_posix()}/"
    there = f"{inputs.original.as_posix()}/"

    def denies(path: str) -> bool:
        meant = there + path.removeprefix(here) if path.startswith(here) else path
        return any(test(meant) for test in tests)

    return denies


def compile_rules(rules: ReadRules) -> Callable[[str], bool]:
    """Build a test of whether `rules` deny an absolute path, written with forward slashes."""
    patterns = [(re.compile(regex), denies) for regex, denies in reversed(rules.patterns)]
    prefix = f"{rules.base.as_posix()}/" if rules.base else ""

    def test(path: str) -> bool:
        if path.startswith(prefix):
            subject = rules.form % path.removeprefix(prefix)
            for pattern, denies in patterns:
                if pattern.search(subject):
                    return denies
        return False

    return test


def _denied(found: Survey, denies: Callable[[str], bool]) -> Iterator[Path]:
    """Yield what an agent's own rules deny. A folder replaces its files if all are denied."""
    prefix = f"{found.root.as_posix()}/"
    denied = {name for name in found.files if denies(prefix + name)}
    folders = {name.rpartition("/")[0] for name in found.files if name not in denied}
    kept = {up for folder in folders for up in _prefixes(folder)} if denied else set()
    for name in denied:
        steps = (step for step in _prefixes(name) if step not in kept)
        yield found.root / next(
            step for step in steps if step == name or denies(f"{prefix}{step}/")
        )
    yield from (path for path in found.packages if denies(f"{path.as_posix()}/"))
    yield from (path for path in found.private if denies(path.as_posix()))


def _without(paths: Iterable[Path], opened: Sequence[Path], links: list[Path]) -> Iterator[Path]:
    """Yield `paths` without the parts that are `opened`, and add any links to `links`."""
    above = {parent for path in opened for parent in path.parents}
    pending = [path for path in paths if path not in opened]
    while pending:
        if (path := pending.pop()).is_symlink():
            links.append(path)
        elif path not in above:
            yield path
        else:
            with suppress(OSError):
                pending += (child for child in path.iterdir() if child not in opened)


def _without_caches(hidden: set[Path]) -> set[Path]:
    """Stop hiding readable files' bytecode when many paths are hidden, as each slows an agent."""
    if len(hidden) <= MANY_PATHS:
        return hidden
    sources = {path.parent for path in hidden if path.suffix == ".py"}
    return {path for path in hidden if path.name != "__pycache__" or path.parent in sources}


def is_within(path: Path, places: set[Path]) -> bool:
    """Whether `path` is one of `places`, or is inside one."""
    return path in places or not places.isdisjoint(path.parents)


def _prefixes(name: str) -> Iterator[str]:
    """For a/b/c: a, a/b and a/b/c."""
    yield from (name[: slash.start()] for slash in re.finditer("/", name))
    yield name
