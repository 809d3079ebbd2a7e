"""What the real CLIs cannot be made to do, acted by a script installed under their names."""

import asyncio
import json
import sys

import pytest

from parley.adapters.base import Spec, Usage
from tests.support.platforms import install_script, posix_only
from tests.support.turns import failure, load, only, text_of, turn

PRELUDE = """
import json, sys
def say(**message): print(json.dumps(message), flush=True)
def hear(): return json.loads(sys.stdin.readline())
"""
ACP = """
say(id=hear()["id"], result={})
say(id=hear()["id"], result={"sessionId": "s"})
prompt = hear()["id"]
def update(**update): say(method="session/update", params={"update": update})
def text(text): update(sessionUpdate="agent_message_chunk", content={"text": text})
def stop(reason): say(id=prompt, result={"stopReason": reason})
"""


@pytest.fixture
def fake(home):
    def install(name, code):
        install_script(home / "bin" / name, PRELUDE + code)
        return load(name)

    return install


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("", "no_answer", "without an answer"),
        ("print('Just prose.')", "no_answer", "Just prose"),
        ("sys.exit('unknown option --x')", "crashed", "unknown option --x (exit status 1)"),
        ("print('x' * 50_000_000)", "flooded", "printed too much"),
    ],
)
async def test_a_program_that_breaks_its_protocol(name, code, kind, words, fake, tmp_path):
    error = await failure(fake(name, code), tmp_path)
    assert error.kind == kind
    assert words in error.cause


async def test_noise_is_skipped_and_an_unstreamed_reply_is_kept(fake, tmp_path):
    code = """
print("Update available!\\n[1]\\n")
say(type="from_the_future")
say(type="assistant", message={"id": "m", "content": [{"type": "text", "text": "Whole."}]})
say(type="result", total_cost_usd=0.5, usage={
    "input_tokens": 1, "cache_creation_input_tokens": 2, "cache_read_input_tokens": 4})
"""
    events = await turn(fake("claude", code), tmp_path)
    assert text_of(events) == "Whole."
    assert only(Usage, events) == [Usage(input_tokens=7, cached_tokens=4, cost_usd=0.5)]


async def test_whatever_an_acp_agent_asks_for_is_refused(fake, tmp_path):
    code = """
options = [{"kind": "allow_once", "optionId": "yes"}, {"kind": "reject_once", "optionId": "no"}]
say(id=prompt, method="session/request_permission", params={"options": options})
say(id="w", method="fs/write_text_file", params={})
text(json.dumps([hear(), hear()]))
stop("end_turn")
"""
    permission, write = json.loads(text_of(await turn(fake("gemini", ACP + code), tmp_path)))
    assert permission["result"]["outcome"] == {"outcome": "selected", "optionId": "no"}
    assert (write["id"], write["error"]["code"]) == ("w", -32601)


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("stop('end_turn')", "no_answer"),
        ("stop('max_tokens')", "prompt_too_large"),
        ("text('Half'); stop('max_tokens')", "crashed"),
        ("text('Half')", "no_answer"),
    ],
)
async def test_an_unfinished_turn_is_a_failure(code, kind, fake, tmp_path):
    assert (await failure(fake("gemini", ACP + code), tmp_path)).kind == kind


async def test_diagnosis_names_the_flags_that_a_version_lacks(fake):
    status = await fake("codex", "print('codex 9.1.0\\n--json --config --sandbox')").diagnose()
    assert (status.state, status.read_only, status.version) == ("broken", False, "9.1.0")
    assert "--ignore-rules" in status.remedy
    assert "npm install" in status.remedy


async def test_diagnosis_reports_a_program_that_does_not_start(fake):
    status = await fake("gemini", "sys.exit('Node is too old.')").diagnose()
    assert status.state == "broken"
    assert "Node is too old." in status.remedy


@posix_only("flock")
async def test_an_exclusive_agent_never_runs_twice_at_once(home, tmp_path):
    program = home / "bin/agy"
    program.write_text(f"""#!{sys.executable} -IS{PRELUDE}
import fcntl, time
fcntl.flock(held := open({str(tmp_path / "held")!r}, "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
prompt = hear()["message"]["content"]
time.sleep(0.3)
say(event="result", result={{"status": "SUCCESS", "response": prompt[-1]}})
hear()
""")
    program.chmod(0o755)
    agent = load("antigravity")
    async with agent.open(Spec(tmp_path)) as judge:  # waiting for its prompt, it blocks no one
        replies = await asyncio.gather(*(turn(agent, tmp_path, word) for word in "abc"))
        replies.append([event async for event in judge.send("d")])
    assert [text_of(events) for events in replies] == list("abcd")


async def test_settings_that_cannot_be_written_are_not_blamed_on_the_program(fake, home, tmp_path):
    (home / ".gemini").touch()
    error = await failure(fake("gemini", ""), tmp_path)
    assert repr(str(home / ".gemini"))[1:-1] in error.cause
    assert "writable" in error.remedy
