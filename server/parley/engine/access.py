"""Working out what one agent may read of a project."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from glob import iglob
from pathlib import Path
from typing import NamedTuple

from parley.adapters.base import Agent
from parley.adapters.policy import ReadPolicy, ReadRules
from parley.adapters.transports.channel import table
from parley.core.errors import UsageError
from parley.core.files import read_toml
from parley.core.paths import config_file, data_folder
from parley.engine.config import ProjectSettings, validated
from parley.engine.dependencies import installed_elsewhere
from parley.engine.project import Project
from parley.engine.survey import Survey, survey

MANY_PATHS = 20

_looking = threading.Lock()


class View(NamedTuple):
    """A project, or an export of it, as one agent may see it."""

    policy: ReadPolicy
    files: Sequence[str]  # what a copy for that agent holds
    is_barred: bool  # from some folder, by its allowed_agents

    def within(self, folder: Path) -> ReadPolicy:
        """The policy for an agent that is held to one folder of the project."""
        return self._about({folder, *self.policy.also}, folder)

    def _about(self, readable: set[Path], root: Path) -> ReadPolicy:
        hidden = tuple(path for path in self.policy.hidden if _within(path, readable))
        links = tuple(path for path in self.policy.links if _within(path, readable))
        return replace(self.policy, root=root, hidden=hidden, links=links)

    def in_copy(self, copy: Path, linked: Sequence[Path] = ()) -> ReadPolicy:
        """The policy in a copy of `files`, in which a link leads to each folder of `linked`."""
        policy = self._about(set(self.policy.also), copy)
        behind = [path for path in policy.hidden + policy.links if _within(path, set(linked))]
        aliases = (copy / path.relative_to(self.policy.root) for path in behind)
        return replace(policy, links=(*policy.links, *aliases))


def view_of(project: Project, agent: Agent, folder: Path) -> View:
    """What `agent` may read from `folder`: the project's own, or an export of a revision.

    It blocks, for as long as git takes to list the project.
    """
    export = None if folder in (project.folder, project.root) else folder
    with _looking:
        own, elsewhere = _look_around(project, int(time.monotonic()))
    surveys = [own]
    if export:
        surveys.append(Survey(export))
    elif folder != project.root and _within(folder, set(surveys[0].private)):
        surveys = [survey(folder)]  # the user works in an ignored folder, so that is the project
    barred = tuple(name for each in surveys for name in _barred(project, agent, each))
    rules = agent.read_rules(list(dict.fromkeys([project.root, project.folder])))
    settings = project.settings.read
    sources = _Sources(
        barred,
        tuple(dict.fromkeys(each for each in rules if each.patterns)),
        elsewhere,
        tuple(_allowed(project.root, settings.allow)),
        (data_folder().resolve(), config_file().resolve()),
    )
    view = _work_out(surveys[0], surveys[0].root, sources)
    if export:
        outer = view.in_copy(export)
        sources = sources._replace(elsewhere=(), allowed=tuple(_allowed(export, settings.allow)))
        view = _work_out(surveys[1], project.root, sources)
        joined = {
            field: tuple(dict.fromkeys(getattr(outer, field) + getattr(view.policy, field)))
            for field in ("also", "hidden", "links")
        }
        view = view._replace(policy=ReadPolicy(export, **joined))
    policy = replace(view.policy, variables=tuple(settings.variables), withheld=_tokens(project))
    return view._replace(policy=policy)


@lru_cache(maxsize=1)
def _look_around(project: Project, second: int) -> tuple[Survey, tuple[Path, ...]]:
    """The seats of one run that start within the same second share one look at the disk."""
    return survey(project.root), tuple(installed_elsewhere(project.root))


def bare_policy(project: Project, folder: Path) -> ReadPolicy:
    """For an agent with no tools, or in a folder with nothing in it."""
    return ReadPolicy(folder, withheld=_tokens(project))


def _tokens(project: Project) -> tuple[str, ...]:
    """The variables that hold the secrets of the user's crew channels."""
    channels = table(project.settings.crew, "channels")
    return tuple(filter(None, (str(table(channels, n).get("token_env", "")) for n in channels)))


class _Sources(NamedTuple):
    """All that a policy depends on, besides the survey."""

    barred: tuple[str, ...]
    rules: tuple[ReadRules, ...]
    elsewhere: tuple[Path, ...]
    allowed: tuple[Path, ...]
    parleys: tuple[Path, ...]


@lru_cache(maxsize=16)
def _work_out(found: Survey, original: Path, sources: _Sources) -> View:
    """`original` is the folder that the agent's own rules are about."""
    root, tests = found.root, [_compiled(rules) for rules in sources.rules]

    def denies(path: str) -> bool:
        if path.startswith(prefix):
            path = f"{original.as_posix()}/{path.removeprefix(prefix)}"
        return any(test(path) for test in tests)

    prefix = f"{root.as_posix()}/"
    # Nothing opens these: not a dependency's folder, and not the user's setting.
    closed = {root / name for name in sources.barred}
    closed |= {root / ".git"} if closed and (root / ".git").exists() else set()  # their history
    closed |= {path for path in sources.parleys if not root.is_relative_to(path) and path.exists()}
    closed |= set(_denied(found, denies)) if tests else set()
    opened = [
        path
        for path in dict.fromkeys([*found.dependencies, *sources.elsewhere, *sources.allowed])
        if not (_within(path, closed) or denies(path.as_posix() + "/" * path.is_dir()))
    ]
    private = [path for path in found.private if not _within(path, set(sources.allowed))]
    links = list(found.links)
    hidden = set(_without(private, opened, links))
    hidden |= {path for path in closed if _within(path, {root, *opened})}
    links += (path for path in hidden if path.is_symlink())
    hidden = {path for path in hidden - set(links) if not _within(path.parent, hidden)}

    policy = ReadPolicy(root, tuple(opened), tuple(sorted(_without_caches(hidden))))
    unsafe = {parent for path in (*hidden, *links) for parent in path.parents}
    exits = {x for x in links if x in closed or not policy.allows(x) or x.resolve() in unsafe}
    names = {path.relative_to(root).as_posix() for path in closed if path.is_relative_to(root)}
    files = [name for name in found.files if not _is_among(name, names)] if names else found.files
    extra = [p.relative_to(root).as_posix() for p in opened if root in p.parents and p.is_file()]
    return View(replace(policy, links=tuple(sorted(exits))), files + extra, bool(sources.barred))


def _barred(project: Project, agent: Agent, found: Survey) -> Iterator[str]:
    """The folders whose own project file does not allow `agent`, or cannot be read."""
    for name in found.project_files:
        folder = name.rpartition("/")[0]
        if not folder:
            continue  # the roster has applied it
        try:
            given = {"allowed_agents": read_toml(found.root / name).get("allowed_agents")}
            allowed = validated(ProjectSettings, given, name).allowed_agents
        except UsageError:
            allowed = []
        if allowed is not None and not project.roster.is_among(agent, allowed):
            yield folder


def _allowed(root: Path, globs: Iterable[str]) -> Iterator[Path]:
    """What the user's setting names. A project's link cannot turn it to something else."""
    for glob in globs:
        path = Path(glob).expanduser()
        found = iglob(str(path), root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        for name in sorted(found):
            real = (root / name).resolve()
            if path.is_absolute() or real == root / name or ".." in path.parts:
                yield real


def _compiled(rules: ReadRules) -> Callable[[str], bool]:
    """Whether the rules deny a path, which ends in a slash if it is a folder."""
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
    """What an agent's own rules deny. A folder stands for its files if none of them is left."""
    prefix = f"{found.root.as_posix()}/"
    denied = {name for name in found.files if denies(prefix + name)}
    folders = {name.rpartition("/")[0] for name in found.files if name not in denied}
    kept = {up for folder in folders for up in _steps(folder)} if denied else set()
    for name in denied:
        steps = (step for step in _steps(name) if step not in kept)
        yield found.root / next(
            step for step in steps if step == name or denies(f"{prefix}{step}/")
        )
    yield from (path for path in found.packages if denies(f"{path.as_posix()}/"))
    yield from (path for path in found.private if denies(path.as_posix()))


def _without(paths: Iterable[Path], opened: Sequence[Path], links: list[Path]) -> Iterator[Path]:
    """`paths`, less what is `opened` in them. It adds the links that it meets to `links`."""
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
    """Each path costs an agent time. Where there are many, bytecode of readable files is left."""
    if len(hidden) <= MANY_PATHS:
        return hidden
    sources = {path.parent for path in hidden if path.suffix == ".py"}
    return {path for path in hidden if path.name != "__pycache__" or path.parent in sources}


def _within(path: Path, places: set[Path]) -> bool:
    return path in places or not places.isdisjoint(path.parents)


def _is_among(name: str, names: set[str]) -> bool:
    return not names.isdisjoint(_steps(name))


def _steps(name: str) -> Iterator[str]:
    """For a/b/c: a, a/b and a/b/c."""
    yield from (name[: slash.start()] for slash in re.finditer("/", name))
    yield name
