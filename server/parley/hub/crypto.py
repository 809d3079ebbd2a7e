"""All of the hub's cryptography: libsodium's signatures and boxes, as PyNaCl offers them."""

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
    def __init__(self) -> None:
        super().__init__("The hub gave something forged or altered, and Parley refused it.")


def random_token() -> str:
    return secrets.token_hex(16)


def new_key() -> bytes:
    return secrets.token_bytes(32)


def derive(secret: str, *context: str) -> bytes:
    return hmac.digest(secret.encode(), _label(*context), "sha256")


class Identity:
    def __init__(self, seed: bytes) -> None:
        self._key = SigningKey(seed)
        self.id = bytes(self._key.verify_key).hex()

    def prove(self, nonce: str, host: str) -> bytes:
        return self._key.sign(_label("hello", nonce, host)).signature

    def sign(self, document: SignedDocument, *context: str) -> bytes:
        body = document.model_dump_json(exclude_defaults=True).encode()
        return self._key.sign(_label(document.purpose, *context) + body).signature + body

    def unseal(self, box: bytes) -> bytes:
        try:
            return SealedBox(self._key.to_curve25519_private_key()).decrypt(box)
        except CryptoError as cause:
            raise ForgeryError from cause

    def write(self, letter: MessageBody, key: bytes, room: str, epoch: int, message: str) -> bytes:
        context = (room, str(epoch), self.id, message)
        return encrypt(key, self.sign(letter, *context), *context)


def decrypt_message(envelope: Envelope, key: bytes, room: str) -> MessageBody:
    context = (room, str(envelope.epoch), envelope.sender, envelope.id)
    return verify(MessageBody, decrypt(key, envelope.body, *context), envelope.sender, *context)


def check_proof(agent: str, signature: bytes, nonce: str, host: str) -> None:
    _check(agent, _label("hello", nonce, host), signature)


def verify(kind: type[D], signed: bytes, signer: str, *context: str) -> D:
    signature, body = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
    _check(signer, _label(kind.purpose, *context) + body, signature)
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


def _check(signer: str, data: bytes, signature: bytes) -> None:
    try:
        VerifyKey(bytes.fromhex(signer)).verify(data, signature)
    except CryptoError as cause:
        raise ForgeryError from cause


def _label(*context: str) -> bytes:
    return "\n".join((f"parley hub {VERSION}", *context)).encode() + b"\0"
