import os
import signal

import pytest
from hypothesis import settings

from tests.support.crew import Cast, Daemon
from tests.support.impostors import Impostors
from tests.support.repository import Repository
from tests.support.samples import LEDGER
from tests.support.scripted import Agents

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Under nohup, or in a shell's background, children would inherit "ignore" and never get these.
for number in (signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# Everything else is dropped, so that no test sees a developer's keys or agent settings.
KEPT = ("PATH", "LANG", "SYSTEMROOT", "TMPDIR", "TEMP", "PYTEST_", "PARLEY_TEST_", "SSL_CERT_")
KEPT += ("COMSPEC", "SYSTEMDRIVE", "TMP", "WINDIR")
PRIVILEGE_NOT_HELD = 1314


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home, in which detection searches only `home / "bin"`."""
    home = tmp_path_factory.mktemp("home")
    (home / "bin").mkdir()
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    # On Windows platformdirs asks the system, and would find the developer's own editor settings.
    monkeypatch.setenv("WIN_PD_OVERRIDE_APPDATA", str(home / "AppData/Roaming"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home / "AppData/Local"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")  # Git for Windows converts line ends there
    monkeypatch.setenv("PARLEY_HOME", str(home / "parley"))
    monkeypatch.setenv("PARLEY_AGENT_PATH", str(home / "bin"))
    monkeypatch.setenv("PARLEY_EMBEDDINGS", "off")  # or a crew would download its model
    return home


@pytest.fixture
def agents(home):
    """Scripted agents, which `add` registers in the user's config."""
    return Agents(home)


@pytest.fixture
def impostors(home, monkeypatch):
    """A scripted executable in the place of each built-in agent."""
    return Impostors(home, monkeypatch)


def pytest_itemcollected(item):
    if {"parley", "daemon", "hub", "hubs"} & set(item.fixturenames):
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where every tool is meant to be installed, a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("PARLEY_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"PARLEY_TEST_NO_SKIPS is set. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except OSError as error:
        if getattr(error, "winerror", None) == PRIVILEGE_NOT_HELD:
            pytest.skip("Windows makes symbolic links only in Developer Mode")
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture
def project(tmp_path):
    """A folder with one small file in it, ledger.py."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "ledger.py").write_bytes(LEDGER.encode())
    return folder.resolve()


@pytest.fixture
def parley(project):
    """The real command, run in `project`."""
    from tests.support.forked import ForkedCommand

    return ForkedCommand(project)


@pytest.fixture
def cast(home):
    """A scripted agent that plays every persona of a crew."""
    return Cast(home / "cast")


@pytest.fixture
def daemon(home, project, cast):
    """A running crew, for `project`."""
    with Daemon(home, project) as daemon:
        yield daemon


@pytest.fixture
def repo(project):
    """`project` as a git repository with one commit."""
    repo = Repository(project)
    repo.commit({}, "Start")
    return repo
