"""The actions that a finding offers, in code actions, lists, threads and the run view."""

from typing import Any

from pydantic import Field

from parley.core.model import Model
from parley.engine.results import Finding
from parley.engine.review.merge.added_secrets import is_leak


class Action(Model):
    """An LSP `Command`, to be sent back with `workspace/executeCommand`."""

    title: str
    command: str
    arguments: list[dict[str, Any]] = Field(description="One object.")


def finding_actions(finding: Finding, uri: str, *, trusted: bool) -> list[Action]:
    """Return the actions that suit a finding's status, the likeliest first."""

    def action(title: str, command: str, **arguments: object) -> Action:
        return Action(title=title, command=command, arguments=[{"uri": uri, **arguments}])

    id_ = finding.id
    proof = finding.proof
    proof_actions = []
    if proof and proof.files:
        proof_actions.append(action("Show the proof", "parley.showProof", finding=id_))
    if proof and proof.has_test and trusted:
        proof_actions.append(action("Add its test to the project", "parley.addTest", finding=id_))
    if finding.status in ("dismissed", "fixed"):
        return [action("Restore", "parley.restore", finding=id_), *proof_actions]
    actions = []
    if finding.status == "changed":
        actions.append(action("Mark as fixed", "parley.markFixed", finding=id_))
    elif finding.replacement is not None and finding.start_line:
        actions.append(action("Apply the suggested fix", "parley.applyFix", finding=id_))
    if trusted and finding.is_open and not (finding.is_proved or is_leak(finding)):
        actions.append(action("Prove this", "parley.prove", finding=id_, wait=False))
    actions += proof_actions
    if trusted and finding.is_open and not is_leak(finding):
        actions.append(action("Fix until clean", "parley.fix", findings=[id_], wait=False))
    if trusted:
        actions += [
            action("Ask the panel about this", "parley.askAbout", finding=id_, wait=False),
            action("Fix with...", "parley.fixWith", findings=[id_], show=True),
        ]
    return [*actions, action("Dismiss", "parley.dismiss", finding=id_)]
