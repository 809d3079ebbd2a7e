"""Photograph the VS Code extension at work, with scripted replies. Run .ci/build first.

scripts/sealed python -m scripts.screenshots          writes the README's docs/images/vscode.png
scripts/sealed python -m scripts.screenshots FOLDER   writes every view, dark and light, to FOLDER
"""

import os
import sys
import tempfile
from pathlib import Path

from tests.support.samples import closing, findings
from tests.support.scripted import Agents
from tests.support.vscode import vscode_on

README_IMAGE = Path(__file__).parents[1] / "docs" / "images" / "vscode.png"
LARGE = {"width": 1280, "height": 760}
SMALL = {"width": 1100, "height": 700}
THEMES = {"dark": "Default Dark Modern", "light": "Default Light Modern"}

CODE = """\
import json
import time

_cache = {}


def rates(path, ttl=60):
    hit = _cache.get(path)
    if hit and time.time() < hit[0]:
        return hit[1]
    table = json.load(open(path))
    _cache[path] = time.time() + ttl, table
    return table


def average(amounts):
    return sum(amounts) / len(amounts)
"""
REPLIES = {
    "claude": "No. Every caller gets the **same dict**, so one thread's edit reaches the rest.",
    "codex": "Mostly. Two threads can both miss at rates.py:8, which only costs a second read.",
    "gemini": "No. The check and the write are not atomic. Guard both with a `Lock`.",
}
VERDICT = """\
## Answer
The race at rates.py:8-12 is harmless. The shared, mutable table is not. Return a read-only view:

```python
with open(path) as file:
    table = MappingProxyType(json.load(file))
```

## Consensus
- Two threads can miss the cache at once, and both read the file.

## Disagreements
- Whether that calls for a lock. It does not: both threads store an equal table.

## Blind spots
- `time.time()` can jump. Use `time.monotonic()` for expiry.
"""
LEAK = {"quote": "json.load(open(path))", "message": "The file handle is never closed."}
EMPTY = {
    "quote": "sum(amounts) / len(amounts)",
    "message": "Division by zero when amounts is empty.",
    "severity": "error",
    "replacement": "sum(amounts) / len(amounts) if amounts else 0",
}
CLOCK = {"quote": "time.time() + ttl", "message": "Expiry breaks when the clock is set back."}
SAME = [[EMPTY["message"], "An empty amounts list divides by zero."]]
REVIEWS = {
    "claude": findings(EMPTY, LEAK),
    "codex": findings(EMPTY | {"message": SAME[0][1]}, CLOCK),
    "gemini": findings(EMPTY, LEAK) + closing(2, "I could not see who calls average."),
}


def tour(code, agents):
    """Use the extension, and yield the name of each view when it is on screen."""

    def seen(text):
        code.view.get_by_text(text).first.wait_for()

    def run(command, replies):
        for name, reply in replies.items():
            agents.add(name, [reply, ""], judge=VERDICT, gate=name == "gemini", same=SAME)
        code.command(command)

    code.command("View: Toggle Primary Side Bar Visibility")
    code.open("rates.py")
    code.select(7, 13)
    run("Parley: Fuse: Ask", REPLIES)
    code.find(".quick-input-title", "Ask").wait_for()
    yield "question"
    code.answer("Ask", "Is this cache safe to use from several threads?")
    seen("2/3")
    yield "fuse-running"
    agents.release("gemini")
    seen("Fused from")
    yield "fuse"
    code.page.set_viewport_size(SMALL)
    yield "fuse-small"
    code.page.set_viewport_size(LARGE)
    code.hover(9).wait_for()
    yield "hover"
    code.keys.press("Escape")

    run("Parley: Review File", REVIEWS)
    seen("2/3")
    yield "review-running"
    agents.release("gemini")
    seen("3 findings")
    yield "review"
    code.page.set_viewport_size(SMALL)
    code.command("View: Show Parley")
    code.listed("Findings").first.click()
    code.find(".review-widget", "Dismiss").wait_for()
    yield "finding-small"
    code.page.set_viewport_size(LARGE)
    code.command("Parley: Go to Next Finding")
    code.find(".review-widget", "never closed").wait_for()
    yield "finding"
    code.command("View: Toggle Primary Side Bar Visibility")
    code.problems().filter(has_text="3 votes").wait_for()
    yield "problems"
    code.command("View: Toggle Panel Visibility")

    for name, fault in zip(REPLIES, (401, 429, "crash"), strict=True):
        agents.add(name, fault=fault)
    code.command("Parley: Fuse: Ask")
    code.answer("Ask", "")
    seen("Fuse failed")
    yield "failed"
    code.status("panel").click()
    code.row("Judge").wait_for()
    yield "picker"
    code.keys.press("Escape")
    code.command("Parley: Show Past Runs")
    code.row("several threads").wait_for()
    yield "past-runs"
    code.keys.press("Escape")
    code.command("View: Close All Editors")
    code.command("Parley: Get Started")
    code.view.get_by_role("heading").first.wait_for()
    yield "walkthrough"


def photograph(theme, file_for, last=None):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Path(scratch)
        os.environ.update(HOME=scratch, PARLEY_HOME=f"{home}/parley", PARLEY_AGENT_PATH="")
        (project := home / "billing").mkdir()
        (project / "rates.py").write_text(CODE)
        agents = Agents(home)
        for name in REPLIES:
            agents.add(name)
        settings = {"workbench.colorTheme": THEMES[theme], "parley.panel": list(REPLIES)}
        with vscode_on(project, home, settings=settings, size=[*LARGE.values()]) as code:
            for view in tour(code, agents):
                if file := file_for(view):
                    code.page.screenshot(path=file, animations="disabled")
                if view == last:
                    break


if __name__ == "__main__":
    if sys.argv[1:]:
        for theme in THEMES:
            photograph(theme, lambda view, theme=theme: Path(sys.argv[1], f"{view}-{theme}.png"))
    else:
        photograph("dark", {"fuse": README_IMAGE}.get, last="fuse")
