"""The user's identities on this machine, and which of them acts in a folder.

An agent has one in each repository, so that it can talk to itself across two. The first is called
after the agent, and records the others: `claude`, `claude-2`.
"""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from parley.adapters.hosts.known_hosts import HOST_VARIABLE, hosts
from parley.core.errors import ParleyError
from parley.engine.project import repository
from parley.hub import address
from parley.hub.client.identity_store import DEFAULT_IDENTITY, IdentityStore

IDENTITY_VARIABLE = "PARLEY_IDENTITY"


def requested_identity(name: str | None = None) -> str:
    """The identity that was asked for, or else the calling agent's, or else the user's own."""
    name = name or os.environ.get(IDENTITY_VARIABLE) or os.environ.get(HOST_VARIABLE)
    return (name or DEFAULT_IDENTITY).lower()


def is_agent(name: str) -> bool:
    return name == os.environ.get(HOST_VARIABLE) or any(host.name == name for host in hosts())


def identity_in_folder(
    name: str | None = None, folder: Path | None = None, *, enters_room: bool = False
) -> str:
    """The identity that `name` stands for in a folder, which is the current one by default.

    A person who only looks at an agent's identity from a terminal does not make it another.
    """
    name = requested_identity(name)
    if not is_agent(name):
        return name
    here = (folder or Path.cwd()).resolve()
    root = repository(here)
    is_the_agent = name == os.environ.get(HOST_VARIABLE)
    fact = f"in {(root or here).as_uri()}"
    with closing(IdentityStore(name)) as first, first.transaction():
        if known := first.fact(fact):
            return known
        if not (is_the_agent or folder or (root and enters_room)):
            return name
        taken = _of_repositories(first)
        if taken:
            names = (f"{name[:26]}-{number}" for number in count(2))
            name = next(one for one in names if one not in {*taken, *identity_names()})
        elif enters_room or (is_the_agent and not first.rooms()):
            first.note("unplaced rooms", " ".join(room.id for room in first.rooms()))
        else:  # nothing says yet which repository its rooms are for
            return name
        first.note(fact, name)
    return name


def rooms_without_repository(first: IdentityStore) -> list[str]:
    """The ids of the rooms that an agent was in before it had a repository."""
    if _of_repositories(first):
        return first.fact("unplaced rooms").split()
    return [room.id for room in first.rooms()]


def identities_of_agent(name: str) -> list[str]:
    """An identity, and those that it has in other repositories."""
    with closing(IdentityStore(name)) as first:
        return list(dict.fromkeys([name, *_of_repositories(first)]))


def _of_repositories(first: IdentityStore) -> list[str]:
    return [name for (name,) in first.rows("select value from facts where name like 'in file:%'")]


def identity_names() -> list[str]:
    return sorted(file.stem for file in (address.folder() / "identities").glob("*.db"))


def own_ids() -> list[str]:
    """The ids of the user, and of the agents that have run here with the hub's tools."""
    return [
        one.identity.id
        for one in each_identity()
        if one.profile == DEFAULT_IDENTITY or is_agent(one.profile) or one.fact("has tools")
    ]


def each_identity() -> Iterator[IdentityStore]:
    """Open each in turn. One that is damaged says so when it is used, and stops no other."""
    for profile in identity_names():
        with suppress(ParleyError), closing(IdentityStore(profile)) as local:
            yield local
