"""The user's identities on this machine, and which of them acts in a folder.

An agent has one in each repository, so that it can talk to itself across two. They are called
`claude`, `claude-2` and so on, and the first one stores which repository has which. The others are
deleted once their repository is gone, unless they hold something.
"""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from parley.adapters.hosts.known_hosts import HOST_VARIABLE, hosts
from parley.core.errors import ParleyError
from parley.engine.project import repository
from parley.hub import address
from parley.hub.client.identity_store import DEFAULT_IDENTITY, IdentityStore, Room

IDENTITY_VARIABLE = "PARLEY_IDENTITY"


def requested_identity(name: str | None = None) -> str:
    """Return the identity that was asked for, or the calling agent's, or the user's own."""
    name = name or os.environ.get(IDENTITY_VARIABLE) or os.environ.get(HOST_VARIABLE)
    return (name or DEFAULT_IDENTITY).lower()


def is_agent(name: str) -> bool:
    return name == os.environ.get(HOST_VARIABLE) or any(host.name == name for host in hosts())


def identity_in_folder(
    name: str | None = None, folder: Path | None = None, *, enters_room: bool = False
) -> str:
    """Return the identity that `name` stands for in a folder, by default the current one.

    An agent gets a new identity the first time that it acts in a repository. A person who only
    looks at the agent's rooms from a terminal does not create one.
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
        taken = _names_in_repositories(first)
        if taken:
            name = _new_name(first, {*taken, *identity_names()})
            _delete_unused(first)
        elif enters_room or (is_the_agent and not first.rooms()):
            first.set_fact("unplaced rooms", " ".join(room.id for room in first.rooms()))
        else:  # nothing says yet which repository its rooms are for
            return name
        first.set_fact(fact, name)
    return name


def _new_name(first: IdentityStore, taken: set[str]) -> str:
    """Return a name that no repository has had, so that an old one never reaches another agent."""
    stem = first.identity_name[:24]
    numbers = count(int(first.fact("last number") or 1) + 1)
    number = next(one for one in numbers if f"{stem}-{one}" not in taken)
    first.set_fact("last number", number)
    return f"{stem}-{number}"


def _delete_unused(first: IdentityStore) -> None:
    """Delete an agent's identities whose folder is gone, and which hold nothing."""
    for name in set(names_without_folder(first)) - {first.identity_name}:
        with suppress(ParleyError), closing(IdentityStore(name)) as store:
            if store.delete_if_unused():
                first.rows("delete from facts where name like 'in file:%' and value = ?", name)


def names_without_folder(first: IdentityStore) -> list[str]:
    """Return an agent's identities whose folder is not there."""
    found = first.rows("select substr(name, 4), value from facts where name like 'in file:%'")
    return [name for uri, name in found if not os.path.isdir(_path_of(uri))]  # noqa: PTH112


def rooms_without_folder(agent: str) -> list[tuple[str, Room]]:
    """Return an agent's open rooms whose folder is not there, each with its identity's name."""
    with closing(IdentityStore(agent)) as first:
        names = names_without_folder(first)
    found = []
    for name in filter(exists, names):
        with suppress(ParleyError), closing(IdentityStore(name)) as store:
            found += [(name, room) for room in store.rooms() if room.is_active]
    return found


def _path_of(uri: str) -> str:
    """Undo `Path.as_uri`, as `Path.from_uri` does from Python 3.13 on."""
    path = unquote(uri.removeprefix("file:"), errors="surrogateescape")
    return path.removeprefix("///" if os.name == "nt" else "//")


def rooms_without_repository(first: IdentityStore) -> list[str]:
    """Return the ids of the rooms that an agent joined before it had a repository."""
    if _names_in_repositories(first):
        return first.fact("unplaced rooms").split()
    return [room.id for room in first.rooms()]


def identities_of_agent(name: str) -> list[str]:
    """Return an identity's name, and the names that it has in other repositories."""
    with closing(IdentityStore(name)) as first:
        return list(dict.fromkeys([name, *_names_in_repositories(first)]))


def _names_in_repositories(first: IdentityStore) -> list[str]:
    return [name for (name,) in first.rows("select value from facts where name like 'in file:%'")]


def identity_names() -> list[str]:
    return sorted(file.stem for file in (address.folder() / "identities").glob("*.db"))


def exists(name: str) -> bool:
    return (address.folder() / "identities" / f"{name}.db").exists()


def own_ids() -> list[str]:
    """Return the ids of the user, and of the agents that have run here with the hub's tools."""
    return [
        store.identity.id
        for store in each_identity()
        if store.identity_name == DEFAULT_IDENTITY
        or is_agent(store.identity_name)
        or store.fact("has tools")
    ]


def each_identity() -> Iterator[IdentityStore]:
    """Open each identity's store in turn, skipping any that is damaged."""
    for identity_name in filter(exists, identity_names()):  # one may be deleted meanwhile
        with suppress(ParleyError), closing(IdentityStore(identity_name)) as store:
            yield store
