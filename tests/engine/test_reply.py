"""Only what an agent stands by is its reply."""

from contextlib import closing

import pytest

from parley.adapters.base import Retracted, ToolUse
from parley.engine.project import Project
from parley.engine.requests import AskRequest
from parley.engine.results import AskResult
from parley.engine.run import Run
from parley.engine.storage.database import Database
from tests.support.streams import play
from tests.support.turns import Streaming

READ = ToolUse("Read a.py")


class Recording(Run):
    """Records what `hear` tells its caller."""

    def calls(self):
        return []

    async def work(self):
        self.told, panelist = [], self.project.roster.panelist("ann")
        with self.attempt("ann", "ann") as attempt:
            async with self.launch(panelist) as conversation:
                self.last = await self.stream_reply(
                    attempt,
                    conversation,
                    self.request.prompt,
                    self.told.append,
                    on_retract=lambda: self.told.append("RETRACT"),
                    on_message=lambda: self.told.append("MESSAGE"),
                )
            self.save()
            self.saved = self.project.history.result(self.result.run).attempts[0].text
        return "complete"


async def hear(folder, *events, prompt="Why?"):
    with closing(Database()) as database:
        project = Project(folder, database, agents=[Streaming(*events)])
        run = Recording(project, AskRequest(prompt=prompt), AskResult(title="", folder=""))
        await run.execute()
        return run


async def test_a_caller_is_told_of_each_message_and_of_what_is_taken_back(tmp_path):
    run = await hear(tmp_path, READ, "Look. ", READ, READ, "Half", Retracted(), "Whole.", READ)
    assert run.told == ["Look. ", "MESSAGE", "Half", "RETRACT", "Whole."]
    assert run.result.attempts[0].text == run.saved == "Look. Whole."
    assert run.last == "Whole."


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("<think>No.</think>\n\nYes.", "Yes."),
        ("\n <thinking>No.\n</think></thinking><think></think> Yes.", "\n Yes."),
        ("Perhaps not.\n</think>\n\nYes.", "Yes."),
        ("Well.\n<think>\nNo.\n</think>Yes.", "Well.\nYes."),
        ("<think>No, and it never ends", ""),
        ("<thin", None),
        ("<b>Yes.</b>", None),
        ("    indented", None),
        ("It strips <think> and </think> badly.", None),
        ("Like this:\n```\n<think>\nNo.\n</think>\n```", None),
        ("Like this:\n```\n</think>\n```", None),
        ('{"quote": "<think>\\n</think>"}', None),
    ],
)
@pytest.mark.parametrize("size", [1, 3, 1000])
async def test_thinking_is_not_reply(said, reply, size, tmp_path):
    run = await hear(tmp_path, *(said[n : n + size] for n in range(0, len(said), size)))
    [attempt] = run.result.attempts
    assert attempt.text == (said if reply is None else reply)
    assert attempt.failure == (None if attempt.text else "no_answer")


async def test_thinking_that_opens_a_message_is_never_passed_on(tmp_path):
    run = await hear(tmp_path, "<think>a</think>", READ, "<th", "ink>b</think>", "Yes.")
    assert run.told == ["Yes."]


async def test_thinking_that_the_user_asked_for_is_kept(tmp_path):
    said = "<thinking>No.</thinking> Yes."
    run = await hear(tmp_path, said, prompt="Reason in <thinking> tags first.")
    assert run.last == said


def _block(index, text):
    yield {"event": {"type": "content_block_start", "index": index}}
    yield {"event": {"delta": {"type": "text_delta", "text": text}}}


@pytest.mark.parametrize("notice", [[], [{"abandoned_blocks": {"from_block_index": 1}}]])
async def test_claude_keeps_the_blocks_that_it_finished(notice, tmp_path):
    stream = [
        {"event": {"type": "message_start", "message": {"id": "m"}}},
        *_block(0, "Kept."),
        {"type": "assistant", "message": {"id": "m", "content": []}},
        *_block(1, "Half"),
        *notice,
        {"event": {"type": "message_start", "message": {"id": "n"}}},
        *_block(0, "Whole."),
        {"type": "result"},
    ]
    assert await play("claude", stream, tmp_path) == "Kept.\n\nWhole."
