"""What Parley wants on disk: a whole file, a block in a text, or an entry in a settings file."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


def digest(content: bytes) -> str:
    """The same for a file whose line ends git or an editor has changed."""
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content.removeprefix(b"\xef\xbb\xbf")).hexdigest()[:16]


def value_digest(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True, default=str).encode())


@dataclass(eq=False)
class File:
    path: str
    data: bytes
    executable: bool = False
    belongs_to: str = ""  # a skill's SKILL.md, for one of its support files
    part: str = field(default="file", init=False)

    @cached_property
    def digest(self) -> str:
        return digest(self.data)


@dataclass(eq=False)
class Block:
    path: str
    source: str
    text: str

    @property
    def part(self) -> str:
        return f"block {self.source}"

    @property
    def digest(self) -> str:
        return digest(self.text.encode())


@dataclass(eq=False)
class Entry:
    path: str
    keys: tuple[str, ...]
    value: Any
    in_list: bool = False  # one member of the list at `keys`, known by its content

    @property
    def part(self) -> str:
        return f"{self.digest if self.in_list else 'key'} {json.dumps(self.keys)}"

    @cached_property
    def digest(self) -> str:
        return value_digest(self.value)


Output = File | Block | Entry
