import socket

import pytest

from tests.support.mock_model import MockModel
from tests.support.real_clis import NAMES, RealAgents


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("also_old"):
        metafunc.parametrize("real_agents", ["pinned", "old"], indirect=True)


def pytest_collection_modifyitems(items):
    """Only three of the CLIs have an old release here."""

    def is_possible(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        return given.get("real_agents") != "old" or given.get("name", NAMES[0]) in NAMES

    items[:] = filter(is_possible, items)


def pytest_runtest_setup(item):
    if item.get_closest_marker("sealed") and _has_route_out():
        pytest.skip("loopback is not the only network: run scripts/sealed pytest -m sealed")


def _has_route_out():
    return [name for _, name in socket.if_nameindex()] != ["lo"]


@pytest.fixture
def model():
    """A running mock of the model APIs."""
    with MockModel() as mock:
        yield mock


@pytest.fixture
def real_agents(request, home, model, monkeypatch):
    """The three real CLIs, as Parley finds them from this process or a child, using `model`."""
    assert request.node.get_closest_marker("sealed"), "real CLIs run only in sealed tests"
    old = getattr(request, "param", None) == "old"
    agents = RealAgents(home, model.url, monkeypatch.setenv, old)
    if "name" in request.fixturenames:  # the test is about one CLI, which may be another
        agents.add(request.getfixturevalue("name"))
    return agents
