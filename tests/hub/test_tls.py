"""A hub behind a proxy that ends TLS, as docs/self-hosting.md has it."""

import asyncio
import ssl
from contextlib import asynccontextmanager, closing, suppress

import pytest
import trustme

from parley.core.errors import UsageError
from parley.hub.client.connection import UnreachableError
from parley.hub.join_key import JoinKey


async def pipe(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


@pytest.fixture
def behind(hub, tmp_path, monkeypatch):
    """Puts the hub behind a certificate. `behind.authority` is the one that clients trust."""

    async def forward(reader, writer):
        from_hub, to_hub = await asyncio.open_connection("127.0.0.1", hub.port)
        await asyncio.gather(pipe(reader, to_hub), pipe(from_hub, writer))

    @asynccontextmanager
    async def behind(certificate):
        certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        with closing(await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context)) as proxy:
            monkeypatch.setenv("PARLEY_HUB", f"wss://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
            yield

    behind.authority = trustme.CA()
    behind.authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    return behind


async def test_a_room_works_over_tls(behind, alice, bob):
    async with behind(behind.authority.issue_cert("127.0.0.1")):
        key = (await alice.Share(context=(recap := "A recap. " * 20_000))).key
        await alice.admit(key, bob)
        assert await bob.reads() == [recap]
    assert JoinKey.parse(key).hub.startswith("wss://")


@pytest.mark.parametrize("fault", ["unable to get local issuer", "mismatch"])
async def test_a_bad_certificate_is_named(behind, alice, fault):
    is_ours = fault == "mismatch"
    authority = behind.authority if is_ours else trustme.CA()
    async with behind(authority.issue_cert("hub.invalid" if is_ours else "127.0.0.1")):
        with pytest.raises(UnreachableError, match=f"is not trusted: .*{fault}"):
            await alice.Invite()


async def test_a_missing_authority_is_named(behind, alice, tmp_path):
    (tmp_path / "authority.pem").unlink()
    async with behind(behind.authority.issue_cert("127.0.0.1")):
        with pytest.raises(UsageError, match="SSL_CERT_FILE"):
            await alice.Invite()
