"""Finding `@path` imports in instructions, and writing them out."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from parley.convert.links import rebase_links
from parley.convert.markup import without_code
from parley.convert.storing.containers import block_pattern
from parley.convert.tree import FileTree
from parley.core.errors import UsageError
from parley.core.text import fenced

MAX_HOPS = 4

# Claude Code looks at each run of text in the Markdown, so one can also open emphasis or a link.
_IMPORT = re.compile(
    r"(?:(?<!\S)|(?<=\[)|(?<=^>)|(?<![\w*~])(?P<mark>\*{1,3}|_{1,3}|~~))"
    r"(?P<whole>@(?P<name>[\w.~/](?:\\ |[^\s`])*?)(?:#[^\s`]*?)?)"
    r"(?=[.,;:!?)]*(?:\s|$|\][(\[]|(?P=mark)(?!\w)))",
    re.MULTILINE,
)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


class Import(NamedTuple):
    """An `@path` in a text."""

    start: int
    end: int
    written: str  # the path, without the @ or a #part

    @property
    def name(self) -> str:
        return self.written.replace("\\ ", " ")


def find_imports(text: str, *, in_comments: bool = False) -> Iterator[Import]:
    """Find the imports in a text, outside code and, by default, outside comments."""
    prose = without_code(text) if "@" in text else ""
    if not in_comments:
        prose = _COMMENT.sub(lambda comment: " " * len(comment[0]), prose)
    return (Import(*match.span("whole"), match["name"]) for match in _IMPORT.finditer(prose))


def resolve_import(tree: FileTree, importer: str, name: str) -> str:
    """The path that an import of `name` means in the file `importer`."""
    if name.startswith("~/"):
        is_home = tree.root == Path.home().resolve()
        return name[2:] if is_home else Path(name).expanduser().as_posix()
    return tree.path_beside(importer, name)


class ExpandedText:
    """One file's text with its imports written out, and its links adjusted for `folder`.

    The files in `skip` are left out, as the agent reads them some other way.
    """

    def __init__(
        self,
        tree: FileTree,
        path: str,
        body: str,
        skip: Collection[str | None] = (),
        folder: str = "",
    ) -> None:
        self._folder = folder
        self._tree = tree
        self._skip = {*skip, tree.real_path(path)}
        self._path = path
        self.files: dict[str, str] = {}  # the text of each imported file, by real path
        self.refused: list[str] = []  # why each refused import was not followed
        self.direct: list[str] = []  # the texts of the first file's own imports
        self.text = self._expand(path, body, 0)

    def _expand(self, path: str, body: str, hops: int) -> str:
        """Put a lone import's text in its place, and that of one in a sentence at the end."""
        body = rebase_links(self._tree, body, path, self._folder)
        pieces = []
        appended = []
        start = 0
        for match in find_imports(body) if hops < MAX_HOPS else ():
            text = self._import(resolve_import(self._tree, path, match.name), match.name, hops)
            if text is None:
                continue
            if not hops:
                self.direct.append(text)
            line = body[body.rfind("\n", 0, match.start) + 1 :].partition("\n")[0]
            alone = line.strip() == body[match.start : match.end]
            pieces += [body[start : match.start], text if alone else f"`{match.name}`"]
            if text and not alone:
                appended.append(f"`{match.name}`:\n\n{text}")
            start = match.end
        return "\n\n".join(["".join([*pieces, body[start:]]).lstrip("\n").rstrip(), *appended])

    def _import(self, path: str, name: str, hops: int) -> str | None:
        """The text to bring in: empty if it is there already, and None if it cannot be."""
        tree = self._tree
        real = self._tree.real_path(path)
        if real is None:
            if name.startswith(("~", "..")) or tree.is_file(path):
                self.refused.append(f"{name} is outside the project")
            return None
        if not tree.is_file(path):
            return None
        if real in self._skip or real in self.files:
            return ""
        if tree.why_private(path, self._path):
            self.refused.append(f"{name} is private")
            return None
        try:
            text = block_pattern().sub("", tree.read_text(path))
        except UsageError:
            self.refused.append(f"{name} is not UTF-8 text")
            return None
        self.files[real] = text
        prose = path.endswith((".md", ".mdc", ".txt")) or "." not in path.rpartition("/")[2]
        return self._expand(path, text, hops + 1) if prose else fenced(text)
