"""Finding the source files that git ignores, but whose copies it would track."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from parley.convert.imports import ExpandedText
from parley.convert.pack import Item, Pack
from parley.convert.writing.job import ItemReport


class PrivacyChecks(NamedTuple):
    """The caller's checks of which files are private. Paths are from the project's root."""

    ignored: Callable[[Sequence[str]], Collection[str]]  # those of them that git ignores
    is_restricted: Callable[[str, str], bool]  # fewer agents may read the first than the second


def exposed_sources(pack: Pack, reports: Sequence[ItemReport], privacy: PrivacyChecks) -> set[str]:
    """The real paths of the ignored files that are copied into a file that is not ignored."""
    outputs: dict[Item, set[str]] = {}
    for report in reports:
        paths = (pack.tree.real_path(output.path) for output in report.outputs)
        outputs.setdefault(report.item, set()).update(filter(None, paths))
    sources = {item: _sources(pack, item) for item, paths in outputs.items() if paths}
    private = set(privacy.ignored(sorted(set().union(*sources.values()))))
    at_risk = [item for item, paths in sources.items() if paths & private]
    hidden = set(privacy.ignored(sorted({path for item in at_risk for path in outputs[item]})))
    return {path for item in at_risk if outputs[item] - hidden for path in sources[item] & private}


def _sources(pack: Pack, item: Item) -> set[str]:
    """The real paths of all the files that an item's text comes from."""
    paths = [item.path, *(attachment.path for attachment in item.attachments)]
    if item.kind in ("instructions", "rule") and pack.has_imports:
        paths += ExpandedText(pack.tree, item.path, item.body).files
    return set(filter(None, map(pack.tree.real_path, paths)))
