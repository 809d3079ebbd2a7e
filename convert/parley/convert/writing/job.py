"""The state of a conversion: the outputs that it wants, and what became of each item."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from parley.convert.layouts import Layout
from parley.convert.links import rebase_links
from parley.convert.pack import Item, Note, Pack, Status, why_dropped
from parley.convert.secret_free import is_secret_free_text, is_secret_free_value
from parley.convert.secrets import mask_secrets
from parley.convert.spec import ConfigSpec
from parley.convert.storing.lock_file import LockEntries
from parley.convert.storing.outputs import SIGNATURE, FileOutput, Output
from parley.convert.storing.plan import WantedOutputs
from parley.core.secrets import find_secrets

# Fields that restrict an agent. Dropping one lets it do more, so that is always a warning.
RESTRICTIONS = {
    *("tools", "disallowedTools", "allowed-tools", "disallowed-tools", "permission", "maxTurns"),
    *("permissionMode", "approvalMode", "sandbox_mode", "disable-model-invocation", "disable"),
    *("includeTools", "excludeTools", "disabledTools", "disabled", "isolation", "hooks", "if"),
}
_SECRET_MASKED = Note("adapted", "", "a literal secret was not copied", warning=True)


@dataclass
class ConversionJob:
    """Collects the outputs and the item reports of one conversion."""

    pack: Pack
    targets: list[Layout]
    all_targets: list[Layout]  # those of earlier runs too, as they read the same shared files
    servers: list[str]  # the names of the MCP servers that the targets will have
    keeps_usual_files: bool  # nobody chose the targets, so other tools may rely on AGENTS.md
    written: LockEntries  # by earlier runs
    wanted: WantedOutputs = field(default_factory=dict)
    reports: list["ItemReport"] = field(default_factory=list)
    _masked: dict[str, str] = field(default_factory=dict)

    def new_report(self, target: Layout, item: Item) -> "ItemReport":
        self.reports.append(ItemReport(self, target, item))
        return self.reports[-1]

    def add_output(self, output: Output, owner: str) -> None:
        parts = self.wanted.setdefault(output.path, {})
        parts.setdefault(output.part, (output, set()))[1].add(owner)

    def display_path(self, path: str) -> str:
        """A path as generated text should name it, for an agent that may be in any folder."""
        return f"~/{path}" if self.pack.user and self.pack.tree.absolute(path) != path else path

    def may_be_secret(self, item: Item, command: str) -> bool:
        """Whether a command or a rule of `item` has a secret, or is private and might have one."""
        if find_secrets(command):
            return True
        words = re.findall(r"[^\s\"'()|&;<>]+", re.sub(r"\$\{?\w+\}?", "", command))
        is_plain = is_secret_free_text(command) and all(map(is_secret_free_value, words))
        return self.pack.is_exposed(item.path) and not is_plain

    def mask(self, text: str) -> str:
        """Mask the secrets in a text. Results are cached, as each target asks for the same."""
        if text not in self._masked:
            self._masked[text] = mask_secrets(text)
        return self._masked[text]


@dataclass
class ItemReport:
    """What became of one item for one target. A field that is never marked counts as dropped."""

    job: ConversionJob
    target: Layout
    item: Item
    outputs: list[Output] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    _carried: set[str] = field(default_factory=set)
    _is_left_out: bool = False

    @property
    def spec(self) -> ConfigSpec:
        return self.target.spec

    @property
    def notice(self) -> str:
        """The line that tells a reader where a generated file came from."""
        source = " ".join(self.item.path.split())
        return f"{SIGNATURE} from {source}. Edit that file instead."

    def mark_carried(self, *fields: str) -> None:
        self._carried.update(fields)

    def mark_adapted(self, field: str, text: str, *, warning: bool = False) -> None:
        self.notes.append(Note("adapted", field, text, warning))

    def mark_dropped(self, field: str, text: str, *, warning: bool = False) -> None:
        self.notes.append(Note("dropped", field, text, warning or field in RESTRICTIONS))

    def leave_out(self, text: str, *, warning: bool = False) -> None:
        """Report the whole item as dropped, with `text` as the reason."""
        self.notes = [Note("dropped", "", text, warning)]
        self._is_left_out = True

    def mark_read_in_place(self, honoured: Iterable[str] | None = None) -> None:
        """Report that the target reads the source itself, and supports the `honoured` fields."""
        self.mark_carried(*(self.item.fields if honoured is None else honoured))
        self.notes.append(Note("carried", "", "it is read where it is"))

    def note_name(self, name: str) -> None:
        """Report the item's name in the target, as adapted if it has changed."""
        self.mark_carried("name")
        if name != self.item.fields.get("name", self.item.name):
            self.mark_adapted("name", f"it is called {name}")

    def description(self, limit: int = 1024) -> str:
        """The item's description on one line, masked and cut to `limit` characters."""
        text = self.mask(" ".join(self.item.description.split()))
        self.mark_carried("description")
        if len(text) > limit:
            self.mark_adapted(
                "description", f"cut to {limit:,} characters; the body has it in full"
            )
            return text[: limit - 1] + "…"
        if "description" not in self.item.fields:
            self.mark_adapted("description", "taken from the first line")
        return text

    def mask(self, text: str) -> str:
        """Mask the secrets in a text, and warn if it had one."""
        clean = self.job.mask(text)
        if clean != text and _SECRET_MASKED not in self.notes:
            self.notes.append(_SECRET_MASKED)
        return clean

    def relink(self, text: str, folder: str) -> str:
        """Adjust the relative links in the item's text for a file in `folder`."""
        return rebase_links(self.job.pack.tree, text, self.item.path, folder)

    def add_output(self, output: Output) -> None:
        extra = f"+{self.item.kind}s" if self.item.kind in ("hook", "permission") else ""
        self.outputs.append(output)
        self.job.add_output(output, self.target.name + extra)

    def add_file(self, path: str, text: str) -> None:
        self.add_output(FileOutput(path, text.encode(errors="replace")))

    def final_status(self) -> tuple[Status, dict[str, Status]]:
        """The status of the item, and of each of its fields."""
        if self._is_left_out:
            return "dropped", dict.fromkeys(self.item.fields, "dropped")
        if self.outputs:
            self.notes += self.item.notes
        spoken = self._carried | {note.field for note in self.notes}
        for name in self.item.fields:
            if name not in spoken:
                self.mark_dropped(
                    name, why_dropped("not expressible", restricts=name in RESTRICTIONS)
                )
        fields: dict[str, Status] = dict.fromkeys(self.item.fields, "carried")
        fields |= {note.field: note.status for note in self.notes if note.field}
        changed = any(note.status != "carried" for note in self.notes)
        return "adapted" if changed else "carried", fields
