"""`parley hub start`, `stop`, `serve` and `wake`, which run a hub, a worker or a hook."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from parley.adapters.hosts import stop_hook
from parley.cli.sharing import AsOption, RoomOption, show
from parley.cli.stderr import say
from parley.core import extras
from parley.core.errors import ParleyError


def start(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 7477,
    database: Annotated[
        str | None,
        Option(envvar="PARLEY_HUB_DATABASE", help="An SQLite file, or a PostgreSQL URL."),
    ] = None,
    url: Annotated[str | None, Option(help="Its address to others, behind a proxy or NAT.")] = None,
    public: Annotated[bool, Option("--public", help="Let anyone in, with no secret.")] = False,
    name: Annotated[str, Option(help="The title of its page.")] = "Parley hub",
    limit: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Change a limit.")] = None,
    on_demand: Annotated[bool, Option("--on-demand", hidden=True)] = False,
) -> None:
    """Run a hub. Beyond this machine it needs PARLEY_HUB_SECRET, or --public."""
    extras.require("hub")
    from parley.engine.settings.config import validated
    from parley.hub import address
    from parley.hub.server.limits import HubLimits
    from parley.hub.server.main import run
    from parley.hub.server.relay import HubOptions

    limits = {name: value for name, _, value in (pair.partition("=") for pair in limit or ())}
    options = HubOptions(
        host=host,
        port=port,
        database=database or address.local_database(),
        url=url and address.checked_address(url),
        secret=address.join_secret(),
        public=public,
        name=name,
        limits=validated(HubLimits, limits, "--limit"),
        on_demand=on_demand,
    )
    run(options, lambda at: print(f"The hub is at {at}", flush=True))


def stop() -> None:
    """End the hub that runs on this machine's own data."""
    extras.require("hub")
    from parley.hub import address, local_process

    print("Stopped." if local_process.stop(address.local_database()) else "No hub is running.")


def serve(
    queue: Annotated[str, Argument(metavar="QUEUE")],
    agent: Annotated[str, Option(metavar="TARGET", help="It runs with no tools.")],
    daily_cap: Annotated[int, Option(min=1, help="The most jobs in 24 hours.")] = 20,
    identity: AsOption = None,
) -> None:
    """Answer a queue's jobs with your agent, which its members name as hub:QUEUE."""
    extras.require("hub")
    import asyncio

    from parley.hub.client.identities import identity_in_folder
    from parley.hub.worker import open_worker

    async def work() -> None:
        async with open_worker(agent, daily_cap, say, identity_in_folder(identity)) as worker:
            room, made = await worker.open_queue(queue)
            if made:
                show(made, "text")
            say(f"Serving {queue} with {worker.panelist.label}, up to {daily_cap} jobs a day.")
            await worker.serve(room)

    asyncio.run(work())


def wake(
    room: RoomOption = None,
    max_turns: Annotated[int, Option(min=1, help="The most turns in a row.")] = 5,
    wait: Annotated[int, Option(min=0, help="Seconds to wait for a peer.")] = 0,
    identity: AsOption = None,
) -> None:
    """An agent's Stop hook: go on with what peers wrote."""
    import asyncio

    async def work(continuing: bool, folder: Path) -> str | None:
        from parley.hub.client.client import open_client
        from parley.hub.client.identities import identity_in_folder
        from parley.hub.wake_hook import wake

        async with open_client(identity_in_folder(identity, folder)) as client:
            return await wake(client, room, continuing=continuing, max_turns=max_turns, wait=wait)

    event = stop_hook.read_event(sys.stdin.buffer)
    try:
        extras.require("hub")
        reason = asyncio.run(work(event.is_continuing, Path(event.folder)))
    except ParleyError as cause:  # status 2 would make the agent go on, with the error
        raise ParleyError(str(cause)) from cause
    if reason:
        print(stop_hook.continue_output(reason))
