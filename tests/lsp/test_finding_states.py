"""Random sessions in an editor. Whatever happens, a finding goes only when fixed or dismissed."""

import asyncio
import json
from contextlib import AsyncExitStack, closing
from random import Random

import pytest

from parley.engine.project import Project
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.storage.database import Database
from tests.support.editor import editor_on, span, until
from tests.support.samples import CLEAN

STEPS = 45
PANEL = ["ann", "bob"]
BRANCHES = ("main", "topic")
# Each bug's line, in which NAME is a variable, and what its suggested fix puts around a part of it.
BUGS = {
    "An empty list divides by zero.": ("sum(NAME) / len(NAME)", "len(NAME)", "max(", ", 1)"),
    "The handle is opened and never closed.": ("open(NAME).read()", "open(NAME)", "closing(", ")"),
    "Untrusted input is evaluated as code.": ("eval(NAME)", "NAME", "repr(", ")"),
}  # fmt: skip
NAMES = ("a", "b", "c")  # the forms of a line that have the bug; the others are fixed


def code(bug, form):
    if form == "by hand":
        return f"safely({[*BUGS].index(bug)})"
    line, part, before, after = BUGS[bug]
    if form.startswith("fixed"):
        line = line.replace(part, f"{before}{part}{after}")
    return line.replace("NAME", form[-1])


def line_of(bug):
    return 4 * [*BUGS].index(bug) + 1


class Session:
    """What the user does, and what they may then rely on."""

    def __init__(self, repo, agents, random):
        self.repo, self.agents, self.random = repo, agents, random
        self.file = repo.folder / "app.py"
        self.branch = BRANCHES[0]
        self.forms = {branch: dict.fromkeys(BUGS, "a") for branch in BRANCHES}
        self.undo_stack = []
        self.raised = {branch: set() for branch in BRANCHES}
        self.owed = {branch: {} for branch in BRANCHES}  # the form in which each was last reported
        self.closed = {branch: {} for branch in BRANCHES}  # likewise, of those found to be fixed
        self.dismissed = {}  # the finding's id and the form, by bug
        self.stack = AsyncExitStack()
        repo.commit({"app.py": self.text})
        repo.git("branch", "topic")
        for branch in reversed(BRANCHES):
            repo.git("checkout", branch)
            repo.commit({branch: ""})

    @property
    def form(self):
        return self.forms[self.branch]

    @property
    def text(self):
        functions = enumerate(code(bug, form) for bug, form in self.form.items())
        return "".join(f"def f{n}(a, b, c):\n    return {line}\n\n\n" for n, line in functions)

    @property
    def present(self):
        return [bug for bug, form in self.form.items() if form in NAMES]

    def script(self, name, **options):
        claims = [
            {
                "path": "app.py",
                "quote": code(bug, self.form[bug]),
                "severity": "error",
                "message": bug,
                "replacement": code(bug, f"fixed {self.form[bug]}"),
            }
            for bug in self.present
        ]
        reply = "".join(f"{json.dumps(claim)}\n" for claim in claims) or CLEAN
        self.agents.add(name, reply, **options)
        return reply

    def save(self):
        self.file.write_text(self.text)

    async def listed(self):
        return await self.editor.command("findings")

    async def pick(self, *statuses):
        found = [f for f in await self.listed() if f["status"] in statuses]
        return self.random.choice(sorted(found, key=lambda f: f["id"])) if found else None

    async def restart(self):
        await self.stack.aclose()
        self.editor = await self.stack.enter_async_context(editor_on(self.repo.folder))
        self.uri = self.editor.open(self.file)

    async def review(self, retry=None):
        for name in PANEL:
            self.script(name)
        if retry:
            result = await self.editor.command("retry", run=retry)
        else:
            fresh = self.random.random() < 0.3
            result = await self.editor.command("review", uri=self.uri, panel=PANEL, fresh=fresh)
        assert result["status"] == "complete"
        owed, closed = self.owed[self.branch], self.closed[self.branch]
        self.raised[self.branch].update(self.present)
        for bug in self.present:
            owed[bug] = self.form[bug]
            closed.pop(bug, None)
        for bug in owed.keys() - set(self.present):
            closed[bug] = owed.pop(bug)
        assert await self.pick("changed") is None

    async def retry(self):
        for name in PANEL:
            self.agents.add(name, fault="crash")
        self.change(self.random.choice([*BUGS]), self.random.choice(NAMES))  # it is not saved
        failed = await self.editor.command("review", uri=self.uri, panel=PANEL, fresh=True)
        await self.edit()
        await self.review(retry=failed["run"])

    async def cancel(self):
        """One agent has written its first finding, and the other nothing."""
        first = self.script("bob", gate=True).splitlines(keepends=True)[0]
        self.agents.add("ann", [first, ""], gate=True)
        started = await self.editor.command(
            "review", uri=self.uri, panel=PANEL, fresh=True, wait=False
        )
        while first.strip() not in await self.replies(started):
            await asyncio.sleep(0.01)
        await self.editor.command("cancel", **started)
        self.raised[self.branch].update(self.present[:1])
        for bug in self.owed[self.branch].keys() & self.present[:1]:
            self.owed[self.branch][bug] = self.form[bug]
        for bug in self.present[:1]:
            self.closed[self.branch].pop(bug, None)

    async def replies(self, started):
        attempts = (await self.editor.command("result", **started))["attempts"]
        return "".join(attempt["text"] for attempt in attempts)

    async def ask(self):
        if finding := await self.pick("new", "still_open", "changed"):
            before = await self.listed()
            self.agents.add("ann", "It is wrong, and can go.")
            await self.editor.command("askAbout", finding=finding["id"], panel=["ann"])
            assert await self.listed() == before

    def change(self, bug, form):
        self.undo_stack.append((bug, self.form[bug]))
        self.form[bug], line = form, line_of(bug)
        self.editor.edit(self.uri, span(line, 11, line, 99), code(bug, form))

    async def edit(self):
        self.change(self.random.choice([*BUGS]), self.random.choice([*NAMES, "by hand"]))
        self.save()

    async def undo(self):
        if self.undo_stack:
            self.change(*self.undo_stack.pop())
            self.undo_stack.pop()
            self.save()

    async def apply(self):
        """As two insertions, which is how VS Code makes the edit."""
        if finding := await self.pick("new", "still_open"):
            bug, line = finding["message"], line_of(finding["message"])
            form, (_, part, before, after) = self.form[bug], BUGS[bug]
            assert finding["replacement"] == code(bug, f"fixed {form}")
            start = 11 + code(bug, form).rindex(part := part.replace("NAME", form))
            for column, text in ((start + len(part), after), (start, before)):
                self.editor.edit(self.uri, span(line, column, line, column), text)
            self.undo_stack.append((bug, form))
            self.form[bug] = f"fixed {form}"
            self.save()
            assert finding["id"] not in [each["id"] for each in await self.listed()]

    async def mark_fixed(self):
        if finding := await self.pick("changed"):
            await self.editor.command("markFixed", finding=finding["id"])
            assert finding["id"] not in [each["id"] for each in await self.listed()]
            bug = finding["message"]
            if reported := self.owed[self.branch].pop(bug, None):
                self.closed[self.branch][bug] = reported
                self.undo_stack.append((bug, reported))  # so that an undo brings the bug back

    async def dismiss(self):
        finding = await self.pick("new", "still_open")
        if finding and (bug := finding["message"]) not in self.dismissed:
            await self.editor.command("dismiss", finding=finding["id"])
            self.dismissed[bug] = finding["id"], self.form[bug], self.branch

    async def restore(self):
        for bug, (id_, form, branch) in list(self.dismissed.items()):
            if (form, branch) == (self.form[bug], self.branch):
                await self.editor.command("restore", finding=id_)
                del self.dismissed[bug]
                for known in (*self.owed.values(), *self.closed.values()):
                    known.pop(bug, None)  # it was not reported there while it was dismissed
                self.owed[branch][bug] = form

    async def checkout(self):
        self.repo.commit({})
        self.branch = BRANCHES[self.branch == BRANCHES[0]]
        self.repo.git("checkout", self.branch)
        self.editor.edit(self.uri, None, self.text)
        self.undo_stack = []

    async def check(self):
        listed = await self.listed()
        open_ = {f["message"]: f for f in listed if f["status"] != "changed"}
        owed, closed = self.owed[self.branch], self.closed[self.branch]
        # The same edit on both branches is as good as a cherry-pick, and brings its finding.
        edited = {bug for bug in self.present if self.form[bug] != "a"}
        self.raised[self.branch] |= edited & open_.keys() & set().union(*self.raised.values())
        assert {f["message"] for f in listed} <= self.raised[self.branch]
        for bug, finding in open_.items():
            assert (bug in self.present, finding["quote"]) == (True, code(bug, self.form[bug]))
        for bug in self.present:
            form = self.form[bug]
            if bug in self.dismissed:
                assert bug not in open_ or self.dismissed[bug][1:] != (form, self.branch)
            elif form in (owed.get(bug), closed.get(bug)):
                assert bug in open_
            elif bug in owed:
                assert bug in [f["message"] for f in listed]
            if bug in owed and bug not in self.dismissed:
                assert max(f["votes"] for f in listed if f["message"] == bug) == len(PANEL)

        wanted = sorted((f["id"], f["status"] == "changed") for f in listed)
        with closing(Database()) as database:  # as a terminal or an MCP caller sees it
            others = (await ProjectFindings.of(Project(self.repo.folder, database))).findings()
        assert sorted((f.id, f.status == "changed") for f in others) == wanted
        shown = self.editor.diagnostics
        await until(
            lambda: sorted((d.data["id"], d.severity == 4) for d in shown(self.uri)) == wanted
        )


ACTIONS = {
    "review": 4, "retry": 1, "cancel": 2, "ask": 1, "edit": 5, "undo": 3, "apply": 2,
    "mark_fixed": 1, "dismiss": 1, "restore": 2, "checkout": 2, "restart": 1,
}  # fmt: skip


@pytest.mark.parametrize("seed", range(3))
async def test_a_finding_goes_only_when_it_is_fixed_or_dismissed(repo, agents, monkeypatch, seed):
    monkeypatch.setattr("parley.lsp.findings.POLL_SECONDS", 0.05)
    random = Random(seed)
    actions = [*ACTIONS, *random.choices([*ACTIONS], [*ACTIONS.values()], k=STEPS - len(ACTIONS))]
    random.shuffle(actions)
    session = Session(repo, agents, random)
    async with session.stack:
        for action in ("restart", "review", *actions):
            print(action, session.branch, *session.form.values())  # shown on a failure
            await getattr(session, action)()
            await session.check()
