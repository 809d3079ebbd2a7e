"""Finding the source's files, and reading each into the pack."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from posixpath import basename, dirname, join
from typing import Any

from parley.convert.imports import ExpandedText
from parley.convert.layouts import Layout
from parley.convert.pack import Attachment, Item, Kind, Note, Pack, Problem, left_out_item, slug
from parley.convert.reading import item_files, plugins, settings
from parley.convert.spec import SHARED_SKILLS
from parley.convert.storing.containers import block_pattern
from parley.convert.storing.lock_file import LockEntries
from parley.convert.tree import FileTree
from parley.core.editing import parse_settings
from parley.core.errors import UsageError


def read(
    tree: FileTree,
    source: Layout,
    generated: LockEntries,
    nested: Iterable[str] = (),
    *,
    user: bool = False,
) -> Pack:
    """Read the source's configuration into a pack.

    What is in `generated` is skipped, as it is a copy of another pack. `nested` lists the source's
    files and folders that were found in subfolders.
    """
    reader = _Reader(Pack(tree, source, user), generated)
    nested = reader.without_ignored(nested)
    older = source.source_format.legacy_instructions
    loose = [path for path in nested if basename(path) in source.loose_files]
    files = [path for path in nested if not (path in loose or tree.is_folder(path))]
    reader.read_instructions([*source.instructions, *files, *older])
    found = [] if user else plugins.find(reader.pack, reader.settings_values)

    reader.read_folders(found)
    reader.read_settings(found)
    for home in filter(tree.is_folder, nested):
        reader.read_subfolder(home)
    reader.note_unread_in_subfolder(loose)
    if not user:
        reader.note_leftovers()
        plugins.note_unsupported_plugin(reader.pack)
    for plugin in found:
        plugins.note_unconverted_parts(reader.pack, plugin)
    by_folder: dict[str, list[Item]] = {}
    for item in (*reader.pack.items_of("skill"), *reader.pack.items_of("command")):
        by_folder.setdefault(item.fields.get("folder", ""), []).append(item)
    for items in by_folder.values():
        _name_uniquely(reader.pack, items)
    _name_uniquely(reader.pack, reader.pack.items_of("subagent"))
    _name_uniquely(reader.pack, reader.pack.items_of("rule"))
    return reader.pack


class _Reader:
    """Adds the source's files to a pack, one kind at a time."""

    def __init__(self, pack: Pack, generated: LockEntries) -> None:
        self.pack = pack
        self.tree = pack.tree
        self.source = pack.source
        self._generated = generated

    def claim_folders(self, places: Iterable[str], others: Iterable[str] = ()) -> Iterator[str]:
        """Yield the folders to read, and mark them as source.

        Of `places`, only the source's own count: another agent's folder is another pack.
        """
        own = [place for place in places if self._is_own(place) or place == SHARED_SKILLS]
        for folder in (*own, *others):
            real = self.tree.real_path(folder)
            if real is None and self.tree.is_folder(folder):
                self._read_text(folder)
            elif real and not self.pack.is_source(folder):
                self.pack.folders.add(real)
                yield folder

    def without_ignored(self, paths: Iterable[str]) -> list[str]:
        """The paths that git does not ignore. The others are named as left out."""
        kept = []
        for path in paths:
            is_folder = self.tree.is_folder(path)
            if not self.tree.is_ignored(f"{path}/" if is_folder else path):
                kept.append(path)
            elif not any(f"{copy}/".startswith(f"{path}/") for copy in self._generated):
                self._leave_out(path, "git ignores it, and it is in a subfolder")
        return kept

    def read_folders(self, found: list[plugins.Plugin]) -> None:
        source = self.source

        def in_plugins(key: str) -> list[str]:
            return [place for plugin in found for place in plugin.places(key, key)]

        for folder in self.claim_folders(source.rules):
            self.read_item_files("rule", folder)
        for folder in self.claim_folders(source.skills, in_plugins("skills")):
            self.read_skills(folder)
        for plugin in found:
            self._read_plugin_as_skill(plugin.root)
        commands = [folder for folder in source.commands if folder not in source.skills]
        for folder in self.claim_folders(commands, in_plugins("commands")):
            self.read_item_files("command", folder)
        for folder in self.claim_folders(source.subagents, in_plugins("agents")):
            self.read_item_files("subagent", folder)
        for folder in self.claim_folders([f"{source.home}/references"]):
            self.read_item_files("reference", folder)

    def read_instructions(self, paths: list[str]) -> None:
        for path in paths:
            if not self.tree.exists(path) or self._is_already_read(path):
                continue
            if self._withhold_if_private(path, path) or (text := self._read_text(path)) is None:
                continue
            if replacement := self._override_of(path):
                self.pack.files.add(self.tree.real_path(path) or path)
                reason = f"{replacement} replaces it, though agents that read it still will"
                self._leave_out(path, reason, warning=True)
                continue
            body = self._without_generated_blocks(path, text)
            folder = ""
            if path not in self.source.instructions:
                folder = dirname(path).removesuffix(f"/{self.source.home}")
            if body.strip():
                fields = {"folder": folder} if folder else {}
                self._add(Item("instructions", path, path, fields, body, text))

    def read_item_files(self, kind: Kind, folder: str) -> None:
        """Read the items in a folder, or the one file that a plugin names."""
        is_file = self.tree.is_file(folder)
        for path in [folder] if is_file else self._files(folder):
            below = basename(path) if is_file else path[len(folder) + 1 :]
            name, _, extension = below.rpartition(".")
            if self._withhold_if_private(path, f"{folder}/"):
                continue
            if kind == "reference":
                self._add(Item(kind, path, path, body=self._reference_text(path)))
            elif extension.lower() not in self.source.source_format.extensions[kind]:
                self._leave_out(path, f"it is not a {kind}")
            elif (text := self._read_text(path)) is not None:
                try:
                    self._add(item_files.parse_item(self.pack, kind, name, path, text))
                except UsageError as error:
                    self._note_unreadable(path, error)

    def read_skills(self, folder: str) -> None:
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
            elif (
                dirname(path) == folder
                and path.endswith(".md")
                and not item_files.is_document(path)
            ):
                if not self._withhold_if_private(path, f"{folder}/"):
                    self._read_skill(
                        basename(path).removesuffix(".md"), path, [], loads_as_is=False
                    )
            elif self.tree.real_path(path) is None:
                self._read_text(path)
            else:
                self._leave_out(path, "it is in no folder with a SKILL.md")
        for root, paths in held.items():
            loads_as_is = roots[root] == f"{folder}/{basename(root)}/SKILL.md"
            real = self.tree.real_path(root) or root
            # Installers link a skill to a folder that git ignores, such as node_modules.
            if not self._withhold_if_private(roots[root], f"{folder if real == root else real}/"):
                self._read_skill(basename(root), roots[root], paths, loads_as_is=loads_as_is)
            self.pack.folders.add(real)

    def read_settings(self, found: list[plugins.Plugin]) -> None:
        """Read the servers, hooks and permissions of the source and of its plugins."""
        source = self.source
        places = [*source.servers[:1], *source.hooks[:1], *source.permissions[:1]]
        places += [f"{source.home}/{name}" for name in source.source_format.misplaced_settings]
        lists = {path: p.root for p in found for path in p.places("mcpServers", ".mcp.json")}
        for path in dict.fromkeys([*places, *lists]):
            self.pack.files.add(self.tree.real_path(path) or path)
            if self.tree.is_folder(path):
                self._read_command_rules(path)
            elif path in lists and not path.endswith(".json"):
                self._leave_out(path, "a bundled server is not converted", warning=True)
            else:
                values = self.settings_values(path)
                if path in lists and "mcpServers" not in values:  # a plugin needs no wrapper
                    values = {"mcpServers": {k: v for k, v in values.items() if k != "$schema"}}
                elif path.endswith(".claude.json"):  # the rest of it is not settings
                    values = {"mcpServers": values.get("mcpServers") or {}}
                self._read_entries(path, values, lists.get(path, ""))
        for plugin in found:
            for path, servers in plugin.given("mcpServers"):
                if not isinstance(servers, str):
                    self.pack.files.add(path)
                    self._read_entries(path, {"mcpServers": servers}, plugin.root)
        if after_reading := source.source_format.after_reading:
            after_reading(self.pack)

    def read_subfolder(self, home: str) -> None:
        """Read a folder such as apps/web/.claude, whose items apply to that subfolder only."""
        folder = dirname(home)
        start = len(self.pack.items)

        def inside(places: Iterable[str]) -> list[str]:
            return [p for place in places if (p := join(folder, place)).startswith(f"{home}/")]

        self.read_instructions(inside(self.source.instructions))
        for place in self.claim_folders((), inside(self.source.rules)):
            self.read_item_files("rule", place)
        for place in self.claim_folders((), inside(self.source.skills)):
            self.read_skills(place)
        for item in self.pack.items[start:]:
            if item.kind == "rule":
                item.name = f"{folder}/{item.name}".replace("/", ":")
            if item.kind == "rule" and "paths" in item.fields:
                item.fields["paths"] = [
                    _glob_from_root(folder, glob) for glob in item.fields["paths"]
                ]
            elif item.kind in ("rule", "skill"):
                item.fields["folder"] = folder
        if basename(home) == self.source.home:
            self.note_unread_in_subfolder(self.tree.children(home))

    def note_unread_in_subfolder(self, paths: list[str]) -> None:
        reason = "only instructions, rules and skills are read in a subfolder"
        for path in paths:
            if not (self.pack.is_source(path) or path in self._generated):
                self._leave_out(path, reason)

    def note_leftovers(self) -> None:
        """Add whatever else the source would load to the pack, as left out."""
        local = self.source.instructions[0].replace(".md", ".local.md")
        for path in (*self.tree.children(self.source.home), local):
            if self.tree.exists(path) and not (
                self.pack.is_source(path) or path in self._generated
            ):
                self._leave_out(
                    path, "it is personal" if ".local." in path else "Parley does not convert it"
                )
        if self.tree.exists(hidden := f".{self.source.name}ignore"):
            self._leave_out(hidden, "other agents can read the files that it hides", warning=True)
        places = dict.fromkeys((*self.source.skills, *self.source.subagents))
        borrowed = [p for p in places if not self.pack.is_source(p) and any(self._files(p))]
        fallback = self.source.spec.instructions.fallback
        has_own = self.tree.exists(self.source.instructions[0])
        if fallback and not has_own and self.tree.is_file(fallback):
            borrowed.append(fallback)
        for path in borrowed:
            self._leave_out(path, "it is another agent's, so convert it with --from")

    def _is_already_read(self, path: str) -> bool:
        """Whether a file is in the pack. An import does not bring in Parley's blocks."""
        real = self.tree.real_path(path)
        if real not in self.pack.files:
            return False
        if any(self.tree.real_path(item.path) == real for item in self.pack.items):
            return True
        return bool(block_pattern().sub("", self._read_text(path) or "").strip())

    def _read_plugin_as_skill(self, root: str) -> None:
        """Read a plugin that has a SKILL.md, and no folder of skills, as one skill."""
        path = join(root, "SKILL.md")
        if not self.tree.is_file(path) or self.pack.is_source(path):
            return
        if root and not self.tree.is_folder(f"{root}/skills"):
            self.read_skills(root)
        else:
            self._leave_out(path, "it is not in a folder of its own")

    def _override_of(self, path: str) -> str:
        """The file that the source reads instead of this one, if the user has written one."""
        name = self.source.spec.instructions.override
        override = self.tree.path_beside(path, name) if name else path
        if self.tree.real_path(override) == self.tree.real_path(path) or not self.tree.is_file(
            override
        ):
            return ""
        with suppress(UsageError):  # reading it in its turn says what is wrong
            if self._without_generated_blocks(override, self.tree.read_text(override)).strip():
                return override
        return ""

    def _without_generated_blocks(self, path: str, text: str) -> str:
        """Remove the blocks that are copies of another pack, and the markers of the others."""
        entries = self._generated.get(self.tree.real_path(path) or path, {})
        return block_pattern().sub(lambda m: "" if f"block {m[1]}" in entries else m[2], text)

    def _read_entries(self, path: str, values: dict[str, Any], plugin: str) -> None:
        try:
            self.pack.items += settings.read_items(self.pack, path, values, self._generated, plugin)
        except UsageError as error:
            self._note_unreadable(path, error)

    def _is_own(self, path: str) -> bool:
        return path.startswith(f"{self.source.home}/")

    def _withhold_if_private(self, path: str, used_by: str) -> bool:
        """Leave a private file out, as a copy would publish it. Return whether it was private.

        A file outside the project is not handled here: reading it reports a problem.
        """
        real = self.tree.real_path(path)
        if not (real and (reason := self.tree.why_private(path, used_by))):
            return False
        self._leave_out(path, f"{reason}, so it is not copied", warning=True)
        self.pack.files.add(real)
        return True

    def _files(self, folder: str) -> Iterator[str]:
        return (p for p in self.tree.files(folder) if "file" not in self._generated.get(p, ()))

    def _read_skill(self, name: str, path: str, files: list[str], *, loads_as_is: bool) -> None:
        if (text := self._read_text(path)) is None:
            return
        skill = item_files.parse_item(self.pack, "skill", name, path, text)
        skill.loads_as_is &= loads_as_is
        for file in files:
            attachment = Attachment(file[len(dirname(path)) + 1 :], file)
            if reason := self._why_not_copied(file, path):
                skill.notes.append(Note("dropped", attachment.name, reason, warning=True))
            elif file != path:
                skill.attachments.append(attachment)
            if attachment.name == "agents/openai.yaml" and not reason:
                item_files.read_policy(skill, self._read_text(file) or "")
        self._add(skill)

    def _why_not_copied(self, file: str, skill: str) -> str:
        if not self.tree.is_file(file):
            return "it is a link to nothing, or to a folder above or outside"
        return self.tree.why_private(file, self.tree.real_path(skill) or skill)

    def _read_command_rules(self, folder: str) -> None:
        for path in self._files(folder):
            try:
                self.pack.items += settings.prefix_rules(path, self._read_text(path) or "")
            except UsageError as error:
                self._note_unreadable(path, error)

    def _add(self, item: Item) -> None:
        self.pack.items.append(item)
        self.pack.files.add(self.tree.real_path(item.path) or item.path)
        if item.kind in ("instructions", "rule") and self.pack.has_imports:
            self.pack.files.update(ExpandedText(self.tree, item.path, item.body).files)

    def _leave_out(self, path: str, reason: str, *, warning: bool = False) -> None:
        self.pack.items.append(left_out_item(path, reason, warning=warning))

    def _reference_text(self, path: str) -> str:
        return (self._read_text(path) or "") if path.endswith(".md") else ""

    def _read_text(self, path: str) -> str | None:
        try:
            return self.tree.read_text(path)
        except UsageError as error:
            self._note_unreadable(path, error)
            return None

    def settings_values(self, path: str) -> dict[str, Any]:
        """Parse a settings file. One that is absent or unreadable is empty."""
        try:
            return parse_settings(path, self.tree.read_text(path)) if self.tree.exists(path) else {}
        except UsageError as error:
            self._note_unreadable(path, error)
            return {}

    def _note_unreadable(self, path: str, error: UsageError) -> None:
        self._leave_out(path, "it cannot be read")
        self.pack.files.add(self.tree.real_path(path) or path)
        if self.tree.real_path(path) is None:  # it is outside on every run, so the pack is complete
            self.pack.problems.append(Problem(path, f"{error} It is not converted.", "warning"))
            return
        line = getattr(error.__cause__, "lineno", None) or 1
        self.pack.problems.append(Problem(path, str(error), line=line))
        self.pack.is_complete = False


def _glob_from_root(folder: str, glob: str) -> str:
    """Rewrite a subfolder's glob to start at the root. One with no slash matches at any depth."""
    glob = glob.removeprefix("./")
    if glob.startswith(f"{folder}/"):
        return glob
    return f"{folder}/{glob.lstrip('/')}" if "/" in glob else f"{folder}/**/{glob}"


def _name_uniquely(pack: Pack, items: list[Item]) -> None:
    """Give each item a unique slug.

    An item whose name is already a valid slug keeps it. Of two with one name, a skill wins, and
    then the one nearer the root.
    """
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
            item.loads_as_is = False
            message = f"{taken[base].path} has the same name, so this is converted as {item.slug}."
            pack.problems.append(Problem(item.path, message, "warning"))
            item.name = item.slug
