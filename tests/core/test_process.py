import subprocess
import sys

import anyio
import psutil
import pytest

from parley.core.process import STDERR_KEPT, TooMuchOutputError, run, spawn
from tests.support.turns import until

# Prints its own id and that of a child which ignores SIGTERM and shares its pipes.
FAMILY = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print(os.getpid(), child.pid, flush=True)
"""
STAYS = FAMILY + "time.sleep(600)"


def python(code):
    return [sys.executable, "-I", "-S", "-c", code]


async def all_end(pids):
    def running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(pids.split()) == 2
    await until(lambda: not any(map(running, pids.split())))


async def test_all_three_pipes_move_at_once(tmp_path):
    code = """
import sys
while data := sys.stdin.buffer.read(4096):
    sys.stdout.buffer.write(data); sys.stderr.buffer.write(data)
sys.exit(3)
"""
    data = bytes(range(256)) * 10_000
    finished = await run(python(code), cwd=tmp_path, stdin=data)
    assert finished == (3, data, data[-STDERR_KEPT:])


async def test_a_program_may_ignore_its_input(tmp_path):
    finished = await run(python("print(end='done')"), cwd=tmp_path, stdin=b"x" * 5_000_000)
    assert finished == (0, b"done", b"")


async def test_lines_may_be_long_empty_or_unfinished(tmp_path):
    code = r"import sys; sys.stdout.buffer.write(b'x' * 5_000_000 + b'\n\nlast')"
    async with spawn(python(code), cwd=tmp_path) as child:
        lines = [await child.read_line() for _ in range(4)]
    assert lines == [b"x" * 5_000_000, b"", b"last", None]


async def test_endless_output_is_refused(tmp_path):
    endless = python("while True: print(end='x' * 4096)")
    with pytest.raises(TooMuchOutputError, match="100,000 bytes"):
        await run(endless, cwd=tmp_path, limit=100_000)
    with pytest.raises(TooMuchOutputError):
        async with spawn(endless, cwd=tmp_path) as child:
            await child.read_line(100_000)


async def test_what_a_program_leaves_running_ends_with_it(tmp_path):
    await all_end((await run(python(FAMILY), cwd=tmp_path)).stdout)


async def test_cancelling_ends_even_a_stubborn_family(tmp_path):
    with anyio.CancelScope() as scope:
        async with spawn(python(STAYS), cwd=tmp_path) as child:
            pids = await child.read_line()
            scope.cancel()
            await child.wait()
    await all_end(pids)


async def test_killing_parley_ends_its_children():
    code = f"""
import anyio
from parley.core.process import spawn
async def main():
    async with spawn({python(STAYS)}, cwd=".") as child:
        print((await child.read_line()).decode(), flush=True)
        await child.wait()
anyio.run(main)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parley:
        pids = parley.stdout.readline()
        parley.kill()
    await all_end(pids)


async def test_a_missing_program_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        await run([tmp_path / "missing"], cwd=tmp_path)


async def test_a_batch_file_is_given_no_shell_syntax(tmp_path):
    with pytest.raises(OSError, match=r"batch file.*a&b"):
        await run([tmp_path / "agent.CMD", "a&b"], cwd=tmp_path)
