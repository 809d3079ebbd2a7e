"""Finding the files of a pack, and giving each a place in it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from posixpath import basename, dirname, join
from typing import Any

from parley.convert.imports import Expansion
from parley.convert.layouts import Layout
from parley.convert.pack import Attachment, Item, Kind, Note, Pack, Problem, other, slug
from parley.convert.reading import pages, plugins, settings
from parley.convert.spec import SHARED_SKILLS
from parley.convert.storing.containers import block_pattern
from parley.convert.storing.record import Marks
from parley.convert.tree import Tree
from parley.core.editing import parse_settings
from parley.core.errors import UsageError


def read(
    tree: Tree, source: Layout, generated: Marks, nested: Iterable[str] = (), *, user: bool = False
) -> Pack:
    """`generated` is left out: it would come back twice. `nested` is what subfolders have."""
    reader = _Reader(Pack(tree, source, user), generated)
    nested = reader.without_ignored(nested)
    older = source.as_source.older_instructions
    loose = [path for path in nested if basename(path) in source.loose_files]
    files = [path for path in nested if not (path in loose or tree.is_folder(path))]
    reader.instructions([*source.instructions, *files, *older])
    found = [] if user else plugins.find(reader.pack, reader.values)

    reader.own_folders(found)
    reader.settings(found)
    for home in filter(tree.is_folder, nested):
        reader.subfolder(home)
    reader.note_unread_in_subfolder(loose)
    if not user:
        reader.leftovers()
        plugins.note_unread(reader.pack)
    for plugin in found:
        plugins.note_the_rest(reader.pack, plugin)
    by_folder: dict[str, list[Item]] = {}
    for item in (*reader.pack.of("skill"), *reader.pack.of("command")):
        by_folder.setdefault(item.fields.get("folder", ""), []).append(item)
    for items in by_folder.values():
        _name_uniquely(reader.pack, items)
    _name_uniquely(reader.pack, reader.pack.of("subagent"))
    _name_uniquely(reader.pack, reader.pack.of("rule"))
    return reader.pack


class _Reader:
    def __init__(self, pack: Pack, generated: Marks) -> None:
        self.pack, self.tree, self.source = pack, pack.tree, pack.source
        self._generated = generated

    def folders(self, places: Iterable[str], others: Iterable[str] = ()) -> Iterator[str]:
        """The source's own. It may also look in another agent's, but that is another pack."""
        own = [place for place in places if self._is_own(place) or place == SHARED_SKILLS]
        for folder in (*own, *others):
            real = self.tree.real(folder)
            if real is None and self.tree.is_folder(folder):
                self._text(folder)
            elif real and not self.pack.holds(folder):
                self.pack.folders.add(real)
                yield folder

    def without_ignored(self, paths: Iterable[str]) -> list[str]:
        """The paths that git does not ignore. The others are named as left out."""
        kept = []
        for path in paths:
            is_folder = self.tree.is_folder(path)
            if not self.tree.ignored(f"{path}/" if is_folder else path):
                kept.append(path)
            elif not any(f"{copy}/".startswith(f"{path}/") for copy in self._generated):
                self._other(path, "git ignores it, and it is in a subfolder")
        return kept

    def own_folders(self, found: list[plugins.Plugin]) -> None:
        source = self.source

        def in_plugins(key: str) -> list[str]:
            return [place for plugin in found for place in plugin.places(key, key)]

        for folder in self.folders(source.rules):
            self.pages("rule", folder)
        for folder in self.folders(source.skills, in_plugins("skills")):
            self.skills(folder)
        for plugin in found:
            self._plugin_as_skill(plugin.root)
        commands = [folder for folder in source.commands if folder not in source.skills]
        for folder in self.folders(commands, in_plugins("commands")):
            self.pages("command", folder)
        for folder in self.folders(source.subagents, in_plugins("agents")):
            self.pages("subagent", folder)
        for folder in self.folders([f"{source.home}/references"]):
            self.pages("reference", folder)

    def instructions(self, paths: list[str]) -> None:
        for path in paths:
            if not self.tree.exists(path) or self._is_already_read(path):
                continue
            if self._withheld(path, path) or (text := self._text(path)) is None:
                continue
            if replacement := self._replacement(path):
                self.pack.files.add(self.tree.real(path) or path)
                reason = f"{replacement} replaces it, though agents that read it still will"
                self._other(path, reason, warning=True)
                continue
            body = self._without_copies(path, text)
            folder = (
                ""
                if path in self.source.instructions
                else dirname(path).removesuffix(f"/{self.source.home}")
            )
            if body.strip():
                fields = {"folder": folder} if folder else {}
                self._add(Item("instructions", path, path, fields, body, text))

    def pages(self, kind: Kind, folder: str) -> None:
        """Those in a folder, or the one file that a plugin names."""
        is_file = self.tree.is_file(folder)
        for path in [folder] if is_file else self._files(folder):
            below = basename(path) if is_file else path[len(folder) + 1 :]
            name, _, extension = below.rpartition(".")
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
        if basename(folder) in ("skills", "skill"):  # a plugin may name one skill's own folder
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

    def settings(self, found: list[plugins.Plugin]) -> None:
        source = self.source
        places = [*source.servers[:1], *source.hooks[:1], *source.permissions[:1]]
        places += [f"{source.home}/{name}" for name in source.as_source.stray_settings]
        lists = {path: p.root for p in found for path in p.places("mcpServers", ".mcp.json")}
        for path in dict.fromkeys([*places, *lists]):
            self.pack.files.add(self.tree.real(path) or path)
            if self.tree.is_folder(path):
                self._command_rules(path)
            elif path in lists and not path.endswith(".json"):
                self._other(path, "a bundled server is not converted", warning=True)
            else:
                values = self.values(path)
                if path in lists and "mcpServers" not in values:  # a plugin needs no wrapper
                    values = {"mcpServers": {k: v for k, v in values.items() if k != "$schema"}}
                elif path.endswith(".claude.json"):  # the rest of it is not settings
                    values = {"mcpServers": values.get("mcpServers") or {}}
                self._entries(path, values, lists.get(path, ""))
        for plugin in found:
            for path, servers in plugin.given("mcpServers"):
                if not isinstance(servers, str):
                    self.pack.files.add(path)
                    self._entries(path, {"mcpServers": servers}, plugin.root)
        if finish := source.as_source.finish:
            finish(self.pack)

    def subfolder(self, home: str) -> None:
        """The source's own folder in a subfolder. What it has applies there only."""
        folder = dirname(home)
        start = len(self.pack.items)

        def inside(places: Iterable[str]) -> list[str]:
            return [p for place in places if (p := join(folder, place)).startswith(f"{home}/")]

        self.instructions(inside(self.source.instructions))
        for place in self.folders((), inside(self.source.rules)):
            self.pages("rule", place)
        for place in self.folders((), inside(self.source.skills)):
            self.skills(place)
        for item in self.pack.items[start:]:
            if item.kind == "rule":
                item.name = f"{folder}/{item.name}".replace("/", ":")
            if item.kind == "rule" and "paths" in item.fields:
                item.fields["paths"] = [_below(folder, glob) for glob in item.fields["paths"]]
            elif item.kind in ("rule", "skill"):
                item.fields["folder"] = folder
        if basename(home) == self.source.home:
            self.note_unread_in_subfolder(self.tree.children(home))

    def note_unread_in_subfolder(self, paths: list[str]) -> None:
        reason = "only instructions, rules and skills are read in a subfolder"
        for path in paths:
            if not (self.pack.holds(path) or path in self._generated):
                self._other(path, reason)

    def leftovers(self) -> None:
        """Whatever else is in the source's folder, so that the report can speak of it."""
        local = self.source.instructions[0].replace(".md", ".local.md")
        for path in (*self.tree.children(self.source.home), local):
            if self.tree.exists(path) and not (self.pack.holds(path) or path in self._generated):
                self._other(path, "it is personal" if ".local." in path else "it stays in place")
        if self.tree.exists(hidden := f".{self.source.name}ignore"):
            self._other(hidden, "other agents can read the files that it hides", warning=True)
        places = dict.fromkeys((*self.source.skills, *self.source.subagents))
        borrowed = [p for p in places if not self.pack.holds(p) and any(self._files(p))]
        fallback = self.source.spec.instructions.fallback
        if fallback and not self.tree.exists(self.source.instructions[0]):
            borrowed += [fallback] * self.tree.is_file(fallback)
        for path in borrowed:
            self._other(path, "it is another agent's, so convert it with --from")

    def _is_already_read(self, path: str) -> bool:
        """An import leaves out Parley's blocks, so a file with nothing else is still unread."""
        real = self.tree.real(path)
        if real not in self.pack.files:
            return False
        if any(self.tree.real(item.path) == real for item in self.pack.items):
            return True
        return bool(block_pattern().sub("", self._text(path) or "").strip())

    def _plugin_as_skill(self, root: str) -> None:
        """A plugin with no folder of skills can be one itself."""
        path = join(root, "SKILL.md")
        if not self.tree.is_file(path) or self.pack.holds(path):
            return
        if root and not self.tree.is_folder(f"{root}/skills"):
            self.skills(root)
        else:
            self._other(path, "it is not in a folder of its own")

    def _replacement(self, path: str) -> str:
        """The file that the source reads instead of this one, if the user has written one."""
        name = self.source.spec.instructions.override
        override = self.tree.beside(path, name) if name else path
        if self.tree.real(override) == self.tree.real(path) or not self.tree.is_file(override):
            return ""
        with suppress(UsageError):  # reading it in its turn says what is wrong
            if self._without_copies(override, self.tree.text(override)).strip():
                return override
        return ""

    def _without_copies(self, path: str, text: str) -> str:
        marks = self._generated.get(self.tree.real(path) or path, {})
        return block_pattern().sub(lambda m: "" if f"block {m[1]}" in marks else m[2], text)

    def _entries(self, path: str, values: dict[str, Any], plugin: str) -> None:
        try:
            self.pack.items += settings.items(self.pack, path, values, self._generated, plugin)
        except UsageError as error:
            self._unreadable(path, error)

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

    def values(self, path: str) -> dict[str, Any]:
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


def _below(folder: str, glob: str) -> str:
    """A subfolder's glob as one from the root. One with no slash matches at any depth."""
    glob = glob.removeprefix("./")
    if glob.startswith(f"{folder}/"):
        return glob
    return f"{folder}/{glob.lstrip('/')}" if "/" in glob else f"{folder}/**/{glob}"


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
