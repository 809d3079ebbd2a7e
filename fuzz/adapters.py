"""Fuzz what agents print: their JSON streams, ACP, aider's text and their error messages.

python fuzz/adapters.py
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

sys.path.insert(0, str(Path(__file__).parents[1]))

from parley.adapters.agents.codex_stream import turn_error
from parley.adapters.failures import safe_line
from tests.support.streams import ODD, TURNS, places, play, replaced

PHRASES = (
    *("429", "usage limit ", "try again in ", "try again at ", "Jan 5th, 0001 ", "3:45 PM", "2h"),
    *("9" * 400, ".", " ", "s", "k", '"message": "', '"', "\\", "\n", "Repo-map:\n\n"),
    *("\nTokens: ", "1", " sent, ", " received.", " Cost: $", " message", "litellm.XError: "),
    *("Repo-map:\n\nHi\nTokens: ", " sent, 1 received.", "Retrying in 1 seconds..."),
)
words = st.lists(st.sampled_from(PHRASES), max_size=10).map("".join)
values = st.recursive(
    st.sampled_from(ODD) | words | st.text(max_size=5) | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=3,
)
fuzz = settings(max_examples=5000, deadline=None, database=None, suppress_health_check=HealthCheck)


@fuzz
@given(st.sampled_from(list(TURNS)), st.data())
def streams(folder, name, data):
    turn = TURNS[name]
    parts = [_at(turn, place) for place in places(turn)]
    for _ in range(data.draw(st.integers(1, 4))):
        place = data.draw(st.sampled_from(list(places(turn))))
        turn = replaced(turn, place, data.draw(values | st.sampled_from(parts)))
    asyncio.run(play(name, turn, folder))


@fuzz
@given(words)
def texts(folder, text):
    error = turn_error(text)
    assert error.resets_at is None or 0 < error.resets_at < 2**37  # a date can be made of it
    safe_line(error.words, {}).encode()
    asyncio.run(play("aider", text.encode().split(b"\n"), folder))


def _at(value, place):
    return _at(value[place[0]], place[1:]) if place else value


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        streams(Path(scratch))
        texts(Path(scratch))
