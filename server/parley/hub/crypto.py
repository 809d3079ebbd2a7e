"""All of the hub's cryptography: libsodium's signatures and boxes, through PyNaCl.

A `context` is a list of strings, such as a room and an epoch, that is signed or authenticated with
the data. Data then fails its check in any other context.
"""

import hmac
import secrets
from typing import TypeVar

from nacl.exceptions import CryptoError
from nacl.public import SealedBox
from nacl.secret import Aead
from nacl.signing import SigningKey, VerifyKey
from pydantic import ValidationError

from parley.core.errors import ParleyError
from parley.hub.signed_documents import Card, MessageBody, SignedDocument
from parley.hub.wire import VERSION, Envelope

SIGNATURE_BYTES = 64

D = TypeVar("D", bound=SignedDocument)


class ForgeryError(ParleyError):
    """A signature or a ciphertext failed its check."""

    def __init__(self) -> None:
        super().__init__("The hub gave something forged or altered, and Parley refused it.")


def random_token() -> str:
    return secrets.token_hex(16)


def new_key() -> bytes:
    return secrets.token_bytes(32)


def derive(secret: str, *context: str) -> bytes:
    """Derive 32 bytes from a secret, for the one purpose that `context` names."""
    return hmac.digest(secret.encode(), _label(*context), "sha256")


class Identity:
    """An Ed25519 key pair. Its `id` is the public key in hex."""

    def __init__(self, seed: bytes) -> None:
        self._key = SigningKey(seed)
        self.id = bytes(self._key.verify_key).hex()

    def sign_challenge(self, nonce: str, host: str) -> bytes:
        """Sign a hub's challenge, together with the host name that was dialled."""
        return self._key.sign(_label("hello", nonce, host)).signature

    def sign(self, document: SignedDocument, *context: str) -> bytes:
        """Return the document's signature followed by its JSON."""
        body = document.model_dump_json(exclude_defaults=True).encode()
        return self._key.sign(_label(document.purpose, *context) + body).signature + body

    def unseal(self, box: bytes) -> bytes:
        """Decrypt what `seal` encrypted for this identity."""
        try:
            return SealedBox(self._key.to_curve25519_private_key()).decrypt(box)
        except CryptoError as cause:
            raise ForgeryError from cause

    def encrypt_message(
        self, content: MessageBody, key: bytes, room: str, epoch: int, message: str
    ) -> bytes:
        """Sign a message, and encrypt it with the room's key."""
        context = (room, str(epoch), self.id, message)
        return encrypt(key, self.sign(content, *context), *context)


def decrypt_message(envelope: Envelope, key: bytes, room: str) -> MessageBody:
    """Decrypt a message with the room's key, and check its sender's signature."""
    context = (room, str(envelope.epoch), envelope.sender, envelope.id)
    return verify(MessageBody, decrypt(key, envelope.body, *context), envelope.sender, *context)


def check_proof(agent: str, signature: bytes, nonce: str, host: str) -> None:
    """Check a signature that `Identity.sign_challenge` made."""
    _check_signature(agent, _label("hello", nonce, host), signature)


def verify(kind: type[D], signed: bytes, signer: str, *context: str) -> D:
    """Check the signature on what `Identity.sign` returned, and parse the document."""
    signature = signed[:SIGNATURE_BYTES]
    body = signed[SIGNATURE_BYTES:]
    _check_signature(signer, _label(kind.purpose, *context) + body, signature)
    try:
        return kind.model_validate_json(body)
    except ValidationError as cause:
        raise ForgeryError from cause


def verify_card(signed: bytes, agent: str) -> Card:
    card = verify(Card, signed, agent)
    if card.id != agent:
        raise ForgeryError
    return card


def seal(data: bytes, reader: str) -> bytes:
    """Encrypt data so that only the identity whose id is `reader` can decrypt it."""
    try:
        return SealedBox(VerifyKey(bytes.fromhex(reader)).to_curve25519_public_key()).encrypt(data)
    except CryptoError as cause:
        raise ParleyError(f"{reader} is not an identity.", "Copy it again.") from cause


def encrypt(key: bytes, data: bytes, *context: str) -> bytes:
    return bytes(Aead(key).encrypt(data, _label(*context)))


def decrypt(key: bytes, box: bytes, *context: str) -> bytes:
    try:
        return Aead(key).decrypt(box, _label(*context))
    except CryptoError as cause:
        raise ForgeryError from cause


def _check_signature(signer: str, data: bytes, signature: bytes) -> None:
    try:
        VerifyKey(bytes.fromhex(signer)).verify(data, signature)
    except CryptoError as cause:
        raise ForgeryError from cause


def _label(*context: str) -> bytes:
    """Encode a context as the bytes that are signed or authenticated with the data."""
    return "\n".join((f"parley hub {VERSION}", *context)).encode() + b"\0"
