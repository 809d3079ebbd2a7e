"""A finding's states, and what moves it between them.

The state is never stored. It follows from two things: the mark, which is the last decision about
the finding, and what has become of its code. So an edit, an undo, a checkout and a restart write
nothing, and cannot lose a finding. Only an `Event` changes a mark.
"""

from typing import Literal

State = Literal[
    "open",
    "changed",  # its code has changed, and no review has looked at that
    "fixed",
    "dismissed",
    "gone",  # it was withdrawn, or it was dismissed and its code has changed since
]

Mark = Literal[
    "open",
    "dismissed",
    "fixed_in_place",  # by changing its code
    "fixed_in_file",  # by changing other lines of its file
    "fixed",  # by something outside its file
    "withdrawn",  # by its reviewers, or because it was joined to another finding
]

# What has become of a finding's code since it was reviewed.
Code = Literal[
    "untouched",  # the whole file is as it was
    "same",
    "added_to",  # it is the same, and its suggested fix has been applied around it
    "replaced",  # by its suggested fix
    "changed",
]

Event = Literal["dismiss", "mark_fixed", "restore"]

LISTED: tuple[State, ...] = ("open", "changed")
KNOWN: tuple[State, ...] = (*LISTED, "fixed", "dismissed")
ALLOWED: dict[Event, tuple[State, ...]] = {
    "dismiss": LISTED,
    "mark_fixed": LISTED,
    "restore": ("dismissed", "fixed"),
}

_UNDECIDED: dict[Code, State] = {
    "untouched": "open",
    "same": "open",
    "added_to": "fixed",
    "replaced": "fixed",
    "changed": "changed",
}
_FIXED_BY: dict[Code, Mark] = {
    "untouched": "fixed",
    "same": "fixed_in_file",
    "added_to": "fixed_in_file",
    "replaced": "fixed_in_place",
    "changed": "fixed_in_place",
}


def state_of(mark: Mark, code: Code) -> State:
    """A fixed finding is open again once the change that fixed it has been undone."""
    match mark:
        case "open":
            return _UNDECIDED[code]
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


def mark_after(event: Event, code: Code) -> Mark:
    """The mark that an event leaves. A review that finds a fix is a `mark_fixed` too."""
    match event:
        case "dismiss":
            return "dismissed"
        case "mark_fixed":
            return _FIXED_BY[code]
        case "restore":
            return "open"


def marks_of(*states: State) -> list[Mark]:
    """The marks under which a finding can be in one of `states`."""
    marks: list[Mark] = ["open", "dismissed", "fixed_in_place", "fixed_in_file", "fixed"]
    return [mark for mark in marks if any(state_of(mark, code) in states for code in _UNDECIDED)]


def is_as_reviewed(code: Code) -> bool:
    return code in ("untouched", "same")
