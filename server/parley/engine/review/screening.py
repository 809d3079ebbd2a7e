"""Which files of a scope are left out, and why."""

import re
import tomllib
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from parley.adapters.base import Agent
from parley.core.errors import UsageError
from parley.core.files import decode, read_text
from parley.core.secrets import is_credential_file
from parley.core.text import printable, well_formed
from parley.engine.config import PROJECT_FILE, ProjectSettings, validated
from parley.engine.git import LINK, SUBMODULE, Blobs, Git, Tree
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.review.panel import choose_reviewers
from parley.engine.review.texts import MAX_BYTES, LeftOutError

_LOCK_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json"),
    *("npm-shrinkwrap.json", "go.sum", "go.work.sum", ".terraform.lock.hcl", "Package.resolved"),
)
_GENERATED = ("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*_pb2.pyi", "*.pb.go")
_ATTRIBUTES = {
    "linguist-generated": "generated",
    "linguist-vendored": "vendored",
    "filter": "stored through a git filter",  # as a pointer, or as a cipher of what is secret
}
_GENERATED_HEADER = re.compile(r"^\W*(@generated\b|Code generated .* DO NOT EDIT)", re.MULTILINE)
_HEADER_CHARACTERS = 500


class Screen:
    """Judges files by their names. One that the user `named` is spared all but the hard rules."""

    def __init__(self, project: Project, request: ReviewRequest, named: Collection[str]) -> None:
        from pathspec import GitIgnoreSpec

        self._project, self._request, self._named = project, request, named
        try:
            self._globs = {
                "matches review.ignore": GitIgnoreSpec.from_lines(project.settings.review.ignore),
                "a lock file": GitIgnoreSpec.from_lines(_LOCK_FILES),
                "generated": GitIgnoreSpec.from_lines(_GENERATED),
            }
        except ValueError as cause:
            raise UsageError(f"review.ignore: {cause}.", "Write it as in .gitignore.") from cause
        self._attributes: Mapping[tuple[str, str], str] = {}
        self._barred: dict[PurePosixPath, str | None] = {}
        self._stored_rules: dict[str, str] = {}

    async def read_rules(self, blobs: Blobs, revision: Tree) -> None:
        """A revision's project files bind too, whether or not they are checked out."""
        for path, entry in revision.items():
            if f"/{path}".endswith(f"/{PROJECT_FILE}") and entry.mode not in (LINK, SUBMODULE):
                self._stored_rules[path] = decode(await blobs.read(entry, MAX_BYTES), path)

    async def read_attributes(self, git: Git, paths: list[str]) -> None:
        self._attributes = await git.attributes(paths, *_ATTRIBUTES)

    def check_name(self, path: str) -> None:
        if "\n" in path or printable(well_formed(path)) != path:
            raise LeftOutError("its name is not printable UTF-8", failed=True)
        self.check_privacy(path)
        if path in self._named:
            return
        for reason, globs in self._globs.items():
            if globs.match_file(path):
                raise LeftOutError(reason)
        for attribute, reason in _ATTRIBUTES.items():
            if self._attributes.get((path, attribute), "unset") not in ("unset", "false"):
                raise LeftOutError(reason)

    def check_privacy(self, path: str) -> None:
        if path not in self._named and is_credential_file(path):
            raise LeftOutError("may hold credentials")
        for folder in PurePosixPath(path).parents:
            if folder not in self._barred:
                self._barred[folder] = self._bar(folder)
            if reason := self._barred[folder]:
                raise LeftOutError(reason, failed=path in self._named)

    def check_text(self, path: str, text: str) -> None:
        if not text.strip():
            raise LeftOutError("empty")
        if path not in self._named and _GENERATED_HEADER.search(text[:_HEADER_CHARACTERS]):
            raise LeftOutError("generated")

    def _bar(self, folder: PurePosixPath) -> str | None:
        """Why what is in `folder` may not go to this panel, if its own project file says so."""
        name = (folder / PROJECT_FILE).as_posix()
        file = self._project.root / name
        texts = [self._stored_rules.get(name), read_text(file) if file.is_file() else None]
        for text in filter(None, texts):
            try:
                allowed = tomllib.loads(text).get("allowed_agents")
            except tomllib.TOMLDecodeError as cause:
                raise LeftOutError(f"{name} is not valid TOML", failed=True) from cause
            allowed = validated(ProjectSettings, {"allowed_agents": allowed}, name).allowed_agents
            if allowed is None:
                continue
            roster = self._project.roster
            if barred := [a.name for a in self._agents if not roster.is_among(a, allowed)]:
                return f"{name} does not allow {', '.join(dict.fromkeys(barred))}"
        return None

    @cached_property
    def _agents(self) -> list[Agent]:
        seats = choose_reviewers(self._project.roster, self._request.panel).seats
        return [seat.agent for seat in seats]
