"""Finding the plugins of a project. One keeps its folders at its root; a marketplace lists many."""

from collections.abc import Callable
from dataclasses import dataclass
from posixpath import join, normpath
from typing import Any

from parley.convert.pack import Pack, left_out_item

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
        """Each value that a manifest has for `key`, as (manifest's path, value)."""
        return [
            (path, value)
            for path, entries in self.manifests.items()
            for entry in entries
            if entry.get(key)
            for value in (entry[key] if isinstance(entry[key], list) else [entry[key]])
        ]

    def places(self, key: str, usual: str) -> list[str]:
        """The paths of one part of the plugin: the `usual` one, and those given for `key`."""
        names = [usual, *(value for _, value in self.given(key) if isinstance(value, str))]
        return list(dict.fromkeys(normpath(join(self.root, name)) for name in names))


def find(pack: Pack, values: Callable[[str], dict[str, Any]]) -> list[Plugin]:
    """Find the project's plugins, reading their manifests with `values`.

    A plugin whose files are elsewhere is added to the pack as left out.
    """
    if not (pack.source.source_format.has_plugins and pack.tree.is_folder(".claude-plugin")):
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
        if found is None or (root := pack.tree.real_path(found)) is None:
            name = f"plugin {entry.get('name')}"
            pack.items.append(
                left_out_item(MARKETPLACE, "its files are not in this folder", name=name)
            )
        else:
            listed.setdefault(root, []).append(entry)
    plugins = []
    for root, entries in listed.items():
        manifest = values(join(root, MANIFEST))
        pack.plugins[root] = str((entries[-1] if entries else manifest).get("name", ""))
        plugins.append(Plugin(root, {join(root, MANIFEST): [manifest], MARKETPLACE: entries}))
    return plugins


def note_unconverted_parts(pack: Pack, plugin: Plugin) -> None:
    """Add the parts of a plugin that are not converted to the pack, as left out."""
    if not any(entry for entries in plugin.manifests.values() for entry in entries):
        return  # the root of a marketplace
    for key, usual in _NOT_CONVERTED.items():
        reason = "this part of a plugin is not converted"
        for path in filter(pack.tree.exists, plugin.places(key, usual)):
            pack.items.append(left_out_item(path, reason))
    for key in (*_NOT_CONVERTED, "commands", "agents", "skills"):
        for path in {path for path, value in plugin.given(key) if not isinstance(value, str)}:
            name = f"{key} of the plugin {pack.plugins[plugin.root]}"
            pack.items.append(
                left_out_item(path, "what a manifest defines is not converted", name=name)
            )


def note_unsupported_plugin(pack: Pack) -> None:
    """Add a plugin whose format is not supported, and its folders, to the pack as left out."""
    manifests = list(filter(pack.tree.is_file, pack.source.source_format.unsupported_manifests))
    for path in manifests:
        reason = "the plugins and servers that it describes are not converted"
        pack.items.append(left_out_item(path, reason, warning=True))
    for path in filter(pack.tree.is_folder, _USUAL_PARTS if manifests else ()):
        if not pack.is_source(path):
            pack.items.append(left_out_item(path, "this part of a plugin is not converted"))
