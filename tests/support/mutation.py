"""Strategies that damage a valid input a little, so that most of it still gets parsed."""

import copy

from hypothesis import strategies as st

_ODD = (None, True, -1, 1.5, 10**400, float("inf"), "", "a", "*", "\0", "\ud800", "${A}", "../a")
_ODD += ([], [[]], [None], ["a"], [1], [{}], {}, {"a": None}, {"a": {}}, {"": "a"})


@st.composite
def mutated(draw, value):
    """`value`, a list or a dict, with a few things in it replaced or removed."""
    value = copy.deepcopy(value)
    for _ in range(draw(st.integers(0, 3))):
        if places := list(_places(value)):
            holder, key = places[draw(st.integers(0, len(places) - 1))]
            if draw(st.integers(0, 5)):
                holder[key] = copy.deepcopy(draw(st.sampled_from(_ODD)))
            else:
                del holder[key]
    return value


@st.composite
def spliced(draw, text, pieces):
    """`text` with some of `pieces` in it, each perhaps in place of a few characters."""
    for piece in draw(st.lists(st.sampled_from(pieces), max_size=4)):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + piece + text[at + draw(st.integers(0, 3)) :]
    return text


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
