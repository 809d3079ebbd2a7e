"""Going through findings one at a time, with a key for each action."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import typer

from parley.cli import execution, output
from parley.cli.stderr import say
from parley.core.errors import ParleyError
from parley.core.text import printable
from parley.engine.reporting.phrases import location
from parley.engine.requests import ProveRequest
from parley.engine.results import Finding
from parley.engine.review.project_findings import ProjectFindings

_ENTER = ("\r", "\n", " ")


class FindingWalk:
    """Shows each finding in turn, and asks the user what to do with it."""

    def __init__(self, project_findings: ProjectFindings, folder: Path) -> None:
        self._project_findings = project_findings
        self._folder = folder
        self._has_quit = False
        self._to_fix: list[str] = []

    def through(self, findings: Sequence[Finding]) -> list[str]:
        """Go through `findings`. Return the ids of those that an agent should fix."""
        for number, listed in enumerate(findings, 1):
            if self._has_quit:
                break
            try:
                finding = self._project_findings.finding(listed.id)  # a fix may have moved it
            except ParleyError:  # or closed it
                continue
            print(output.styled(f"── {number} of {len(findings)} ──", dim=True))
            output.show_finding(finding, self._project_findings.root, in_full=True)
            while not self._decide(finding):
                pass
        return self._to_fix

    def _decide(self, finding: Finding) -> bool:
        """Read a key and do its action. Return whether to move on to the next finding."""
        actions: dict[str, tuple[str, Callable[[Finding], bool]]] = {
            "a": ("apply", self._apply),
            "f": ("fix with an agent", self._fix),
            "s": ("ask for a second opinion", self._ask),
            "p": ("prove", self._prove),
            "m": ("mark fixed", self._mark_fixed),
            "d": ("dismiss", self._dismiss),
            "n": ("next", lambda _: True),
            "q": ("quit", self._quit),
        }
        if finding.replacement is None:
            del actions["a"]
        labels = [f"[{key}] {name}" for key, (name, _) in actions.items()]
        menu = "\n".join("  ".join(row) for row in (labels[:-4], labels[-4:]))  # for 80 columns
        print(output.styled(menu, "cyan"))
        while (key := _next_key()) not in actions:
            pass
        _, action = actions[key]
        try:
            return action(finding)
        except ParleyError as error:
            say(str(error))
            return False

    def _apply(self, finding: Finding) -> bool:
        print(f"Changed {printable(location(self._project_findings.apply(finding.id)))}.\n")
        return True

    def _fix(self, finding: Finding) -> bool:
        self._to_fix.append(finding.id)
        print("An agent gets it at the end.\n")
        return True

    def _ask(self, finding: Finding) -> bool:
        with suppress(typer.Exit):  # a run that fails or is cancelled does not end the walk
            execution.execute_and_show(
                self._project_findings.fuse_request(finding.id, None), self._folder, "text"
            )
        return False

    def _prove(self, finding: Finding) -> bool:
        with suppress(typer.Exit):
            execution.execute_and_show(ProveRequest(finding=finding.id), self._folder, "text")
        return False

    def _mark_fixed(self, finding: Finding) -> bool:
        self._project_findings.mark_fixed(finding.id)
        print(f"Marked as fixed. To undo it: parley findings restore {finding.id}\n")
        return True

    def _dismiss(self, finding: Finding) -> bool:
        try:
            reason = typer.prompt("Why? Later reviewers are told", "", show_default=False)
        except typer.Abort:
            print()
            return False
        self._project_findings.dismiss(finding.id, reason)
        print(f"Dismissed. To undo it: parley findings restore {finding.id}\n")
        return True

    def _quit(self, finding: Finding) -> bool:
        self._has_quit = True
        return True


def _next_key() -> str:
    try:
        key = typer.getchar()
    except EOFError:
        return "q"
    if key in _ENTER:
        return "n"
    return key.lower() or "q"
