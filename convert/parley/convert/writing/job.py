"""One conversion in the making: what is wanted on disk, and what became of each item."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from parley.convert.layouts import Layout
from parley.convert.links import rebased
from parley.convert.pack import Item, Note, Pack, Status
from parley.convert.plainness import is_plain_text, is_plain_value
from parley.convert.secrets import scrub
from parley.convert.spec import Spec
from parley.convert.storing.outputs import SIGNATURE, File, Output
from parley.convert.storing.plan import Wanted
from parley.core.secrets import find_secrets

# Fields that hold an agent back. Leaving one out lets it do more, which is never done quietly.
RESTRICTIONS = {
    *("tools", "disallowedTools", "allowed-tools", "disallowed-tools", "permission", "maxTurns"),
    *("permissionMode", "approvalMode", "sandbox_mode", "disable-model-invocation", "disable"),
    *("includeTools", "excludeTools", "disabledTools", "disabled", "isolation", "hooks", "if"),
}
_HIDDEN = Note("adapted", "", "a literal secret was not copied", warning=True)


@dataclass
class Job:
    pack: Pack
    targets: list[Layout]
    audience: list[Layout]  # with the targets of earlier runs, who read the same shared files
    servers: list[str]  # the names of the MCP servers that the targets will have
    keeps_usual_files: bool  # nobody chose the targets, so other tools may rely on AGENTS.md
    wanted: Wanted = field(default_factory=dict)
    accounts: list["Account"] = field(default_factory=list)
    _scrubbed: dict[str, str] = field(default_factory=dict)

    def account(self, target: Layout, item: Item) -> "Account":
        self.accounts.append(Account(self, target, item))
        return self.accounts[-1]

    def want(self, output: Output, owner: str) -> None:
        parts = self.wanted.setdefault(output.path, {})
        parts.setdefault(output.part, (output, set()))[1].add(owner)

    def shown(self, path: str) -> str:
        """How a text names a file, for an agent that may be in any folder."""
        return f"~/{path}" if self.pack.user and self.pack.tree.absolute(path) != path else path

    def may_be_secret(self, item: Item, command: str) -> bool:
        """Whether a command or a rule of `item` has a secret, or could have one unseen."""
        if find_secrets(command):
            return True
        words = re.findall(r"[^\s\"'()|&;<>]+", re.sub(r"\$\{?\w+\}?", "", command))
        is_plain = is_plain_text(command) and all(map(is_plain_value, words))
        return self.pack.is_exposed(item.path) and not is_plain

    def scrub(self, text: str) -> str:
        if text not in self._scrubbed:
            self._scrubbed[text] = scrub(text)
        return self._scrubbed[text]


@dataclass
class Account:
    """One item for one target. A field that no writer speaks of counts as dropped."""

    job: Job
    target: Layout
    item: Item
    outputs: list[Output] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    _carried: set[str] = field(default_factory=set)
    _skipped: bool = False

    @property
    def spec(self) -> Spec:
        return self.target.spec

    @property
    def remark(self) -> str:
        source = " ".join(self.item.path.split())
        return f"{SIGNATURE} from {source}. Edit that file instead."

    def carry(self, *fields: str) -> None:
        self._carried.update(fields)

    def adapt(self, field: str, text: str, *, warning: bool = False) -> None:
        self.notes.append(Note("adapted", field, text, warning))

    def drop(self, field: str, text: str, *, warning: bool = False) -> None:
        self.notes.append(Note("dropped", field, text, warning or field in RESTRICTIONS))

    def skip(self, text: str, *, warning: bool = False) -> None:
        self.notes, self._skipped = [Note("dropped", "", text, warning)], True

    def in_place(self, honoured: Iterable[str] | None = None) -> None:
        self.carry(*(self.item.fields if honoured is None else honoured))
        self.notes.append(Note("carried", "", "it is read where it is"))

    def named(self, name: str) -> None:
        self.carry("name")
        if name != self.item.fields.get("name", self.item.name):
            self.adapt("name", f"it is called {name}")

    def described(self, limit: int = 1024) -> str:
        text = self.clean(" ".join(self.item.description.split()))
        self.carry("description")
        if len(text) > limit:
            self.adapt("description", f"cut to {limit:,} characters; the body has it in full")
            return text[: limit - 1] + "…"
        if "description" not in self.item.fields:
            self.adapt("description", "taken from the first line")
        return text

    def clean(self, text: str) -> str:
        clean = self.job.scrub(text)
        if clean != text and _HIDDEN not in self.notes:
            self.notes.append(_HIDDEN)
        return clean

    def relink(self, text: str, folder: str) -> str:
        """Adjust the relative links in the item's text for a file in `folder`."""
        return rebased(self.job.pack.tree, text, self.item.path, folder)

    def put(self, output: Output) -> None:
        extra = f"+{self.item.kind}s" if self.item.kind in ("hook", "permission") else ""
        self.outputs.append(output)
        self.job.want(output, self.target.name + extra)

    def write(self, path: str, text: str) -> None:
        self.put(File(path, text.encode(errors="replace")))

    def settle(self) -> tuple[Status, dict[str, Status]]:
        """The status of the item, and of each of its fields."""
        if self._skipped:
            return "dropped", dict.fromkeys(self.item.fields, "dropped")
        if self.outputs:
            self.notes += self.item.notes
        spoken = self._carried | {note.field for note in self.notes}
        for name in self.item.fields:
            if name not in spoken:
                widens = ", so it does not restrict there" * (name in RESTRICTIONS)
                self.drop(name, f"not expressible{widens}")
        fields: dict[str, Status] = dict.fromkeys(self.item.fields, "carried")
        fields |= {note.field: note.status for note in self.notes if note.field}
        changed = any(note.status != "carried" for note in self.notes)
        return "adapted" if changed else "carried", fields
