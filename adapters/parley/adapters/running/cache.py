"""What Parley has learnt about an agent. It can be learnt again, so losing it is no error."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from parley.adapters.cli_description import read_settings
from parley.core.files import private_folder, replace_file
from parley.core.paths import data_folder

FORMAT = 1


def load(name: str, key: str) -> dict[str, Any]:
    """What was stored under `name`. It is empty unless it was stored with the same `key`."""
    stored = read_settings(_file(name))
    return stored if (stored.get("version"), stored.get("key")) == (FORMAT, key) else {}


def store(name: str, key: str, **values: object) -> None:
    with suppress(OSError):
        private_folder(data_folder())
        private_folder(_file(name).parent)
        text = json.dumps({"version": FORMAT, "key": key, **values})
        replace_file(_file(name), text, durable=False)


def delete(name: str) -> None:
    with suppress(OSError):
        _file(name).unlink()


def _file(name: str) -> Path:
    return data_folder() / "agents" / "cache" / f"{name}.json"
