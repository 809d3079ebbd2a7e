"""The hub's throughput, delivery time and idle memory.

    python benchmarks/hub.py [--postgres [--aged]]

A real hub process with default limits, and its clients in this process. Each message is 200
characters, signed and encrypted beforehand, and is acknowledged only after a commit to disk.
"""

import asyncio
import os
import resource
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path

import psutil
import psycopg

sys.path.insert(0, str(Path(__file__).parents[1]))

from parley.hub import crypto, wire
from parley.hub.client.connection import HubConnection
from parley.hub.signed_documents import MessageBody
from tests.support.hub import Hub, postgres

SENDERS = 50
ROOMS = 5
IDLE = 1000
MESSAGES = 500  # from each sender, in each part
PACED_RATE = 2500  # half of the target


async def join(
    stack: AsyncExitStack, hub: Hub, room: str, ticket: str
) -> tuple[HubConnection, crypto.Identity]:
    identity = crypto.Identity(crypto.new_key())
    connection = await stack.enter_async_context(hub.connection(identity))
    await connection.send(wire.JoinCall(room=room, ticket=ticket, knock=b""))
    return connection, identity


async def open_room(hub: Hub) -> tuple[str, str]:
    owner = crypto.Identity(crypto.new_key())
    salt = crypto.random_token()
    ticket = crypto.random_token()
    room = wire.room_id(owner.id, salt)
    async with hub.connection(owner) as connection:
        await connection.send(wire.CreateCall(salt=salt, grant=b"-"))
        invite = wire.digest(ticket)
        await connection.send(
            wire.InviteCall(room=room, invite=invite, seconds=600, epoch=0, grant=b"-")
        )
    return room, ticket


def posts(identity: crypto.Identity, room: str) -> list[wire.PostCall]:
    content = MessageBody(kind="text", text="x" * 200)
    key = crypto.new_key()
    return [
        wire.PostCall(
            room=room, id=name, epoch=0, body=identity.encrypt_message(content, key, room, 0, name)
        )
        for name in (crypto.random_token() for _ in range(MESSAGES))
    ]


async def load(hub: Hub, rate: float | None) -> None:
    """Flat out, or at `rate`, where delay counts from when a message was due to be sent."""
    due: dict[str, float] = {}
    delays: list[float] = []

    async def send(number: int, connection: HubConnection, calls: list[wire.PostCall]) -> None:
        for turn, call in enumerate(calls):
            due[call.id] = began + (turn * SENDERS + number) / rate if rate else time.monotonic()
            if (early := due[call.id] - time.monotonic()) > 0:
                await asyncio.sleep(early)
            await connection.call(call, wire.PostReply)

    async def read(connection: HubConnection, room: str) -> None:
        seen = wire.RoomCursor()
        while seen.seq < MESSAGES * SENDERS // ROOMS:
            news = await connection.call(wire.SyncCall(rooms={room: seen}, wait=30), wire.SyncReply)
            for standing in news.standings.values():
                seen.revision = standing.revision
            for envelope in news.messages.get(room, []):
                delays.append(time.monotonic() - due[envelope.id])
                seen.seq = envelope.seq

    async with AsyncExitStack() as stack:
        rooms = [await open_room(hub) for _ in range(ROOMS)]
        work = [read((await join(stack, hub, *room))[0], room[0]) for room in rooms]
        for number in range(SENDERS):
            connection, identity = await join(stack, hub, *rooms[number % ROOMS])
            work.append(send(number, connection, posts(identity, rooms[number % ROOMS][0])))
        process = psutil.Process(hub.process.pid)
        cpu = sum(process.cpu_times()[:2])
        began = time.monotonic()
        await asyncio.gather(*work)
        wall, cpu = time.monotonic() - began, sum(process.cpu_times()[:2]) - cpu
    centiles = statistics.quantiles(delays, n=100)
    print(
        f"{'paced' if rate else 'flat out'}: {len(delays) / wall:,.0f} messages/s; delivery p50"
        f" {centiles[49] * 1e3:.1f} ms, p99 {centiles[98] * 1e3:.1f} ms; {wall:.1f} s wall,"
        f" {cpu:.1f} s of hub CPU ({len(delays) / cpu:,.0f} a CPU second)"
    )


async def idle(hub: Hub) -> None:
    async with AsyncExitStack() as stack:
        waiting = []
        for _ in range(IDLE):
            connection = await stack.enter_async_context(hub.connection())
            await connection.call(wire.SyncCall(rooms={}), wire.SyncReply)
            waiting.append(
                asyncio.create_task(
                    connection.call(wire.SyncCall(rooms={}, wait=60), wire.SyncReply)
                )
            )
        megabytes = psutil.Process(hub.process.pid).memory_info().rss / 1e6
        print(f"{IDLE:,} connections waiting for news: {megabytes:.0f} MB resident")
        for task in waiting:
            task.cancel()
        await asyncio.gather(*waiting, return_exceptions=True)


def age(database: str) -> None:
    """Give a new PostgreSQL the spare log files that one in use has."""
    with psycopg.connect(database, autocommit=True) as connection:
        for _ in range(4):
            connection.execute("select pg_logical_emit_message(false, '', ''), pg_switch_wal()")
        connection.execute("checkpoint")


async def measure(hub: Hub) -> None:
    await load(hub, None)
    await load(hub, PACED_RATE)
    await idle(hub)


if __name__ == "__main__":
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4 * IDLE, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        postgres() if "--postgres" in sys.argv else nullcontext() as database,
        Hub(Path(folder), database=database) as started,
    ):
        if database and "--aged" in sys.argv:
            age(database)
        asyncio.run(measure(started))
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
