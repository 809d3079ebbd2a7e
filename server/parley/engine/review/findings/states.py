"""The states of a finding, and the rules for moving between them.

The state is never stored. It is computed from two things: the last `Decision` about the finding,
and the `CodeStatus`, which says what has happened to its code. So an edit, an undo, a checkout and
a restart write nothing, and cannot lose a finding.
"""

from typing import Literal, get_args

State = Literal[
    "open",
    "changed",  # its code has changed, and no review has looked at that
    "fixed",
    "dismissed",
    "gone",  # it was withdrawn, or it was dismissed and its code has changed since
]

# The last decision about a finding, by the user or by a review. This is what is stored.
Decision = Literal[
    "open",
    "dismissed",
    "fixed_in_place",  # by changing its code
    "fixed_in_file",  # by changing other lines of its file
    "fixed",  # by something outside its file
    "withdrawn",  # by its reviewers, or because it was joined to another finding
]

ALL_DECISIONS: tuple[Decision, ...] = get_args(Decision)

# What has happened to a finding's code since it was reviewed.
CodeStatus = Literal[
    "untouched",  # the whole file is as it was
    "same",  # only other lines of the file have changed
    "added_to",  # it is the same, and its suggested fix has been applied around it
    "replaced",  # by its suggested fix
    "changed",
]

FindingAction = Literal["dismiss", "mark_fixed", "restore"]

LISTED_STATES: tuple[State, ...] = ("open", "changed")
VISIBLE_STATES: tuple[State, ...] = (*LISTED_STATES, "fixed", "dismissed")
STATES_ALLOWING: dict[FindingAction, tuple[State, ...]] = {
    "dismiss": LISTED_STATES,
    "mark_fixed": LISTED_STATES,
    "restore": ("dismissed", "fixed"),
}

_STATE_WHILE_OPEN: dict[CodeStatus, State] = {
    "untouched": "open",
    "same": "open",
    "added_to": "fixed",
    "replaced": "fixed",
    "changed": "changed",
}
_FIXED_DECISION: dict[CodeStatus, Decision] = {
    "untouched": "fixed",
    "same": "fixed_in_file",
    "added_to": "fixed_in_file",
    "replaced": "fixed_in_place",
    "changed": "fixed_in_place",
}


def state_of(decision: Decision, code: CodeStatus) -> State:
    """Compute a finding's state. A fixed one is open again once its fix has been undone."""
    match decision:
        case "open":
            return _STATE_WHILE_OPEN[code]
        case "dismissed":
            return "dismissed" if code in ("untouched", "same", "added_to") else "gone"
        case "fixed_in_place":
            return "open" if is_as_reviewed(code) else "fixed"
        case "fixed_in_file":
            return "open" if code == "untouched" else "fixed"
        case "fixed":
            return "fixed"
        case "withdrawn":
            return "gone"


def decision_after(action: FindingAction, code: CodeStatus) -> Decision:
    """Return the decision to store after an action. A review that finds a fix is a `mark_fixed`."""
    match action:
        case "dismiss":
            return "dismissed"
        case "mark_fixed":
            return _FIXED_DECISION[code]
        case "restore":
            return "open"


def decisions_for(*states: State) -> list[Decision]:
    """Return the decisions under which a finding can be in one of `states`."""
    decisions: list[Decision] = ["open", "dismissed", "fixed_in_place", "fixed_in_file", "fixed"]
    return [
        decision
        for decision in decisions
        if any(state_of(decision, code) in states for code in _STATE_WHILE_OPEN)
    ]


def is_as_reviewed(code: CodeStatus) -> bool:
    """Return whether a finding's own code is unchanged, whatever else in its file has changed."""
    return code in ("untouched", "same")
