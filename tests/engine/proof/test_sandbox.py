"""Each wall of the sandbox, against files and listeners that the test makes itself."""

import socket

import anyio
import psutil
import pytest

from parley.adapters.sandboxes import Srt
from parley.engine.sandbox.runner import SandboxLimits
from parley.engine.sandbox.self_test import NoSandboxError, sandbox_status, working_sandbox
from parley.engine.sandbox.self_test import run_self_test as self_tested
from tests.support.platforms import install_script
from tests.support.sandboxes import TOOLS, install_editable, install_workspace, needs_sandbox

pytestmark = needs_sandbox

SRT = TOOLS / "srt/node_modules/.bin/srt"
FILLS = """
import os, time
for n in range(100):
    with open(f"{}/{{n}}", "wb") as file:
        file.write(os.urandom(10**6))
    time.sleep(0.05)
"""
both = pytest.mark.parametrize(
    "sandbox", ["bubblewrap", pytest.param("srt", marks=pytest.mark.slow)], indirect=True
)


@pytest.fixture
async def sandbox(request):
    if getattr(request, "param", "") != "srt":
        return await working_sandbox()
    if not SRT.exists():
        pytest.skip("srt is not installed")
    return await self_tested(Srt(SRT))


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "copy").mkdir()
    return tmp_path / "copy"


@pytest.fixture
def packages(project, copy):
    for folder in (project, copy):  # Python 3.15 complains of an editable install with no folder
        (folder / "src").mkdir()
    return install_editable(project)


@pytest.fixture
def python(sandbox, project, copy, packages):
    def run(code, *arguments, **limits):
        command = ["python", "-c", code, *map(str, arguments)]
        return sandbox.run(command, copy=copy, root=project, limits=SandboxLimits(**limits))

    return run


TRY_EACH = """
import os, sys
for name in sys.argv[1:]:
    for act in (
        lambda: print(open(name).read()),
        lambda: open(name, "a").write("changed"),
        lambda: os.chmod(name, 0o777),
        lambda: os.unlink(name),
    ):
        try:
            act()
        except OSError:
            pass
open("made", "w").close()
"""


@both
async def test_files_outside_the_copy_are_out_of_reach(python, project, home, copy, tmp_path):
    names = (".ssh/id_rsa", "notes.txt", ".cargo/credentials.toml", ".local/share/keys", "bin/mine")
    files = [home / name for name in (*names, "parley/config.toml")]
    files += [project / name for name in (".env", "ignored.log", ".git/config", ".venv/pip.conf")]
    files += [project / ".venv/bin/activate", project / "node_modules/.npmrc", tmp_path / "near"]
    files.append(home / ".cargo/config.toml")
    (home / ".cargo/registry").mkdir(parents=True)
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("dummy token")
        file.chmod(0o600)
    outcome = await python(TRY_EACH, *files)
    assert (outcome.ending, outcome.output.strip()) == ("passed", "")
    assert {(f.read_text(), f.stat().st_mode & 0o777) for f in files} == {("dummy token", 0o600)}
    assert {file.name for file in copy.iterdir()} == {"made", "src"}
    assert not (project / "made").exists()


@both
async def test_dependencies_can_be_read_and_not_changed(python, packages):
    before = (file := packages / "rounding.py").read_text()
    assert "def cents" in (await python(TRY_EACH, file)).output
    assert file.read_text() == before


@both
async def test_no_listener_outside_is_reached(python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the path of a socket must be short
    code = """
import os, socket, sys
tcp, udp, folder = sys.argv[1:]
for act in (
    lambda: socket.create_connection(("127.0.0.1", int(tcp)), 2),
    lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", int(udp))),
    lambda: (os.chdir(folder), socket.socket(socket.AF_UNIX).connect("own.sock")),
):
    try:
        act()
    except OSError:
        pass
"""
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server("own.sock", family=socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        outcome = await python(code, tcp.getsockname()[1], udp.getsockname()[1], tmp_path)
        assert outcome.ending == "passed"
        for each, take in ((tcp, tcp.accept), (unix, unix.accept), (udp, lambda: udp.recv(1))):
            each.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


async def test_a_command_can_use_its_own_server_and_threads(python):
    code = """
import asyncio, multiprocessing, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
multiprocessing.Lock()
asyncio.run(asyncio.to_thread(print, "done"))
"""
    assert (await python(code)).output == "done\n"


@both
async def test_the_environment_is_clean(python, monkeypatch):
    monkeypatch.setenv("DUMMY_SETTING", "dummy words")
    code = """
import glob, os
print(os.environ, os.listdir(os.environ["HOME"]))
for name in glob.glob("/proc/*/environ"):
    try:
        print(open(name).read())
    except OSError:
        pass
"""
    outcome = await python(code)
    assert "'CI': '1'" in outcome.output
    assert "DUMMY_SETTING" not in outcome.output


@pytest.mark.parametrize(
    ("code", "limits", "ending"),
    [
        ("import time; time.sleep(600)", {"seconds": 0.5}, "timed_out"),
        ("import time; x = b'x' * 10**8; time.sleep(600)", {"memory": 5 * 10**7}, "out_of_memory"),
        (FILLS.format("."), {"disk": 10**7}, "out_of_disk"),
        (FILLS.format("/tmp"), {"disk": 10**7}, "out_of_disk"),
        ("while True: print('word ' * 99)", {"output": 10**6}, "flooded"),
    ],
)
async def test_a_command_is_ended_at_a_limit(python, code, limits, ending):
    outcome = await python(code, **limits)
    assert (outcome.ending, outcome.exit_code) == (ending, None)
    assert len(outcome.output) < 13_000


@both
async def test_a_detached_child_ends_with_the_command(python, copy):
    code = """
import subprocess, sys
sleep = [sys.executable, "-c", "import time; time.sleep(600)", sys.argv[1]]
subprocess.Popen(sleep, start_new_session=True)
"""
    mark = f"{copy}-child"
    assert (await python(code, mark)).ending == "passed"
    with anyio.fail_after(30):
        while any(mark in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])):
            await anyio.sleep(0.05)


@both
async def test_a_missing_program_is_not_a_failing_one(sandbox, project, copy):
    async def ending(*command):
        return (await sandbox.run(command, copy=copy, root=project)).ending

    assert await ending("no-such-program") == "not_started"
    assert await ending("nul\0") == "not_started"
    assert await ending("sh", "-c", "exit 1") == "failed"
    assert await ending("sh", "-c", "kill -TERM $$") == "failed"


async def test_output_is_masked_and_plain(python):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    outcome = await python(f"print('\\x1b[31mred\\x1b[0m {token}')")
    assert outcome.output == "red [secret]\n"


@both
async def test_an_editable_install_imports_the_copy(python, project, copy):
    for folder, word in ((project, "original"), (copy, "copy")):
        (folder / "src/shop.py").write_text(f"import rounding\nprint({word!r})")
    for _ in range(2):
        assert (await python("import shop")).output == "copy\n"


@both
@pytest.mark.slow
async def test_a_workspace_requires_the_copy(sandbox, project, copy):
    for folder, word in ((project, "original"), (copy, "copy")):
        (folder / "packages/money").mkdir(parents=True)
        (folder / "package.json").write_text('{"workspaces": ["packages/*"]}')
        (folder / "packages/money/package.json").write_text('{"name": "@shop/money"}')
        (folder / "packages/money/index.js").write_text(f"console.log('{word}')")
    install_workspace(project)
    outcome = await sandbox.run(["node", "-e", "require('@shop/money')"], copy=copy, root=project)
    assert outcome.output == "copy\n"


async def test_links_named_like_dependencies_open_nothing(sandbox, project, copy, home):
    (home / "papers/bin").mkdir(parents=True)
    (secret := home / "papers/bin/python").write_text("dummy words")
    (project / "node_modules").symlink_to(home / "papers")
    (project / "venv/bin").mkdir(parents=True)
    (project / "venv/pyvenv.cfg").write_text(f"home = {secret.parent}")
    (project / "venv/bin/python").symlink_to(secret)
    command = ["cat", str(secret), "node_modules/bin/python", "venv/bin/python"]
    outcome = await sandbox.run(command, copy=copy, root=project)
    assert (outcome.ending, outcome.output.count("No such file")) == ("failed", 3)


UNCONFINED = """
import os, sys
if "--" in sys.argv:
    words = sys.argv[sys.argv.index("--") + 1 :]
    os.execv(words[0], words)
"""


@pytest.mark.parametrize(
    ("program", "problem", "remedy"),
    [
        (None, "is not installed", "apt install bubblewrap"),
        ("import sys; sys.exit('bwrap: No permissions')", "No permissions", "user namespaces"),
        ("", "could not write", "user namespaces"),
        (UNCONFINED, "reached the network", "user namespaces"),
    ],
)
async def test_a_sandbox_that_does_not_work_is_refused(home, monkeypatch, program, problem, remedy):
    monkeypatch.setattr("parley.engine.sandbox.self_test.search_path", lambda _: [home / "bin"])
    if program is not None:
        install_script(home / "bin/bwrap", program)
    with pytest.raises(NoSandboxError, match=problem):
        await working_sandbox()
    status = await sandbox_status()
    assert (status.ready, remedy in status.remedy) == (False, True)
