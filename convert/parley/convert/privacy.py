"""Which of a pack's files git ignores, while their copies would be open to it."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from parley.convert.imports import Expansion
from parley.convert.pack import Item, Pack
from parley.convert.writing.job import Account


class Privacy(NamedTuple):
    """What the caller knows of a project's files. Paths are from its root."""

    ignored: Callable[[Sequence[str]], Collection[str]]  # those of them that git ignores
    is_restricted: Callable[[str, str], bool]  # fewer agents may read the first than the second


def exposed_sources(pack: Pack, accounts: Sequence[Account], privacy: Privacy) -> set[str]:
    """The real paths of the ignored files from which something goes into one that is not."""
    outputs: dict[Item, set[str]] = {}
    for account in accounts:
        paths = (pack.tree.real(output.path) for output in account.outputs)
        outputs.setdefault(account.item, set()).update(filter(None, paths))
    sources = {item: _sources(pack, item) for item, paths in outputs.items() if paths}
    private = set(privacy.ignored(sorted(set().union(*sources.values()))))
    at_risk = [item for item, paths in sources.items() if paths & private]
    hidden = set(privacy.ignored(sorted({path for item in at_risk for path in outputs[item]})))
    return {path for item in at_risk if outputs[item] - hidden for path in sources[item] & private}


def _sources(pack: Pack, item: Item) -> set[str]:
    paths = [item.path, *(attachment.path for attachment in item.attachments)]
    if item.kind in ("instructions", "rule") and pack.has_imports:
        paths += Expansion(pack.tree, item.path, item.body).files
    return set(filter(None, map(pack.tree.real, paths)))
