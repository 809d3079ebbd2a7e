"""The real opencode's reply, when the model's stream fails in mid-answer."""

import json

import pytest

from tests.support.mock_model import Script, anthropic
from tests.support.real_clis import read_call
from tests.support.turns import load, text_of, turn

pytestmark = pytest.mark.sealed


@pytest.fixture(autouse=True)
def opencode(real_agents):
    real_agents.add("opencode")


@pytest.mark.parametrize("breaks_at", [1, 2])
async def test_half_an_answer_is_taken_back_when_the_model_starts_again(breaks_at, model, project):
    look = {"calls": [read_call("opencode", project / "ledger.py")], "aside": "Looking."}
    half, whole = Script("Half an answer", broken=True), Script("Whole.", **look)
    model.script = lambda request: half if len(model.requests) == breaks_at else whole
    assert text_of(await turn(load("opencode"), project)) == "Looking.\n\nWhole."


@pytest.mark.parametrize(
    "pieces",
    [
        ['{"summary": "No fa', '{"summary": "No fault."}'],
        ['{"summary": "', 'No fault."}'],
        ['{"summary": "No fault."}', ""],
    ],
)
async def test_a_model_that_is_shown_its_half_answer_gives_one_whole(pieces, model, project):
    half, rest = Script(pieces[0], broken=True), Script(pieces[1])
    model.script = lambda request: half if len(model.requests) == 1 else rest
    assert text_of(await turn(load("opencode"), project)) == '{"summary": "No fault."}'
    assert pieces[0] in model.requests[1].text


@pytest.mark.parametrize("start", ["", "It is"])
async def test_a_retry_after_an_error_takes_back_only_its_own_text(
    start, real_agents, model, project
):
    options = {"baseURL": f"{model.url}/v1", "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"m1": {}}}
    real_agents.configure("opencode", provider={"mock": provider})

    def script(request):
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        events = [*list(anthropic(request, " half", None))[:-2], error]
        frames = [f"data: {json.dumps(event)}\n\n" for event in events]
        steps = [Script(raw="".join(frames)), Script(" whole.")]
        if start:  # it ends without saying why
            events = list(anthropic(request, start, None))
            events[-2]["delta"]["stop_reason"] = "unknown"
            steps.insert(0, Script(raw="".join(f"data: {json.dumps(e)}\n\n" for e in events)))
        return steps[len(model.requests) - 1]

    model.script = script
    assert text_of(await turn(load("opencode"), project)) == f"{start} whole."
