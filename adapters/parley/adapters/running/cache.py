"""A file cache of facts about agents, such as their versions. Losing it is not an error."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from parley.adapters.cli_description import read_settings
from parley.core.files import private_folder, replace_file
from parley.core.paths import data_folder

FORMAT = 1


def load(name: str, key: str) -> dict[str, Any]:
    """Return the values stored under `name`, or nothing if they were stored with another `key`."""
    stored = read_settings(_cache_file(name))
    return stored if (stored.get("version"), stored.get("key")) == (FORMAT, key) else {}


def store(name: str, key: str, **values: object) -> None:
    """Store `values` under `name`. They are valid for as long as `key` stays the same."""
    with suppress(OSError):
        private_folder(data_folder())
        private_folder(_cache_file(name).parent)
        text = json.dumps({"version": FORMAT, "key": key, **values})
        replace_file(_cache_file(name), text, durable=False)


def delete(name: str) -> None:
    with suppress(OSError):
        _cache_file(name).unlink()


def _cache_file(name: str) -> Path:
    return data_folder() / "agents" / "cache" / f"{name}.json"
