import socket

import pytest

from tests.support.mock_model import MockModel
from tests.support.real_clis import RealAgents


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
    agents = RealAgents(home, model.url, monkeypatch.setenv)
    if "name" in request.fixturenames:  # the test is about one CLI, which may be another
        agents.add(request.getfixturevalue("name"))
    return agents
