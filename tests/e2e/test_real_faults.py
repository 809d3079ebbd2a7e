"""The real CLIs on an API that stumbles: what passes is ridden out, and what lasts is named."""

import json

import pytest

from tests.support.mock_model import Script, anthropic
from tests.support.real_clis import read_call
from tests.support.turns import load, text_of, turn

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]


@pytest.mark.parametrize(("name", "breaks_at"), [("claude", 1), ("claude", 2), ("gemini", 1)])
async def test_half_an_answer_is_taken_back_when_a_stream_breaks(name, breaks_at, model, tmp_path):
    (file := tmp_path / "a.py").write_text("x = 1\n")
    look = {"calls": [read_call(name, file)], "aside": "Looking."}
    half, whole = Script("Half an answer", broken=True), Script("Whole.", **look)
    model.script = lambda request: half if len(model.requests) == breaks_at else whole
    assert text_of(await turn(load(name), tmp_path)) == "Looking.\n\nWhole."


async def test_claude_takes_back_half_an_answer_when_the_api_is_overloaded(model, tmp_path):
    def script(request):
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        events = [*list(anthropic(request, "Half an answer", None))[:-3], error]
        frames = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return Script(raw=frames) if len(model.requests) == 1 else Script("Whole.")

    model.script = script
    assert text_of(await turn(load("claude"), tmp_path)) == "Whole."
