"""The endpoint adapter against llama.cpp's server, on the model of .ci/agents/tiny_model.py."""

import socket
import subprocess

import pytest

from parley.adapters.base import Spec, Text, Usage
from tests.support.command import wait_until
from tests.support.real_clis import tool
from tests.support.turns import failure, load, only, text_of, turn

pytestmark = pytest.mark.sealed


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The settings with which to reach it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    argv = [tool("llama-server"), "--model", tool("tiny-model"), "--alias", "tiny"]
    argv += ["--port", str(port), "--api-key", "dummy-key", "--threads", "1", "--ctx-size", "512"]
    monkeypatch.setenv("LLAMA_KEY", "dummy-key")
    log = tmp_path / "server.log"
    with log.open("w") as file, subprocess.Popen(argv, stdout=file, stderr=file) as process:
        try:
            wait_until(lambda: "is listening" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            url = f"http://127.0.0.1:{port}/v1"
            yield {"base_url": url, "api_key_env": "LLAMA_KEY", "model": "tiny"}
        finally:
            process.kill()


async def test_it_streams_and_keeps_the_history(server, tmp_path):
    agent = load("llama", **server, temperature=0)
    assert (await agent.diagnose()).state == "ready"
    assert await load("llama", **server | {"model": None}).models() == ["tiny"]
    async with agent.open(Spec(tmp_path)) as conversation:
        first = [event async for event in conversation.send("Hi")]
        second = [event async for event in conversation.send("Hi")]
    assert only(Text, first) == only(Text, second) == [Text("Hello"), Text(" world")]
    [before], [after] = only(Usage, first), only(Usage, second)
    assert after.input_tokens > before.input_tokens > 0
    assert after.output_tokens == 3


@pytest.mark.parametrize(("temperature", "replies"), [(0, 1), (2, 2)])
async def test_the_temperature_reaches_the_sampler(temperature, replies, server, tmp_path):
    agent = load("llama", **server, temperature=temperature)
    # Each is near even at 2, so 30 of one kind is a chance in a hundred million.
    assert len({text_of(await turn(agent, tmp_path)) for _ in range(30)}) == replies


async def test_its_refusals_are_named(server, tmp_path):
    wrong = load("llama", **server, env={"LLAMA_KEY": "another-key"})
    assert (await failure(wrong, tmp_path)).kind == "not_logged_in"
    assert (await failure(load("llama", **server), tmp_path, "x" * 9000)).kind == "prompt_too_large"
