"""A pack: one agent's configuration, in a form that belongs to no agent.

Fields, tools and hook events go by Claude Code's names, as it has the most of them.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Literal

from parley.convert.layouts import Layout
from parley.convert.templates import BodyPart
from parley.convert.tree import FileTree

Kind = Literal[
    "instructions", "rule", "command", "skill", "subagent", "reference",
    "server", "hook", "permission", "other",
]  # fmt: skip
Status = Literal["carried", "adapted", "dropped"]


@dataclass(frozen=True)
class Note:
    """What became of one field of an item. An empty `field` means the whole item."""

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
    """One unit of configuration, such as a command, a skill or a server."""

    kind: Kind
    name: str
    path: str
    fields: dict[str, Any] = field(default_factory=dict)
    body: str = ""
    text: str = ""  # the whole file, in which problems are placed
    full_name: str = ""  # with its plugin's name in front, if it is a plugin's
    slug: str = ""  # a name that every agent accepts, unique among items of its kind
    loads_as_is: bool = True  # other agents that look in its folder can load it as it is
    notes: list[Note] = field(default_factory=list)  # those that apply to every target
    parts: list[BodyPart] = field(default_factory=list)  # a command's body
    attachments: list[Attachment] = field(default_factory=list)

    @property
    def description(self) -> str:
        """The description given or, as some agents need one, the first line of the body."""
        if given := str(self.fields.get("description") or "").strip():
            return given
        first = re.search(r"^[#>* \t-]*(\w.{0,200})", self.body, re.MULTILINE)
        return first[1].strip() if first else self.name


@dataclass
class Pack:
    """All the items that were read from one agent's configuration."""

    tree: FileTree
    source: Layout
    user: bool  # it is in a home folder, not in a project
    plugins: dict[str, str] = field(default_factory=dict)  # their names, by folder
    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    files: set[str] = field(default_factory=set)  # the real paths of all that was read
    folders: set[str] = field(default_factory=set)  # and of the folders that hold its items
    is_complete: bool = True  # false if a file could not be read, so that items may be missing

    @property
    def has_imports(self) -> bool:
        return self.source.spec.instructions.follows_imports

    def items_of(self, *kinds: Kind) -> list[Item]:
        return [item for item in self.items if item.kind in kinds]

    def is_exposed(self, path: str) -> bool:
        """Whether git ignores this source, but not a file that is written from it."""
        return self.tree.real_path(path) in self.tree.exposed

    def is_source(self, path: str) -> bool:
        """Whether `path` is part of the source, so that writing to it would change the source."""
        real = self.tree.real_path(path)
        if real is None:
            return False
        folder = real
        while folder and folder not in self.folders:
            folder = folder.rpartition("/")[0]
        return bool(folder) or real in self.files

    def unsafe_link_destination(self, path: str) -> str:
        """Describe where a link would take a write to `path`, if that is unsafe. Otherwise ""."""
        real = self.tree.real_path(path)
        if real is None:
            return f"out of {'your home folder' if self.user else 'the project'}"
        if real == path:
            return ""
        if real.startswith(f"{self.tree.real_path(self.source.home)}/"):
            return "into the source"
        # The links in a home folder are the user's own. A project's come with the repository.
        return "to a private file" if not self.user and self.tree.why_private(path, path) else ""


def left_out_item(path: str, reason: str, *, name: str = "", warning: bool = False) -> Item:
    """Make an item for something that is not converted, so that the report names it."""
    return Item("other", name or path, path, notes=[Note("dropped", "", reason, warning)])


def why_dropped(reason: str, *, restricts: bool) -> str:
    """Add to `reason` that a restriction is lost, if what is dropped is one."""
    return f"{reason}, so it does not restrict there" if restricts else reason


def slug(name: str) -> str:
    """Turn a name into lower-case ASCII words joined by hyphens, which every agent accepts."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).lower()
    return re.sub("[^a-z0-9]+", "-", plain)[:64].strip("-")


def as_list(value: object) -> list[str]:
    """Read a field as a list, whether it is one or is text such as `a, b(c, d), {e,f}`."""
    if isinstance(value, list):
        return [str(member).strip() for member in value if member is not None]
    members = re.findall(r"(?:\([^()]*\)|\{[^{}]*\}|[^,\n])+", str(value or ""))
    return [member.strip().strip("\"'") for member in members if member.strip()]
