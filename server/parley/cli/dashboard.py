"""The live table of a run's attempts."""

import time

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from parley.core.text import count, headline, printable
from parley.engine.compare.wording import verdict
from parley.engine.events import AttemptChanged, Event, FindingsChanged, TextAdded, ToolUsed
from parley.engine.phrases import cost, seat_name, waiting
from parley.engine.results import Attempt, CompareResult, RunResult

_MARKS = {"complete": ("✓", "green"), "failed": ("✗", "red")}
_MOST_ROWS = 12
_MOST_LINES = 12  # of a judge's answer so far


class Dashboard:
    def __init__(self, result: RunResult) -> None:
        self._result = result
        self._spinner = Spinner("dots", style="cyan")
        self._began: dict[int, float] = {}
        self._doing: dict[int, str] = {}
        self._caption = ""
        self._console = Console(stderr=True)

    def live(self) -> Live:
        return Live(get_renderable=self._table, console=self._console, transient=True)

    def listen(self, event: Event) -> None:
        if isinstance(event, AttemptChanged):
            self._began.setdefault(event.index, time.monotonic())
        elif isinstance(event, ToolUsed):
            self._doing[event.index] = event.summary
        elif isinstance(event, TextAdded):
            attempt = self._result.attempts[event.index]
            line = headline(attempt.text[-200:].rstrip().rpartition("\n")[2])
            self._doing[event.index] = "writing" if attempt.role == "judge" else line
        elif isinstance(event, FindingsChanged):
            self._caption = f"{count(event.total, 'finding')} so far"

    def _patched(self, attempt: Attempt) -> str:
        result = self._result
        if not (isinstance(result, CompareResult) and (patch := result.patch(attempt.target))):
            return ""
        changed = f", {count(len(patch.files), 'file')} changed"
        if not result.check or attempt.status != "complete":
            return changed
        return f"{changed}, check {verdict(patch.check) if patch.check else 'running'}"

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
                work = waiting(attempt.waiting) if attempt.waiting else self._doing.get(index)
                doing = f"{time.monotonic() - began:.0f} s  {work or 'thinking'}"
                table.add_row(self._spinner, name, Text(doing, "dim"))
            else:
                mark = Text(*_MARKS.get(attempt.status, ("-", "")))
                table.add_row(mark, name, Text(cost(attempt) + self._patched(attempt), "dim"))
        if isinstance(self._result, CompareResult):
            for target in self._result.panel[len(self._began) :]:
                table.add_row("·", Text(target, "bold"), Text("waiting", "dim"))
        return Group(table, Text(self._caption, "dim"), *self._verdict_so_far())

    def _verdict_so_far(self) -> list[Text]:
        texts = [
            a.text for a in self._result.attempts if (a.role, a.status) == ("judge", "running")
        ]
        if not any(texts):
            return []
        width = self._console.width
        lines = Text(printable(texts[-1][-width * _MOST_LINES :])).wrap(self._console, width)
        return list(lines)[-_MOST_LINES:]
