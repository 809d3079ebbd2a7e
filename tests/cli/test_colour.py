import re

import pytest

from tests.support.terminal import Terminal

COLOUR = re.compile(rb"\x1b\[(?:\d+;)*(?:[349][0-8]|10[0-7])(?:;\d+)*m")


@pytest.mark.parametrize("command", [["doctor"], ["fuse", "Why?"]], ids=" ".join)
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_no_color(project, agents, monkeypatch, command, no_color, coloured):
    agents.add("ann", "Use `with`:\n\n```python\nwith open(name) as file: ...\n```")
    monkeypatch.setenv("NO_COLOR", no_color)
    with Terminal(project, *command) as terminal:
        assert terminal.exit_status() == 0
        assert "ann" in terminal.screen
        assert bool(COLOUR.search(terminal.raw)) == coloured
