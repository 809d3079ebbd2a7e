"""Conflicts between two people's edits to a persona, mission, page or file."""

from collections.abc import Mapping

from parley.core.errors import UsageError


class ConflictError(UsageError):
    """Nothing was written, because it would have undone someone else's change. HTTP 409."""


def changed_fields(
    name: str, *, base: Mapping[str, object], mine: Mapping[str, object], now: Mapping[str, object]
) -> dict[str, object]:
    """Return the fields in which `mine` differs from `base`. Raise if `now` changed one too."""
    changes = {field: value for field, value in mine.items() if value != base[field]}
    if clashes := [field for field in changes if now[field] not in (base[field], mine[field])]:
        raise ConflictError(
            f"The {' and '.join(clashes)} of {name} changed since you began.", "Nothing was saved."
        )
    return changes
