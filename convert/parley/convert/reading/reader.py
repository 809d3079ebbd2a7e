"""Finding the files of a pack, and giving each a place in it."""

from collections.abc import Iterable, Iterator
from posixpath import basename, dirname, join, normpath
from typing import Any

from parley.convert.imports import Expansion
from parley.convert.layouts import Layout
from parley.convert.pack import Attachment, Item, Kind, Note, Pack, Problem, listed, other, slug
from parley.convert.reading import pages, settings
from parley.convert.spec import SHARED_SKILLS
from parley.convert.storing.containers import block_pattern
from parley.convert.storing.record import Marks
from parley.convert.tree import Tree
from parley.core.editing import parse_settings
from parley.core.errors import UsageError

_MANIFEST = ".claude-plugin/plugin.json"


def read(
    tree: Tree, source: Layout, generated: Marks, nested: Iterable[str] = (), *, user: bool = False
) -> Pack:
    """`generated` is left out: it would come back twice. `nested` are subfolders' instructions."""
    reader = _Reader(Pack(tree, source, user), generated)
    reader.instructions([*source.instructions, *nested])
    plugins = [] if user else reader.plugins()
    for folder in reader.folders(source.rules):
        reader.pages("rule", folder)
    for folder in reader.folders(source.skills, plugins, "skills"):
        reader.skills(folder)
    commands = [folder for folder in source.commands if folder not in source.skills]
    for folder in reader.folders(commands, plugins, "commands"):
        reader.pages("command", folder)
    for folder in reader.folders(source.subagents, plugins, "agents"):
        reader.pages("subagent", folder)
    for folder in reader.folders([f"{source.home}/references"]):
        reader.pages("reference", folder)
    reader.settings(plugins)
    if not user:
        reader.leftovers(plugins)
    _name_uniquely(reader.pack, [*reader.pack.of("skill"), *reader.pack.of("command")])
    _name_uniquely(reader.pack, reader.pack.of("subagent"))
    _name_uniquely(reader.pack, reader.pack.of("rule"))
    return reader.pack


class _Reader:
    def __init__(self, pack: Pack, generated: Marks) -> None:
        self.pack, self.tree, self.source = pack, pack.tree, pack.source
        self._generated = generated

    def folders(
        self, places: Iterable[str], plugins: Iterable[str] = (), name: str = ""
    ) -> Iterator[str]:
        """The source's own. It may also look in another agent's, but that is another pack."""
        own = [place for place in places if self._is_own(place) or place == SHARED_SKILLS]
        for folder in (*own, *(join(plugin, name) for plugin in plugins)):
            real = self.tree.real(folder)
            if real is None and self.tree.is_folder(folder):
                self._text(folder)
            elif real and real not in self.pack.folders:
                self.pack.folders.add(real)
                yield folder

    def plugins(self) -> list[str]:
        """A plugin keeps its folders at its root, and a marketplace lists its plugins."""
        if not (self.source.as_source.has_plugins and self.tree.is_folder(".claude-plugin")):
            return []
        plugins = self._values(".claude-plugin/marketplace.json").get("plugins")
        own = self._values(_MANIFEST) | {"source": "."}
        for entry in (own, *(plugins if isinstance(plugins, list) else ())):
            folder = entry.get("source") if isinstance(entry, dict) else None
            if isinstance(folder, str) and (root := self.tree.real(folder)) is not None:
                self.pack.plugins[root] = str(entry.get("name", ""))
        return list(self.pack.plugins)

    def instructions(self, paths: list[str]) -> None:
        for path in (*paths, *self.source.as_source.older_instructions):
            if self.tree.real(path) in self.pack.files or not self.tree.exists(path):
                continue
            if self._withheld(path, path) or (text := self._text(path)) is None:
                continue
            marks = self._generated.get(self.tree.real(path) or path, {})
            body = block_pattern().sub(lambda m: "" if f"block {m[1]}" in marks else m[2], text)  # noqa: B023
            folder = "" if path in self.source.instructions else dirname(path)
            if body.strip():
                fields = {"folder": folder} if folder else {}
                self._add(Item("instructions", path, path, fields, body, text))

    def pages(self, kind: Kind, folder: str) -> None:
        for path in self._files(folder):
            name, _, extension = path[len(folder) + 1 :].rpartition(".")
            if self._withheld(path, f"{folder}/"):
                continue
            if kind == "reference":
                self._add(Item(kind, path, path, body=self._reference_text(path)))
            elif extension.lower() not in self.source.as_source.extensions[kind]:
                self._other(path, f"it is not a {kind}")
            elif (text := self._text(path)) is not None:
                try:
                    self._add(pages.item(self.pack, kind, name, path, text))
                except UsageError as error:
                    self._unreadable(path, error)

    def skills(self, folder: str) -> None:
        files = list(self._files(folder))
        roots = {dirname(p): p for p in files[::-1] if basename(p).lower() == "skill.md"}
        roots.pop(folder, None)
        held: dict[str, list[str]] = {}
        for path in files:
            parts = path.split("/")
            above = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
            if root := next((up for up in above if up in roots), None):
                held.setdefault(root, []).append(path)
            elif dirname(path) == folder and path.endswith(".md") and not pages.is_document(path):
                if not self._withheld(path, f"{folder}/"):
                    self._skill(basename(path).removesuffix(".md"), path, [], standard=False)
            elif self.tree.real(path) is None:
                self._text(path)
            else:
                self._other(path, "it is in no folder with a SKILL.md")
        for root, paths in held.items():
            standard = roots[root] == f"{folder}/{basename(root)}/SKILL.md"
            real = self.tree.real(root) or root
            # Installers link a skill to a folder that git ignores, such as node_modules.
            if not self._withheld(roots[root], f"{folder if real == root else real}/"):
                self._skill(basename(root), roots[root], paths, standard=standard)
            self.pack.folders.add(real)

    def settings(self, plugins: list[str]) -> None:
        source = self.source
        places = [*source.servers[:1], *source.hooks[:1], *source.permissions[:1]]
        places += [f"{source.home}/{name}" for name in source.as_source.stray_settings]
        places += [join(root, name) for root in plugins for name in (".mcp.json", _MANIFEST)]
        for path in dict.fromkeys(places):
            self.pack.files.add(self.tree.real(path) or path)
            if self.tree.is_folder(path):
                self._command_rules(path)
                continue
            values = self._values(path)
            if path.endswith((".claude.json", _MANIFEST)):  # the rest of these is not settings
                servers = values.get("mcpServers")
                values = {"mcpServers": servers} if isinstance(servers, dict) else {}
            try:
                self.pack.items += settings.items(self.pack, path, values, self._generated)
            except UsageError as error:
                self._unreadable(path, error)
        if finish := source.as_source.finish:
            finish(self.pack)

    def leftovers(self, plugins: list[str]) -> None:
        """Whatever else is in the source's folder, so that the report can speak of it."""
        local = self.source.instructions[0].replace(".md", ".local.md")
        for path in (*self.tree.children(self.source.home), local):
            if self.tree.exists(path) and not (self.pack.holds(path) or path in self._generated):
                self._other(path, "it is personal" if ".local." in path else "it stays in place")
        if self.tree.exists(hidden := f".{self.source.name}ignore"):
            self._other(hidden, "other agents can read the files that it hides", warning=True)
        for root in plugins:
            manifest = self._values(join(root, _MANIFEST))
            keys = ("commands", "agents", "skills", "hooks", "mcpServers")
            named = [name for key in keys for name in listed(manifest.get(key))]
            for path in dict.fromkeys(
                normpath(join(root, n)) for n in (*named, "hooks/hooks.json")
            ):
                if self.tree.exists(path) and not self.pack.holds(path):
                    self._other(path, "a plugin's hooks and extra places are not read")

    def _is_own(self, path: str) -> bool:
        return path.startswith(f"{self.source.home}/")

    def _withheld(self, path: str, user: str) -> bool:
        """A copy would publish it. One that is outside is a problem, found on reading it."""
        real = self.tree.real(path)
        if not (real and (reason := self.tree.why_private(path, user))):
            return False
        self._other(path, f"{reason}, so it is not copied", warning=True)
        self.pack.files.add(real)
        return True

    def _files(self, folder: str) -> Iterator[str]:
        return (p for p in self.tree.files(folder) if "file" not in self._generated.get(p, ()))

    def _skill(self, name: str, path: str, files: list[str], *, standard: bool) -> None:
        if (text := self._text(path)) is None:
            return
        skill = pages.item(self.pack, "skill", name, path, text)
        skill.standard &= standard
        for file in files:
            attachment = Attachment(file[len(dirname(path)) + 1 :], file)
            if reason := self._held_back(file, path):
                skill.notes.append(Note("dropped", attachment.name, reason, warning=True))
            elif file != path:
                skill.attachments.append(attachment)
            if attachment.name == "agents/openai.yaml" and not reason:
                pages.read_policy(skill, self._text(file) or "")
        self._add(skill)

    def _held_back(self, file: str, skill: str) -> str:
        if not self.tree.is_file(file):
            return "it is a link to nothing, or to a folder above or outside"
        return self.tree.why_private(file, self.tree.real(skill) or skill)

    def _command_rules(self, folder: str) -> None:
        for path in self._files(folder):
            try:
                self.pack.items += settings.prefix_rules(path, self._text(path) or "")
            except UsageError as error:
                self._unreadable(path, error)

    def _add(self, item: Item) -> None:
        self.pack.items.append(item)
        self.pack.files.add(self.tree.real(item.path) or item.path)
        if item.kind in ("instructions", "rule") and self.pack.has_imports:
            self.pack.files.update(Expansion(self.tree, item.path, item.body).files)

    def _other(self, path: str, reason: str, *, warning: bool = False) -> None:
        self.pack.items.append(other(path, reason, warning=warning))

    def _reference_text(self, path: str) -> str:
        return (self._text(path) or "") if path.endswith(".md") else ""

    def _text(self, path: str) -> str | None:
        try:
            return self.tree.text(path)
        except UsageError as error:
            self._unreadable(path, error)
            return None

    def _values(self, path: str) -> dict[str, Any]:
        try:
            return parse_settings(path, self.tree.text(path)) if self.tree.exists(path) else {}
        except UsageError as error:
            self._unreadable(path, error)
            return {}

    def _unreadable(self, path: str, error: UsageError) -> None:
        self._other(path, "it cannot be read")
        self.pack.files.add(self.tree.real(path) or path)
        if self.tree.real(path) is None:  # the same on every run, so nothing is merely missing
            self.pack.problems.append(Problem(path, f"{error} It is not converted.", "warning"))
            return
        line = getattr(error.__cause__, "lineno", None) or 1
        self.pack.problems.append(Problem(path, str(error), line=line))
        self.pack.whole = False


def _name_uniquely(pack: Pack, items: list[Item]) -> None:
    """Those whose own name will do keep it. Of two with one name, the one nearer the top does."""
    taken: dict[str, Item] = {}
    counts: dict[str, int] = {}
    for item in sorted(
        items, key=lambda i: (slug(i.name) != i.name, i.kind != "skill", i.path.count("/"))
    ):
        base = item.slug = slug(item.name) or item.kind
        while item.slug in taken:
            counts[base] = counts.get(base, 1) + 1
            item.slug = f"{base[:59].rstrip('-')}-{counts[base]}"
        taken[item.slug] = item
        if item.slug != base and taken[base].name == item.name:
            item.standard = False
            message = f"{taken[base].path} has the same name, so this is converted as {item.slug}."
            pack.problems.append(Problem(item.path, message, "warning"))
            item.name = item.slug
