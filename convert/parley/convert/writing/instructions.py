"""Writing instructions, rules and references. A file that several agents read is written once."""

import re
from collections import defaultdict
from posixpath import dirname, join

from parley.convert import imports, markup
from parley.convert.layouts import Layout
from parley.convert.links import rebase_links
from parley.convert.pack import Item, slug
from parley.convert.spec import OVERFLOW_FOLDER
from parley.convert.storing.outputs import SIGNATURE, BlockOutput, FileOutput
from parley.convert.writing.instruction_places import InstructionPlaces, reads_all_files, users_text
from parley.convert.writing.job import ConversionJob, ItemReport
from parley.convert.writing.rules import write_rule

_NO_LIMIT = 10**9
_RESERVED_BYTES = 500  # for the block's markers, and the line that says where the text continues


def write(job: ConversionJob) -> None:
    """Add each folder's instruction files to the job."""
    folders: dict[str, list[Item]] = defaultdict(list)
    for item in job.pack.items_of("instructions", "rule", "reference"):
        folders[item.fields.get("folder", "")].append(item)
    root_bytes = 0  # what the root's file uses of a limit that also covers the subfolders
    for folder, items in sorted(folders.items()):
        places = InstructionPlaces(job, folder)
        for path, readers in places.assign():
            if not any(reader in job.targets for reader in readers):
                continue
            file = _InstructionFile(job, places, path, readers)
            size = file.write(items, root_bytes if folder else 0)
            if not folder and any(r.spec.instructions.limit_spans_folders for r in readers):
                root_bytes = size


class _InstructionFile:
    """Builds one file's text. With no `path` there is no free file, and the text becomes a rule."""

    def __init__(
        self, job: ConversionJob, places: InstructionPlaces, path: str | None, readers: list[Layout]
    ) -> None:
        self.job = job
        self.pack = job.pack
        self.tree = job.pack.tree
        self.places = places
        self.folder = places.folder
        self.path = path
        self.readers = readers
        self.links_from = path or join(self.folder, "rule")
        # Copilot skips only exact copies, so beside it every target's file gets the same text.
        self.same_text_for = (
            job.all_targets if any(map(reads_all_files, job.all_targets)) else readers
        )
        self.users_text = users_text(self.pack, path) if path else ""
        self.overridden_text = self._overridden_text()
        self.read_in_place = {reader.name: self._sources_read_by(reader) for reader in readers}
        self.read_by_all = set.intersection(*self.read_in_place.values())
        self.sections: list[str] = []
        self.pointers: list[str] = []  # lines that tell the model to read another file
        self.reports: list[ItemReport] = []  # of the items that are in this file

    def write(self, items: list[Item], used_bytes: int) -> int:
        """Add the file to the job, and return its size. `used_bytes` count against its limit."""
        for item in items:
            # Readers from earlier runs are included, as the file may point to others of theirs.
            reports = [self.job.new_report(reader, item) for reader in self.readers]
            if item.kind == "reference":
                self._add_reference(item, reports)
            elif {"paths", "on request"} & item.fields.keys():
                self._add_scoped_rule(item, reports)
            else:
                self._add_unscoped(item, reports)
        if self.pointers:
            self.sections.append("## Further instructions\n\n" + "\n".join(self.pointers))
        text = "\n\n".join(self.sections).strip("\n")
        if text:
            limit = min(reader.spec.instructions.limit or _NO_LIMIT for reader in self.readers)
            room = limit - used_bytes - _size_with_crlf(self.users_text)
            overflow = f"{OVERFLOW_FOLDER}/{slug(self.path or self.readers[0].name)}-continued.md"
            text = self._fit(self._with_preface(text), room, overflow, self.reports)
            self._add_output(re.sub("(?m)^<!-- parley:", r" \g<0>", text) + "\n")
        return _size_with_crlf(text + self.users_text) + _RESERVED_BYTES

    def _overridden_text(self) -> str:
        """The user's text in the usual file, if this file is an override that would hide it."""
        override = self.readers[0].spec.instructions.override
        if not override or self.path != join(self.folder, override):
            return ""
        is_generated = any(entry.created for entry in self.job.written.get(self.path, {}).values())
        if self.users_text.strip() and not is_generated:
            return ""  # the user made it, to hide the usual file
        usual = self.places.files_of(self.readers[0])[0]
        return "" if self.pack.is_source(usual) else users_text(self.pack, usual).strip("\n")

    def _sources_read_by(self, target: Layout) -> set[str | None]:
        """The real paths of the source files that a target reads where they are."""
        instruction_format = target.spec.instructions
        if (
            instruction_format.override
            and self.path
            and self.path.endswith(instruction_format.override)
        ):
            return set()
        paths = self.places.files_of(target)
        if fallback := self.places.fallback_of(target):
            paths.append(fallback)
        if not self.folder:
            others_rules = tuple(f"{folder}/" for folder in target.rules[1:])
            paths += [r.path for r in self.pack.items_of("rule") if r.path.startswith(others_rules)]
        return {
            self.tree.real_path(p) for p in paths if self.tree.is_file(p) and self.pack.is_source(p)
        }

    def _has_users_copy(self, item: Item) -> bool:
        """Whether the user has already put the item's text in a file that each reader reads."""
        texts = [self.users_text, self.overridden_text]
        if len(self.readers) == 1 and not self.readers[0].spec.instructions.override:
            paths = self.places.files_of(self.readers[0])
            texts += [
                users_text(self.pack, path) for path in paths if not self.pack.is_source(path)
            ]
        return any(f"\n{item.body.strip()}\n" in f"\n{text}\n" for text in texts)

    def _expand(self, item: Item, reports: list[ItemReport]) -> tuple[str, list[str]]:
        """The item's text with its imports written out, and the texts of those imports alone."""
        folder = dirname(self.links_from)
        if not self.pack.has_imports:
            return rebase_links(self.tree, item.body, item.path, folder).strip("\n"), []
        expansion = imports.ExpandedText(self.tree, item.path, item.body, self.read_by_all, folder)
        for report in reports:
            if expansion.files:
                report.mark_adapted("imports", "written out in full")
            for refusal in expansion.refused:
                report.mark_dropped("imports", f"{refusal}, so it is not copied", warning=True)
        return expansion.text, expansion.direct

    def _add_unscoped(self, item: Item, reports: list[ItemReport]) -> None:
        """Add what always applies, less what the readers get from the source already."""
        text, imported = self._expand(item, reports)
        real = self.tree.real_path(item.path)
        if real in self.read_by_all or self._has_users_copy(item):
            # Copilot follows no import in another agent's rules.
            follows_imports = item.kind != "rule" and all(
                reader.spec.instructions.follows_imports for reader in self.readers
            )
            text = "" if follows_imports else "\n\n".join(filter(None, imported))
        for report in reports:
            report.mark_carried("folder")
            if entry := self.places.fallback_entry(report.target, item.path):
                self._register(report, entry)
            if not text.strip():
                report.notes.clear()
                report.mark_read_in_place()
            elif real in self.read_in_place[report.target.name] - self.read_by_all:
                self._warn_of_repeat(report, "in place")
            elif real not in self.read_by_all and self.places.gets_two_copies(report.target):
                self._warn_of_repeat(report, "in another agent's file")
        if text.strip():
            self._add_section(text, reports)

    def _warn_of_repeat(self, report: ItemReport, elsewhere: str) -> None:
        warning = f"it is read twice: {elsewhere}, and in {self.path}, which others need"
        if self.job.keeps_usual_files:
            warning += ". With --to all they get files of their own"
        report.mark_adapted("", warning, warning=True)

    def _add_scoped_rule(self, rule: Item, reports: list[ItemReport]) -> None:
        """Write a rule file for the readers that have rules, and tell the others in words."""
        text, imported = self._expand(rule, reports)
        paths = rule.fields.get("paths")
        real = self.tree.real_path(rule.path)
        in_words = []
        for report in reports:
            rules = report.spec.rules
            if not (paths and rules and report.target.rules):
                in_words.append(report)
            elif real in self.read_in_place[report.target.name] and not imported:
                report.mark_read_in_place(["paths"])
            else:
                report.mark_carried("paths")
                overflow = f"{OVERFLOW_FOLDER}/rules/{rule.slug}-continued.md"
                body = self._fit(report.mask(text), rules.limit or _NO_LIMIT, overflow, [report])
                write_rule(report, rule.slug, body, paths, self.links_from)
        if in_words:
            self._add_rule_in_words(rule, text, in_words)

    def _add_rule_in_words(self, rule: Item, text: str, reports: list[ItemReport]) -> None:
        paths = rule.fields.get("paths", [])
        globs = ", ".join(f"`{path}`" for path in paths)
        for report in reports:
            report.mark_carried("folder")
            field = "paths" if paths else "on request"
            report.mark_adapted(field, "said in words, for the model to heed")
        if paths and not any(reader.rules for reader in self.same_text_for):
            self._add_section(f"## When working on {globs}\n\n{text}", reports)
            return
        # In this file the text would reach the readers that have real rules twice.
        path = f"{OVERFLOW_FOLDER}/rules/{rule.slug}.md"
        about = f"before working on {globs}" if paths else rule.description
        self._add_pointer(path, about, reports)
        text = rebase_links(self.tree, text, self.links_from, dirname(path))
        for report in reports:
            report.add_file(path, f"<!-- {report.notice} -->\n\n{report.mask(text)}\n")

    def _add_reference(self, item: Item, reports: list[ItemReport]) -> None:
        self._add_pointer(item.path, item.description, reports)
        for report in reports:
            report.mark_adapted("", "listed in the instructions, and read where it is")

    def _add_pointer(self, path: str, about: str, reports: list[ItemReport]) -> None:
        about = self.job.mask(" ".join(about.split()))
        self.pointers.append(f"- Read `{self.job.display_path(path)}`: {about}")
        self.reports += reports

    def _add_section(self, text: str, reports: list[ItemReport]) -> None:
        for report in reports:
            report.mask(text)  # for its note, if there is a secret
        self.sections.append(self.job.mask(text))
        self.reports += reports

    def _with_preface(self, text: str) -> str:
        """Open with the subfolder that the text is for, and with the text that this file hides."""
        if self.folder and dirname(self.links_from) != self.folder:
            text = f"These instructions apply to `{self.folder}/`.\n\n{text}"
        if not self.overridden_text:
            return text
        usual = self.places.files_of(self.readers[0])[0]
        note = f"{self.path} hides {usual} and holds a copy of it: convert again after an edit"
        for report in self.reports:
            report.mark_adapted("", note, warning=True)
        return f"{self.job.mask(self.overridden_text)}\n\n{text}"

    def _fit(self, text: str, room: int, overflow: str, reports: list[ItemReport]) -> str:
        """Return as much of the text as fits in `room` bytes. The rest goes to `overflow`."""
        head, rest = _split(text, room)
        if not rest:
            return text
        rest = rebase_links(self.tree, rest, self.links_from, dirname(overflow))
        file = FileOutput(overflow, f"<!-- {SIGNATURE}. -->\n\n{rest}\n".encode())
        for report in reports:
            report.add_output(file)
            note = f"the instructions are over the size limit, and continue in {overflow}"
            report.mark_adapted("", note, warning=True)
        shown = self.job.display_path(overflow)
        pointer = f"These instructions continue in `{shown}`. Read that file first."
        return f"{pointer}\n\n{head}".rstrip("\n")

    def _add_output(self, text: str) -> None:
        if any(reader.spec.instructions.misreads_at_signs for reader in self.same_text_for):
            text = _escape_at_signs(text)
        block = BlockOutput(self.path or "", self.pack.source.name, text)
        for report in self.reports:
            if self.path:
                report.add_output(block)
                self._register(report, self.path)
            elif report.target.rules:
                name = slug(f"parley {self.folder or 'instructions'}")
                paths = [f"{self.folder}/**"] if self.folder else None
                write_rule(report, name, text, paths, self.links_from)
            elif report.target.instructions:
                report.leave_out("its file is part of the source for instructions", warning=True)
            else:
                report.leave_out("it has no file for instructions", warning=True)

    def _register(self, report: ItemReport, path: str) -> None:
        """Make the target read the file, and warn if the user's override hides it."""
        instruction_format = report.spec.instructions
        if instruction_format.register:
            instruction_format.register(report, path)
        if not instruction_format.override:
            return
        override = self.tree.path_beside(path, instruction_format.override)
        will_go = override in self.job.written and not users_text(self.pack, override)
        if path != override and self.tree.is_file(override) and not will_go:
            report.mark_adapted(
                "", f"{override} is read instead for as long as it exists", warning=True
            )


def _escape_at_signs(text: str) -> str:
    """Mark `@types/node` and its like as code, or Gemini CLI replaces it with an import error."""
    pieces = []
    start = 0
    for mention in imports.find_imports(text, in_comments=True):
        pieces += [text[start : mention.start], f"`{text[mention.start : mention.end]}`"]
        start = mention.end
    return "".join([*pieces, text[start:]])


def _size_with_crlf(text: str) -> int:
    return len(text.encode()) + text.count("\n")  # a teammate may check it out with CRLF


def _split(text: str, room: int) -> tuple[str, str]:
    """Split the text into what fits in `room` bytes and the rest, at a blank line outside code."""
    room -= _RESERVED_BYTES
    if _size_with_crlf(text) <= room:
        return text, ""
    cut = 0
    size = 0
    for gap in re.finditer(r"\n\n", markup.without_fences(text)):
        size += _size_with_crlf(text[cut : gap.end()])
        if size > room:
            break
        cut = gap.end()
    return text[:cut], text[cut:]
