"""The live table of a run's attempts."""

import time

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from parley.core.text import count, headline
from parley.engine.events import AttemptChanged, Event, FindingsChanged, TextAdded, ToolUsed
from parley.engine.report import cost, seat_name
from parley.engine.results import RunResult

_MARKS = {"complete": ("✓", "green"), "failed": ("✗", "red")}
_MOST_ROWS = 12


class Dashboard:
    def __init__(self, result: RunResult) -> None:
        self._result = result
        self._spinner = Spinner("dots", style="cyan")
        self._began: dict[int, float] = {}
        self._doing: dict[int, str] = {}
        self._caption = ""

    def live(self) -> Live:
        return Live(get_renderable=self._table, console=Console(stderr=True), transient=True)

    def listen(self, event: Event) -> None:
        if isinstance(event, AttemptChanged):
            self._began.setdefault(event.index, time.monotonic())
        elif isinstance(event, ToolUsed):
            self._doing[event.index] = event.summary
        elif isinstance(event, TextAdded):
            text = self._result.attempts[event.index].text
            self._doing[event.index] = headline(text[-200:].rstrip().rpartition("\n")[2])
        elif isinstance(event, FindingsChanged):
            self._caption = f"{count(event.total, 'finding')} so far"

    def _table(self) -> Group:
        table = Table.grid(
            Column(),
            Column(no_wrap=True),
            Column(no_wrap=True, ratio=1),
            padding=(0, 1),
            expand=True,
        )
        for index, began in list(self._began.items())[-_MOST_ROWS:]:
            attempt = self._result.attempts[index]
            name = Text(seat_name(attempt), "bold")
            if attempt.status == "running":
                doing = f"{time.monotonic() - began:.0f} s  {self._doing.get(index, 'thinking')}"
                table.add_row(self._spinner, name, Text(doing, "dim"))
            else:
                table.add_row(
                    Text(*_MARKS.get(attempt.status, ("-", ""))), name, Text(cost(attempt), "dim")
                )
        return Group(table, Text(self._caption, "dim"))
