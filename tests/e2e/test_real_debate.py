import pytest

from tests.support.mock_model import Script
from tests.support.samples import AGREE, CRITIQUE, plan

pytestmark = pytest.mark.sealed


def test_each_side_keeps_its_conversation(parley, model, real_agents):
    replies = {
        "anthropic": iter([plan("FIRST"), plan("SECOND"), AGREE]),
        "google": iter([CRITIQUE, AGREE]),
    }
    model.script = lambda request: Script(next(replies[request.vendor]))
    result = parley.json("debate", "THE QUESTION", "--a", "claude", "--b", "gemini")

    assert (result["agreed"], result["answer"]) == (True, "SECOND")
    for request in model.requests[-2:]:  # history once, as turns: not pasted into each new prompt
        assert [request.text.count(words) for words in ("THE QUESTION", "FIRST", "No tests.")] == [
            1,
            1,
            1,
        ]
        assert "# You wrote" not in request.text
