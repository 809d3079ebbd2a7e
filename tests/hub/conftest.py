import socket

import pytest

from tests.support.hub import Hub, Person


@pytest.fixture(scope="session")
def shared_hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("hub")) as hub:
        yield hub


@pytest.fixture
def hub(shared_hub, monkeypatch):
    monkeypatch.setenv("PARLEY_HUB", shared_hub.url)
    return shared_hub


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def alice(hub):
    return Person("alice")


@pytest.fixture
def bob(hub):
    return Person("bob")


@pytest.fixture
def eve(hub):
    return Person("eve")


@pytest.fixture
async def key(alice, bob):
    """The key to alice's room, team, in which bob has read all."""
    shared = await alice.Share(context="The recap.", room="team")
    await alice.admit(shared.key, bob)
    assert await bob.reads() == ["The recap."]
    return shared.key
