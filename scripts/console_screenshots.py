"""Photograph the crew's console at work, with scripted replies.

scripts/sealed python -m scripts.console_screenshots          writes docs/images/console.png
scripts/sealed python -m scripts.console_screenshots FOLDER   writes every view, dark and light
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.crew import Cast, Daemon, gate, run, say, todos, tool

DOCS_IMAGE = Path(__file__).parents[1] / "docs" / "images" / "console.png"
LOOKS = {"dark": (1280, 900), "light": (800, 700)}

PLAN = "Find where totals drift", "Fix the rounding", "Run the tests"
CAUSE = """\
`total()` rounds **each line** before adding, so an invoice can be a cent out.

| Lines | Now | Expected |
|---|--:|--:|
| 3 at 0.335 | 1.02 | 1.01 |
"""
PAGE = """\
# Rounding

Round **once**, on the total. See [Deploys](ops/deploys) before you ship a change.

## How

```python
total = sum(lines).quantize(CENT, ROUND_HALF_UP)
```

- Amounts are `Decimal`, never `float`.
- Tax is worked out on the rounded total.
"""


def stage(daemon, cast):
    """Put a crew to work, and return the lead's session."""
    fix = tool("delegate", expert="builder", task="Round once, on the total, in ledger.py")
    check = tool("consult", peer="perf", question="Is Decimal quick enough for the export?")
    fact = tool("remember", fact="Invoices round once, on the total, with ROUND_HALF_UP.")
    planned = todos(f"{PLAN[0]}.", *PLAN[1:])
    cast.on("lead", "a cent out", ("read", "ledger.py"), planned, fact, fix, check, say(CAUSE))
    cast.on("builder", "", say("Done: `total()` now sums first and rounds once."))
    cast.on("perf", "Decimal", say("Yes. The export spends its time on I/O."))
    cast.on("lead", "sums first", todos(f"{PLAN[0]}.", f"{PLAN[1]}.", PLAN[2]), run("pytest -q"))
    cast.on("security", "", tool("ask_human", question="Is /admin meant to work without a login?"))
    cast.on("perf", "Profile", say("Reading the export code"), gate("never"))
    daemon.reaches(daemon.task("Explain how refunds are booked"), "Dormant")
    daemon.reaches(daemon.task("Audit the admin routes", "security"), "AwaitingHuman")
    daemon.task("Profile the monthly export", "perf")
    daemon.WritePage(name="rounding", text=PAGE)
    daemon.WritePage(name="ops/deploys", text="# Deploys\n\nNever on Fridays.")
    audit = {"cron": "0 7 * * 1", "timezone": "Europe/Paris", "folder": str(daemon.project)}
    daemon.SaveMission(name="weekly-audit", prompt="Check last week's commits.", **audit)
    lead = daemon.task("Some invoices are a cent out. Find the cause and fix it.")
    daemon.reaches(lead, "AwaitingApproval")
    return lead


def tour(page, lead):
    """Yield the name of each view when it is on screen."""
    views = {
        "session": (f"sessions/{lead}", "Approve…"),
        "new-task": ("sessions", "Plans a job"),
        "personas": ("personas/security", "is all of"),
        "missions": ("missions/weekly-audit", "Not run yet"),
        "wiki": ("wiki/rounding", "Tax is worked out"),
        "memories": ("memories", "Invoices round"),
        "inbox": ("inbox", "Approve…"),
    }
    for view, (address, words) in views.items():
        page.evaluate("address => location.hash = address", f"#/{address}")
        page.get_by_text(words).first.wait_for()
        yield view
    page.get_by_text("Approve…").click()
    yield "approval"


def photograph(file_for):
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        (home := Path(scratch, "home")).mkdir()
        os.environ.update(HOME=str(home), PARLEY_HOME=f"{home}/parley", PARLEY_AGENT_PATH="")
        (project := Path(scratch, "billing")).mkdir()
        cast = Cast(home / "cast")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with Daemon(home, project) as daemon:
            lead = stage(daemon, cast)
            for look, (width, height) in LOOKS.items():
                size = {"width": width, "height": height}
                page = browser.new_page(color_scheme=look, viewport=size, locale="en-GB")
                page.route("**/api/{Show,Inbox}", lambda route: _shorten(scratch, route))
                page.goto(daemon.console)
                for view in tour(page, lead):
                    if file := file_for(f"{view}-{look}"):
                        page.screenshot(path=file)


def _shorten(scratch, route):
    """The scratch folder's name would say nothing to a reader."""
    route.fulfill(body=route.fetch().text().replace(scratch, "~"))


if __name__ == "__main__":
    if sys.argv[1:]:
        photograph(lambda view: Path(sys.argv[1], f"{view}.png"))
    else:
        photograph({"session-dark": DOCS_IMAGE}.get)
