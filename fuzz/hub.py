"""Fuzz the hub's keys, addresses, frames, letters, pages and requests.

python fuzz/hub.py [TARGET...]
"""

import asyncio
import base64
import json
import os
import socket
import sys
import tempfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from websockets.uri import parse_uri

sys.path.insert(0, str(Path(__file__).parents[1]))

from parley.core.errors import ParleyError
from parley.engine.settings.config import validated
from parley.hub import address, crypto, operations, requests, results, wire
from parley.hub.client.identity_store import IdentityStore, Room
from parley.hub.client.updates import store_updates
from parley.hub.join_key import JoinKey
from parley.hub.operations import messages
from parley.hub.signed_documents import KeyGrant, MessageBody, MessageKind, RoomKind
from tests.support.hub import Hub, Person, postgres

OWNER, OTHER = (crypto.Identity(bytes([number]) * 32) for number in (1, 2))
SALT = "0" * 32
ROOM = wire.room_id(OWNER.id, SALT)

odd = st.sampled_from(["", "\0", "\udcff", "a\ud800", "é", "%", "'", '"', "\n", "team", "x" * 300])
text = odd | st.text(max_size=20)
ids = st.sampled_from([OWNER.id, OTHER.id, "0" * 64, "f" * 64])
tokens = st.sampled_from([ROOM, ROOM, SALT, wire.digest(SALT)])
numbers = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 2**31, 2**53 - 1])
boxes = st.binary(max_size=100).map(lambda data: base64.urlsafe_b64encode(data).decode())
hosts = st.text("ab01.:[]/-%@\\é。 ", max_size=12) | text
addresses = st.builds("{}://{}".format, st.sampled_from(["ws", "wss", "WSS", "http"]), hosts)


def fuzzed(examples, *strategies):
    limits = settings(
        max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    return lambda check: limits(given(*strategies)(check))


def objects(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def check_dialable(hub):
    uri = parse_uri(hub)
    assert uri.secure == hub.startswith("wss:")
    uri.host.encode("idna")


def fuzz_addresses():
    @fuzzed(10_000, addresses)
    def check(hub):
        with suppress(ParleyError):
            check_dialable(address.checked_address(hub))

    check()


def fuzz_keys():
    @fuzzed(4000, st.binary(min_size=60, max_size=64), text, addresses, text, st.integers(0, 200))
    def check(start, name, hub, typo, at):
        data = start + f"{name} {hub}".encode(errors="surrogatepass")
        whole = f"parley1_{base64.b32encode(data + zlib.crc32(data).to_bytes(4)).decode()}"
        for written in (whole, whole[:at] + typo + whole[at:]):
            with suppress(ParleyError):
                key = JoinKey.parse(written)
                assert JoinKey.parse(str(key)) == key
                check_dialable(key.hub)
                crypto.seal(b"", key.owner)

    check()


def fuzz_letters():
    """A hub's news, holding letters and grants that a member really signed."""
    key = crypto.new_key()
    letters = objects(name=text, at=numbers, to=ids, answers=tokens, bundle=objects(blob=tokens))
    letters = st.tuples(letters, st.sampled_from(MessageKind.__args__), text).map(
        lambda parts: parts[0] | {"kind": parts[1], "text": parts[2]}
    )
    grants = st.builds(
        KeyGrant,
        kind=st.sampled_from(RoomKind.__args__),
        salt=tokens,
        keys=st.just([key, key]),
        names=st.just({}),
    )
    standings = st.builds(
        wire.RoomStatus,
        state=st.sampled_from(wire.MemberState.__args__),
        revision=numbers,
        owner=st.none() | ids,
        grant=st.none() | st.binary() | grants.map(lambda g: OWNER.sign(g, ROOM)),
        knocks=st.dictionaries(ids, st.binary()),
        departed=st.lists(ids),
    )
    posts = st.lists(st.tuples(numbers, numbers, tokens, letters), max_size=4)

    @fuzzed(1500, st.dictionaries(tokens, standings), posts)
    def check(changed, posted):
        store.rows("delete from rooms")
        store.rows("delete from messages")
        store.rows("delete from memory")
        grant = KeyGrant(salt=SALT, kind="channel", keys=[key], names={})
        store.add_room(
            Room(id=ROOM, name="team", hub="hub", owner=OWNER.id, secret=SALT, grant=grant)
        )
        news = wire.SyncReply(messages={ROOM: []})
        for room, standing in changed.items():
            sealed = standing.grant and crypto.seal(standing.grant, store.identity.id)
            news.standings[room] = standing.model_copy(update={"grant": sealed})
        for seq, epoch, name, content in posted:
            context = (ROOM, str(epoch), OTHER.id, name)
            body = json.dumps(content).encode()
            signed = OTHER._key.sign(crypto._label(MessageBody.purpose, *context) + body).signature
            box = crypto.encrypt(key, signed + body, *context)
            envelope = wire.Envelope(seq=seq, sender=OTHER.id, id=name, epoch=epoch, body=box)
            news.messages[ROOM].append(envelope)
        store_updates(store, "hub", news)
        str(results.Inbox(messages=messages.select_messages(store, "1"))).encode()

    with closing(IdentityStore("reader")) as store:
        check()


def fuzz_frames():
    """Any run of calls gets replies, and never breaks the database, on either kind."""
    lease = st.fixed_dictionaries({"seq": numbers, "attempt": numbers})
    seen = objects(seq=numbers, revision=numbers)
    values = {
        **dict.fromkeys(["room", "salt", "invite", "ticket", "id", "blob"], tokens),
        **dict.fromkeys(["grant", "peer_grant", "knock", "body", "card"], boxes),
        **dict.fromkeys(["epoch", "revision", "part", "seq", "seconds"], numbers),
        **dict.fromkeys(["erase", "job", "direct", "public"], st.booleans()),
        **dict.fromkeys(["peer", "agent"], ids),
        **dict.fromkeys(["finishes", "renew"], lease),
        "invites": st.lists(tokens) | st.dictionaries(tokens, boxes),
        "grants": st.dictionaries(ids, boxes),
        "rooms": st.dictionaries(tokens, seen),
        "terms": st.lists(text, max_size=3),
        "status": st.just("working"),
        "wait": st.just(0),
    }
    calls = st.one_of(
        st.fixed_dictionaries(
            {"op": st.just(kind.model_fields["op"].default)}
            | {name: values[name] for name, f in kind.model_fields.items() if f.is_required()},
            optional={
                name: values[name]
                for name, f in kind.model_fields.items()
                if name != "op" and not f.is_required()
            },
        )
        for kind in wire.AnyCall.__origin__.__args__
    )
    reader = TypeAdapter(wire.AnyCall)
    replies = (
        wire.EmptyReply
        | wire.SyncReply
        | wire.PostReply
        | wire.PresenceReply
        | wire.PartReply
        | wire.ClaimJobReply
    )

    async def converse(hub, script):
        async with hub.connection(OWNER) as owner, hub.connection(OTHER) as other:
            start = [
                (owner, wire.CreateCall(salt=SALT, grant=b"-")),
                (owner, wire.InviteCall(room=ROOM, invite=wire.digest(SALT), seconds=60, epoch=0)),
            ]
            for by_owner, call in script:
                with suppress(ValidationError):
                    start.append((owner if by_owner else other, reader.validate_json(call)))
            for connection, call in [*start, (owner, wire.CloseCall(room=ROOM, erase=True))]:
                try:
                    await connection.call(call, replies)
                except wire.RefusedError as refused:
                    if refused.code == "unavailable":
                        raise

    @fuzzed(500, st.lists(st.tuples(st.booleans(), calls.map(json.dumps)), min_size=5, max_size=25))
    def check(script):
        asyncio.run(converse(hub, script))

    with postgres() as url:
        for database in (None, url):
            with Hub(
                Path(tempfile.mkdtemp(dir=home)), "--limit=rate=99999", database=database
            ) as hub:
                check()


def fuzz_pages():
    starts = st.sampled_from(
        [b"", b"/", b"/?q=", b"/?token=", b"/metrics", b"/a2a/agents/", b"//["]
    )
    rest = st.binary(max_size=20) | st.text("%0ceF[]/?&#=;", max_size=20).map(str.encode)

    @fuzzed(2000, starts, rest, rest)
    def check(start, path, header):
        with socket.create_connection(("127.0.0.1", hub.port), timeout=30) as connection:
            headers = b"Host: %s\r\nAuthorization: Bearer %s" % (header, header)
            connection.sendall(b"GET %s%s HTTP/1.1\r\n%s\r\n\r\n" % (start, path, headers))
            assert not connection.recv(100).startswith(b"HTTP/1.1 50")

    with Hub(Path(tempfile.mkdtemp(dir=home)), secret="a secret that is long") as hub:
        check()


def fuzz_requests():
    """What a user or an agent may type. Those that take a folder are left out."""
    kinds = [kind for kind in operations._OPERATIONS if "cwd" not in kind.model_fields]
    kinds = [kind for kind in kinds if kind is not requests.Close]

    @fuzzed(2000, st.sampled_from(kinds), st.data())
    def check(kind, data):
        fields = {"room": "team"} if "room" in kind.model_fields else {}
        for name, field in kind.model_fields.items():
            if name != "wait" and (field.is_required() or data.draw(st.booleans())):
                other = st.booleans() if field.annotation is bool else st.lists(text, max_size=2)
                fields[name] = data.draw(text | other)
        with suppress(ParleyError):
            request = validated(kind, fields, "Bad input")
            asyncio.run(operations.perform(request, "alice")).model_dump_json()

    with Hub(Path(tempfile.mkdtemp(dir=home)), "--limit=rate=99999") as hub:
        os.environ["PARLEY_HUB"] = hub.url
        asyncio.run(Person("alice").Invite(room="team"))
        check()


if __name__ == "__main__":
    targets = {name[5:]: run for name, run in globals().items() if name.startswith("fuzz_")}
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, PARLEY_HOME=home, PARLEY_AGENT_PATH=home)
        for target in sys.argv[1:] or targets:
            targets[target]()
            print(f"{target}: no crash")
