"""Whatever an agent prints, its turn ends in a reply or an `AgentError`."""

import pytest

from tests.support.streams import ODD, TURNS, places, play, replaced


@pytest.mark.parametrize("name", TURNS)
async def test_any_one_field_may_be_odd(name, tmp_path):
    turn = TURNS[name]
    assert await play(name, turn, tmp_path) == "Hi"
    for place in places(turn):
        for value in ODD:
            await play(name, replaced(turn, place, value), tmp_path)


@pytest.mark.parametrize("name", ["claude", "endpoint"])
@pytest.mark.parametrize("line", [b"[" * 100_000, b"9" * 5000, b"\xff\0"], ids=len)
async def test_a_line_that_cannot_be_read_is_skipped(name, line, tmp_path):
    assert await play(name, [line, *TURNS[name]], tmp_path) == "Hi"
