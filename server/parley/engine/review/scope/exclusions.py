"""The rules that exclude files from a review: ignore globs, generated code and privacy."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from parley.adapters.base import Agent
from parley.adapters.read_access.read_rules import may_hold_rules
from parley.core.errors import UsageError
from parley.core.files import decode, read_text
from parley.core.secrets import is_credential_file
from parley.core.text import printable, well_formed
from parley.engine.files.git import LINK, SUBMODULE, BlobReader, Git, Tree
from parley.engine.project import Project
from parley.engine.read_access.agent_rules import AgentReadRules
from parley.engine.requests import ReviewRequest
from parley.engine.review.reviewers import choose_reviewers
from parley.engine.review.scope.file_text import MAX_BYTES, SkippedFileError, is_source
from parley.engine.review.scope.notebooks import is_notebook
from parley.engine.settings.config import PROJECT_FILE, ProjectSettings, validated

_LOCK_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json"),
    *("npm-shrinkwrap.json", "go.sum", "go.work.sum", ".terraform.lock.hcl", "Package.resolved"),
)
_GENERATED_FILES = (
    "*.min.js",
    "*.min.css",
    "*.js.map",
    "*.css.map",
    "*_pb2.py",
    "*_pb2.pyi",
    "*.pb.go",
)
GENERATED = "generated"
IN_LFS = "stored in Git LFS"
ATTRIBUTES_FILE = ".gitattributes"
_ATTRIBUTES = {"linguist-generated": GENERATED, "linguist-vendored": "vendored"}
# Filters are never run, so their names must say what they do.
_ENCRYPTING_FILTER = re.compile(r"crypt|secret|sops|vault|strongbox|gpg|\bage\b", re.IGNORECASE)
_NOTEBOOK_FILTER = re.compile(r"nb|notebook|jupyter|strip|output", re.IGNORECASE)
_ATTRIBUTE_PATTERN = re.compile(r'\s*(?:"([^"]*)"|(\S+))')
_GENERATED_HEADER = re.compile(r"^\W*(@generated\b|Code generated .* DO NOT EDIT)", re.MULTILINE)
_HEADER_CHARACTERS = 500


class ExclusionRules:
    """Decides which files are skipped. Each `check_` method raises `SkippedFileError` for those.

    A file that the user `named` is skipped only if an `allowed_agents` list bars the panel, or if
    its name cannot be printed.
    """

    def __init__(self, project: Project, request: ReviewRequest, named: Collection[str]) -> None:
        from pathspec import GitIgnoreSpec

        self._project = project
        self._request = request
        self._named = named
        try:
            self._globs = {
                "matches review.ignore": GitIgnoreSpec.from_lines(project.settings.review.ignore),
                "a lock file": GitIgnoreSpec.from_lines(_LOCK_FILES),
                GENERATED: GitIgnoreSpec.from_lines(_GENERATED_FILES),
            }
        except ValueError as cause:
            raise UsageError(f"review.ignore: {cause}.", "Write it as in .gitignore.") from cause
        self._attributes: Mapping[tuple[str, str], str] = {}
        self._barred: dict[PurePosixPath, str | None] = {}
        self._stored_rules: dict[str, bytes] = {}
        self.changed: Collection[str] = ()  # the paths of the change, if one is under review
        self._new_attributes: list[tuple[str, GitIgnoreSpec]] = []  # each with its folder

    async def read_rules(self, blobs: BlobReader, revision: Tree) -> None:
        """Load the project files of a revision. They apply even if it is not checked out."""
        if self._project.base_rules:  # or a pull request could bar its own reviewers
            return
        for path, entry in revision.items():
            if f"/{path}".endswith(f"/{PROJECT_FILE}") and entry.mode not in (LINK, SUBMODULE):
                self._stored_rules[path] = await blobs.read(entry, MAX_BYTES)

    async def read_attributes(self, git: Git, paths: list[str]) -> None:
        """Load the git attributes that can exclude these files."""
        found = await git.reading(self._project.rules).attributes(paths, "filter", *_ATTRIBUTES)
        self._attributes = {key: v for key, v in found.items() if v not in ("unset", "false")}

    def distrust_attributes(self, path: str, before: str, text: str) -> None:
        """Note the patterns that a change edits in a .gitattributes file.

        Those patterns exclude nothing, so a change cannot exempt its own files from review.
        """
        from pathspec import GitIgnoreSpec

        for line in set(before.splitlines()) ^ set(text.splitlines()):
            found = _ATTRIBUTE_PATTERN.match(line)
            if not found or re.fullmatch(r"(\s+-?(text|eol)\S*)*\s*", line[found.end() :]):
                continue
            pattern = "*" if line.lstrip().startswith("[attr]") else found[1] or found[2] or ""
            with suppress(ValueError):
                globs = GitIgnoreSpec.from_lines([pattern])
                self._new_attributes.append((path.removesuffix(ATTRIBUTES_FILE), globs))

    def rule_for(self, path: str) -> str | None:
        """Return the reason why a glob excludes this path, if one does."""
        is_rules = PurePosixPath(path).name in (PROJECT_FILE, ATTRIBUTES_FILE)
        if path in self._named or (is_rules and path in self.changed):
            return None
        return next((why for why, globs in self._globs.items() if globs.match_file(path)), None)

    def check_name(self, path: str) -> None:
        """Apply all the rules that need only the file's path and git attributes."""
        if reason := self.rule_for(path):
            raise SkippedFileError(reason)
        self.check_mention(path)
        if path not in self._named:
            self._check_attributes(path)

    def check_mention(self, path: str) -> None:
        """Raise if a prompt may not even name the file."""
        if "\n" in path or printable(well_formed(path)) != path:
            raise SkippedFileError("its name is not printable UTF-8", failed=True)
        self.check_privacy(path)

    def is_filtered(self, path: str) -> bool:
        """Return whether git stores the file through a filter that may hide some of its text."""
        name = self._attributes.get((path, "filter"))
        if path in self._named or name in (None, "lfs"):
            return False
        return not (is_notebook(path) and _NOTEBOOK_FILTER.search(name))

    def check_filter(self, path: str) -> None:
        """Raise if the file's text on disk may hold what a git filter would hide."""
        if self.is_filtered(path):
            reason = (
                "stored through a git filter that Parley does not run; name it, or review it staged"
            )
            raise SkippedFileError(reason, failed=True)

    def _check_attributes(self, path: str) -> None:
        filter_name = self._attributes.get((path, "filter"), "")
        is_new = any(
            path.startswith(folder) and globs.match_file(path.removeprefix(folder))
            for folder, globs in self._new_attributes
        )
        if _ENCRYPTING_FILTER.search(filter_name):
            since = " that this change sets" if is_new else ""
            raise SkippedFileError(f"encrypted by a git filter{since}", failed=is_new)
        if is_new:
            return
        if filter_name == "lfs" and not is_source(path):
            raise SkippedFileError(IN_LFS)
        for attribute, reason in _ATTRIBUTES.items():
            if (path, attribute) in self._attributes:
                raise SkippedFileError(reason)

    def check_privacy(self, path: str) -> None:
        """Raise if the file may hold credentials, or if someone on the panel may not read it."""
        if path not in self._named and is_credential_file(path):
            raise SkippedFileError("may hold credentials")
        for folder in PurePosixPath(path).parents:
            if folder not in self._barred:
                self._barred[folder] = self._reason_barred(folder)
            if reason := self._barred[folder]:
                is_new = (folder / PROJECT_FILE).as_posix() in self.changed
                raise SkippedFileError(reason, failed=is_new or path in self._named)
        if path not in self._named:
            self._check_own_rules(path)

    def _check_own_rules(self, path: str) -> None:
        """Raise if the user's own settings for an agent on the panel deny it this file."""
        if denied := [name for name, rules in self._own_rules.items() if rules.deny(path)]:
            reason = f"the rules of {', '.join(denied)} deny reading it; name it to send it"
            raise SkippedFileError(reason, failed=self._may_have_new_rules)

    def check_header(self, path: str, text: str, before: str | None) -> None:
        """Raise if the file's header says "generated", unless the change added that header."""
        texts = [text] if before is None else [before, text or before]
        is_generated = all(_GENERATED_HEADER.search(each[:_HEADER_CHARACTERS]) for each in texts)
        if is_generated and path not in self._named:
            raise SkippedFileError(GENERATED)

    def _reason_barred(self, folder: PurePosixPath) -> str | None:
        """Return why the folder's own project file bars this panel, if it does."""
        name = (folder / PROJECT_FILE).as_posix()
        for allowed in self._allowed_agents(name):
            roster = self._project.roster
            if barred := [a.name for a in self._agents if not roster.is_among(a, allowed)]:
                return f"{name} does not allow {', '.join(dict.fromkeys(barred))}"
        return None

    def _allowed_agents(self, name: str) -> list[list[str]]:
        """Return a project file's `allowed_agents`, both as stored in git and as on disk."""
        file = self._project.rules / name
        try:
            texts = [decode(self._stored_rules.get(name, b""), name)]
            if os.path.isfile(file):  # noqa: PTH113 (never raises)
                texts.append(read_text(file))
            lists = [{"allowed_agents": tomllib.loads(t).get("allowed_agents")} for t in texts]
            settings = [validated(ProjectSettings, each, name) for each in lists]
        except (tomllib.TOMLDecodeError, UsageError) as cause:
            raise SkippedFileError(f"{name} is not a valid project file", failed=True) from cause
        return [each.allowed_agents for each in settings if each.allowed_agents is not None]

    @cached_property
    def _agents(self) -> list[Agent]:
        request = self._request
        panelists = choose_reviewers(self._project.roster, request.panel, request.author).panelists
        return [panelist.agent for panelist in panelists]

    @cached_property
    def _own_rules(self) -> dict[str, AgentReadRules]:
        return {agent.name: AgentReadRules(self._project, agent) for agent in self._agents}

    @cached_property
    def _may_have_new_rules(self) -> bool:
        """Whether the change may edit an agent's read rules. A pull request uses its base's."""
        return not self._project.base_rules and any(map(may_hold_rules, self.changed))
