"""The key that a user passes to someone so that they can ask to join a room."""

import base64
import re
import zlib
from typing import NamedTuple, Self

from parley.core.errors import UsageError
from parley.hub import address, crypto
from parley.hub.signed_documents import checked_room_name
from parley.hub.wire import digest, room_id

VERSION = 1
MAX_TEXT_CHARACTERS = 10_000  # a key has under 1,500 characters
# A double click selects all of it, and no chat or shell changes any of its characters.
_PATTERN = re.compile(r"parley(\d+)_([a-z2-7]{20,})", re.IGNORECASE | re.ASCII)


class JoinKey(NamedTuple):
    """A parsed `parley1_...` key: a secret, the room's owner and name, and its hub.

    It does not hold the room's encryption key. The owner grants that later.
    """

    secret: str
    owner: str
    salt: str
    name: str
    hub: str

    @property
    def room(self) -> str:
        return room_id(self.owner, self.salt)

    def __str__(self) -> str:
        data = bytes.fromhex(self.secret + self.owner + self.salt)
        data += f"{self.name} {self.hub}".encode()
        text = base64.b32encode(data + _checksum(data)).decode()
        return f"parley{VERSION}_{text.rstrip('=').lower()}"

    @classmethod
    def parse(cls, text: str) -> Self:
        # A mail program may have wrapped it.
        if len(text) > MAX_TEXT_CHARACTERS or not (match := _PATTERN.search("".join(text.split()))):
            raise UsageError("That is not a key.", f"A key starts with parley{VERSION}_.")
        if match[1] != str(VERSION):
            raise UsageError("The key was made by a newer Parley.", "Upgrade Parley.")
        try:
            whole = base64.b32decode(match[2] + "=" * (-len(match[2]) % 8), casefold=True)
            data = whole[:-4]
            name, hub = data[64:].decode().split(" ")
            if whole[-4:] != _checksum(data):
                raise ValueError
            checked_room_name(name)
        except ValueError as cause:
            raise UsageError("The key is cut short or mistyped.", "Copy all of it.") from cause
        return cls(
            data[:16].hex(),
            data[16:48].hex(),
            data[48:64].hex(),
            name,
            address.checked_address(hub),
        )


def ticket_of(secret: str) -> str:
    """Return the value that a joiner shows to the hub. It does not reveal the secret."""
    return crypto.derive(secret, "ticket")[:16].hex()


def invite_id_of(secret: str) -> str:
    """Return the id under which the hub stores a key: a hash of its ticket."""
    return digest(ticket_of(secret))


def wrapping_key(secret: str) -> bytes:
    """Return the key that encrypts the grant for a join key that needs no approval."""
    return crypto.derive(secret, "grant")


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
