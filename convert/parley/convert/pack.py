"""A pack: one agent's configuration, in a form that belongs to no agent.

Fields, tools and hook events go by Claude Code's names, as it has the most of them.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Literal

from parley.convert.layouts import Layout
from parley.convert.templates import Part
from parley.convert.tree import Tree

Kind = Literal[
    "instructions", "rule", "command", "skill", "subagent", "reference",
    "server", "hook", "permission", "other",
]  # fmt: skip
Status = Literal["carried", "adapted", "dropped"]


@dataclass(frozen=True)
class Note:
    """What became of one field, or with no field of the item as a whole."""

    status: Status
    field: str
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Problem:
    """Something wrong in a pack's file. Lines and columns count from 1."""

    path: str
    message: str
    severity: Literal["error", "warning"] = "error"
    line: int = 1
    column: int = 1
    length: int = 0
    suggestion: str | None = None


@dataclass(frozen=True)
class Attachment:
    """One of a skill's support files."""

    name: str
    path: str


@dataclass(eq=False)
class Item:
    kind: Kind
    name: str
    path: str
    fields: dict[str, Any] = field(default_factory=dict)
    body: str = ""
    text: str = ""  # the whole file, in which problems are placed
    full_name: str = ""  # with its plugin's name in front, if it is a plugin's
    slug: str = ""  # a name that every agent accepts, unique among its like
    standard: bool = True  # other agents that look in its folder can load it as it is
    notes: list[Note] = field(default_factory=list)  # true of every copy
    parts: list[Part] = field(default_factory=list)  # a command's body
    attachments: list[Attachment] = field(default_factory=list)

    @property
    def description(self) -> str:
        """The one given or, as some agents need one, the first line of the body."""
        if given := str(self.fields.get("description") or "").strip():
            return given
        first = re.search(r"^[#>* \t-]*(\w.{0,200})", self.body, re.MULTILINE)
        return first[1].strip() if first else self.name


@dataclass
class Pack:
    tree: Tree
    source: Layout
    user: bool  # it is in a home folder, not in a project
    plugins: dict[str, str] = field(default_factory=dict)  # their names, by folder
    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    files: set[str] = field(default_factory=set)  # the real paths of all that was read
    folders: set[str] = field(default_factory=set)  # and of the folders that hold its items
    whole: bool = True  # false if a file could not be read: its items are missing, not deleted

    @property
    def has_imports(self) -> bool:
        return self.source.spec.instructions.follows_imports

    def of(self, *kinds: Kind) -> list[Item]:
        return [item for item in self.items if item.kind in kinds]

    def is_exposed(self, path: str) -> bool:
        """Whether git ignores this source, but not a file that is written from it."""
        return self.tree.real(path) in self.tree.exposed

    def holds(self, path: str) -> bool:
        """Whether writing to `path` would change the source."""
        real = self.tree.real(path)
        if real is None:
            return False
        folder = real
        while folder and folder not in self.folders:
            folder = folder.rpartition("/")[0]
        return bool(folder) or real in self.files

    def bad_link(self, path: str) -> str:
        """Where a link would take a write to `path`, if that is somewhere it must not go."""
        real = self.tree.real(path)
        if real is None:
            return f"out of {'your home folder' if self.user else 'the project'}"
        if real == path:
            return ""
        if real.startswith(f"{self.tree.real(self.source.home)}/"):
            return "into the source"
        # The links in a home folder are the user's own. A project's come with the repository.
        return "to a private file" if not self.user and self.tree.why_private(path, path) else ""


def other(path: str, reason: str, *, name: str = "", warning: bool = False) -> Item:
    """Something that is not converted, for the report to say so."""
    return Item("other", name or path, path, notes=[Note("dropped", "", reason, warning)])


def slug(name: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).lower()
    return re.sub("[^a-z0-9]+", "-", plain)[:64].strip("-")


def listed(value: object) -> list[str]:
    """A field that is a list to some authors and `a, b(c, d), {e,f}` to others."""
    if isinstance(value, list):
        return [str(member).strip() for member in value if member is not None]
    members = re.findall(r"(?:\([^()]*\)|\{[^{}]*\}|[^,\n])+", str(value or ""))
    return [member.strip().strip("\"'") for member in members if member.strip()]
