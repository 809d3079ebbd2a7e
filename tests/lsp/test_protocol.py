"""One test for each fault of stock pygls."""

import asyncio
import json
import signal

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from parley.lsp.protocol import PatchedProtocol
from tests.support.command import PARLEY
from tests.support.editor import editor_on, span, until
from tests.support.platforms import needs_posix

pytestmark = pytest.mark.slow


@pytest.fixture
async def apart(project):
    """An editor whose server is a process of its own."""
    async with editor_on(project, command=PARLEY) as editor:
        yield editor


async def hanging_run(editor, agents):
    agents.add("ann", ["Half an ", "answer."], fault="hang")
    run = (await editor.command("ask", prompt="Why?", wait=False))["run"]
    history = History(Database())
    await until(lambda: agents.prompts("ann") and history.result(run).attempts)
    await until(lambda: history.result(run).attempts[0].text)
    return lambda: history.result(run)


async def test_cancelling_a_request_ends_its_agents(editor, agents):
    agents.add("ann", fault="hang")
    params = types.ExecuteCommandParams(command="parley.ask", arguments=[{"prompt": "Why?"}])
    send = editor.client.protocol.send_request_async
    asking = asyncio.create_task(send("workspace/executeCommand", params, "mine"))
    await until(lambda: agents.prompts("ann"))
    editor.client.cancel_request(types.CancelParams(id="mine"))
    with pytest.raises(JsonRpcException) as raised:
        await asking
    assert raised.value.code == types.LSPErrorCodes.RequestCancelled
    await until(lambda: not agents.alive())


async def test_no_child_eats_requests(apart, project, agents):
    uri = apart.open(project / "ledger.py")
    await hanging_run(apart, agents)
    assert await asyncio.gather(*(apart.hover(uri, 1) for _ in range(20))) == [""] * 20


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL", "EOF", "exit"])
async def test_however_the_server_ends_no_agent_is_left_and_the_run_is_kept(apart, agents, ending):
    if ending.startswith("SIG"):
        needs_posix("signals")
    saved = await hanging_run(apart, agents)
    if ending == "EOF":
        apart.process.stdin.close()
    elif ending == "exit":
        apart.client.exit(None)
    else:
        apart.process.send_signal(getattr(signal, ending))
    await until(lambda: apart.process.returncode is not None and not agents.alive())
    assert saved().status == "interrupted"
    assert saved().attempts[0].text == "Half an "


async def test_invalid_parameters_get_an_answer(editor):
    waiting = editor.client.protocol._request_futures["bad"] = asyncio.Future()
    body = json.dumps({"jsonrpc": "2.0", "id": "bad", "method": "textDocument/hover", "params": {}})
    editor.client.protocol.writer.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
    with pytest.raises(JsonRpcInvalidParams):
        await waiting


async def test_notifications_leave_no_future_behind():
    server = LanguageServer("test", "0", protocol_cls=PatchedProtocol)
    heard = []

    @server.feature("ping")
    async def ping(params):
        heard.append(params)

    server.protocol._handle_notification("ping", 1)
    await until(lambda: heard and not server.protocol._request_futures)


async def test_only_cr_and_lf_end_a_line(editor, project, agents):
    agents.add("ann")
    uri = editor.open(project / "feed.py", "a\x0cb\u2028c\nsecond\n")
    editor.edit(uri, span(1, 0, 1, 6), "changed")
    await editor.command("ask", uri=uri)
    assert "a\x0cb\u2028c\nchanged\n" in agents.prompts("ann")[0]


@pytest.mark.parametrize("arguments", [{"panel": 3}, {"prompt": ["a"]}, {"promt": "Why?"}])
async def test_arguments_are_checked_not_coerced(editor, arguments):
    with pytest.raises(JsonRpcInvalidParams, match=next(iter(arguments))):
        await editor.command("fuse", **arguments)


async def test_null_is_absent(editor, agents):
    agents.add("ann")
    result = await editor.command("ask", prompt="Why?", agent=None, uri=None)
    assert result["panel"] == ["ann"]


async def test_a_result_is_sent_as_it_is_with_its_nulls(editor):
    assert (await editor.command("agents"))["judge"] is None
