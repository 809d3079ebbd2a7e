"""The live table of a run's attempts."""

import time

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from parley.cli.output import SEVERITY_COLOURS
from parley.core.text import count, headline, printable
from parley.engine.compare.patch_text import check_status
from parley.engine.events import AttemptChanged, Event, FindingsChanged, TextAdded, ToolUsed
from parley.engine.reporting.phrases import (
    attempt_label,
    cost,
    location,
    progress,
    support,
    waiting,
)
from parley.engine.results import Attempt, CompareResult, ReviewResult, RunResult

_MARKS = {"complete": ("✓", "green"), "failed": ("✗", "red")}
_MAX_ROWS = 12
_OTHER_LINES = 3  # the caption, the hint and the cursor's
_MESSAGE_CHARACTERS = 400
_MAX_LINES = 12  # of a judge's answer so far


class Dashboard:
    """Draws a row for each attempt, and below them the findings or the answer so far."""

    def __init__(self, result: RunResult) -> None:
        self._result = result
        self._spinner = Spinner("dots", style="cyan")
        self._start_times: dict[int, float] = {}
        self._activity: dict[int, str] = {}
        self._caption = ""
        self._console = Console(stderr=True)
        self.hint = ""  # a last line, about a key
        self.live = Live(get_renderable=self._table, console=self._console, transient=True)

    def listen(self, event: Event) -> None:
        if isinstance(event, AttemptChanged):
            self._start_times.setdefault(event.index, time.monotonic())
        elif isinstance(event, ToolUsed):
            self._activity[event.index] = event.summary
        elif isinstance(event, TextAdded):
            attempt = self._result.attempts[event.index]
            line = headline(attempt.text[-200:].rstrip().rpartition("\n")[2])
            is_reviewing = self._result.kind in ("review", "fix") and attempt.role != "fixer"
            is_prose = attempt.role != "judge" and not is_reviewing
            self._activity[event.index] = line if is_prose else "writing"
        elif isinstance(event, FindingsChanged):
            self._caption = f"{count(event.total, 'finding')} so far"
            self.live.refresh()

    def _patch_summary(self, attempt: Attempt) -> str:
        """Describe the attempt's patch and its check, if it has one."""
        result = self._result
        if not isinstance(result, CompareResult) or attempt.role == "judge":
            return ""
        patch = result.patch(attempt.target)
        if not patch:
            return ""
        changed = f", {count(len(patch.files), 'file')} changed"
        if not result.check or attempt.status != "complete":
            return changed
        return f"{changed}, check {check_status(patch.check) if patch.check else 'running'}"

    def _table(self) -> Group:
        table = Table.grid(
            Column(),
            Column(no_wrap=True),
            Column(no_wrap=True, ratio=1),
            padding=(0, 1),
            expand=True,
        )
        for index, began in list(self._start_times.items())[-_MAX_ROWS:]:
            attempt = self._result.attempts[index]
            name = Text(attempt_label(attempt), "bold")
            if attempt.status == "running":
                work = waiting(attempt.waiting) if attempt.waiting else self._activity.get(index)
                doing = f"{time.monotonic() - began:.0f} s  {work or 'thinking'}"
                table.add_row(self._spinner, name, Text(doing, "dim"))
            else:
                mark = Text(*_MARKS.get(attempt.status, ("-", "")))
                table.add_row(mark, name, Text(cost(attempt) + self._patch_summary(attempt), "dim"))
        if isinstance(self._result, CompareResult):
            begun = sum(attempt.role == "panelist" for attempt in self._result.attempts)
            for target in self._result.panel[begun:]:
                table.add_row("·", Text(target, "bold"), Text("waiting", "dim"))
        is_a_fix = self._result.kind == "fix"
        caption = Text(progress(self._result) if is_a_fix else self._caption, "dim")
        hint = [Text(self.hint, "cyan")] if self.hint else []
        height = self._console.height - table.row_count - _OTHER_LINES
        return Group(table, caption, *self._findings(height), *self._judge_text(), *hint)

    def _findings(self, height: int) -> list[Text]:
        """Return the best findings so far, in at most `height` lines."""
        if not isinstance(self._result, ReviewResult):
            return []
        lines: list[Text] = []
        for finding in self._result.findings:
            line = Text.assemble(
                (printable(f"{location(finding)}: "), "bold"),
                (f"{finding.severity}: ", SEVERITY_COLOURS[finding.severity]),
                headline(finding.message, _MESSAGE_CHARACTERS),
                (printable(f" ({finding.id}, {support(finding)})"), "dim"),
            )
            lines += line.wrap(self._console, self._console.width)
            if len(lines) >= height:
                break
        return lines[: max(height, 0)]

    def _judge_text(self) -> list[Text]:
        texts = [
            a.text for a in self._result.attempts if (a.role, a.status) == ("judge", "running")
        ]
        if not any(texts):
            return []
        width = self._console.width
        lines = Text(printable(texts[-1][-width * _MAX_LINES :])).wrap(self._console, width)
        return list(lines)[-_MAX_LINES:]
