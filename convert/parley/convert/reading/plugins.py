"""Plugins. One keeps its folders at its root, and a marketplace lists several."""

from collections.abc import Callable
from dataclasses import dataclass
from posixpath import join, normpath
from typing import Any

from parley.convert.pack import Pack, other

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"

# What else a plugin can have: the key in its manifest, and the usual place.
_NOT_CONVERTED = {
    "hooks": "hooks/hooks.json",
    "lspServers": ".lsp.json",
    "outputStyles": "output-styles",
    "monitors": "monitors",
    "workflows": "workflows",
    "themes": "themes",
    "settings": "settings.json",
    "bin": "bin",
}
_USUAL_PARTS = ("commands", "skills", "agents", "rules", "hooks", "policies")


@dataclass
class Plugin:
    """A plugin in the project."""

    root: str
    manifests: dict[str, list[dict[str, Any]]]  # its own and the marketplace's entries, by file

    def given(self, key: str) -> list[tuple[str, Any]]:
        """Each value that is given for `key`, after the file that gives it."""
        return [
            (path, value)
            for path, entries in self.manifests.items()
            for entry in entries
            if entry.get(key)
            for value in (entry[key] if isinstance(entry[key], list) else [entry[key]])
        ]

    def places(self, key: str, usual: str) -> list[str]:
        names = [usual, *(value for _, value in self.given(key) if isinstance(value, str))]
        return list(dict.fromkeys(normpath(join(self.root, name)) for name in names))


def find(pack: Pack, values: Callable[[str], dict[str, Any]]) -> list[Plugin]:
    """`values` reads a settings file. A plugin whose files are elsewhere is noted in the pack."""
    if not (pack.source.as_source.has_plugins and pack.tree.is_folder(".claude-plugin")):
        return []
    marketplace = values(MARKETPLACE)
    entries = marketplace.get("plugins")
    metadata = marketplace.get("metadata")
    base = str(metadata.get("pluginRoot", "")) if isinstance(metadata, dict) else ""
    listed: dict[str, list[dict[str, Any]]] = {"": []}
    for entry in entries if isinstance(entries, list) else ():
        if not isinstance(entry, dict):
            continue
        folder = entry.get("source")
        paths = (folder, join(base, folder)) if isinstance(folder, str) else ()
        found = next(filter(pack.tree.is_folder, paths), None)
        if found is None or (root := pack.tree.real(found)) is None:
            name = f"plugin {entry.get('name')}"
            pack.items.append(other(MARKETPLACE, "its files are not in this folder", name=name))
        else:
            listed.setdefault(root, []).append(entry)
    plugins = []
    for root, entries in listed.items():
        manifest = values(join(root, MANIFEST))
        pack.plugins[root] = str((entries[-1] if entries else manifest).get("name", ""))
        plugins.append(Plugin(root, {join(root, MANIFEST): [manifest], MARKETPLACE: entries}))
    return plugins


def note_the_rest(pack: Pack, plugin: Plugin) -> None:
    """Name what Claude Code would load from the plugin, and is not converted."""
    if not any(entry for entries in plugin.manifests.values() for entry in entries):
        return  # the root of a marketplace
    for key, usual in _NOT_CONVERTED.items():
        reason = "this part of a plugin is not converted"
        for path in filter(pack.tree.exists, plugin.places(key, usual)):
            pack.items.append(other(path, reason))
    for key in (*_NOT_CONVERTED, "commands", "agents", "skills"):
        for path in {path for path, value in plugin.given(key) if not isinstance(value, str)}:
            name = f"{key} of the plugin {pack.plugins[plugin.root]}"
            pack.items.append(other(path, "what a manifest defines is not converted", name=name))


def note_unread(pack: Pack) -> None:
    """Name a plugin in a format that is not read, and its folders."""
    manifests = list(filter(pack.tree.is_file, pack.source.as_source.unread_manifests))
    for path in manifests:
        reason = "the plugins and servers that it describes are not converted"
        pack.items.append(other(path, reason, warning=True))
    for path in filter(pack.tree.is_folder, _USUAL_PARTS if manifests else ()):
        if not pack.holds(path):
            pack.items.append(other(path, "this part of a plugin is not converted"))
