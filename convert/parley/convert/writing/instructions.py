"""Instructions, rules and references. Several agents read one AGENTS.md, so it is written once."""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import filterfalse
from posixpath import dirname, join

from parley.convert import imports, markup
from parley.convert.layouts import Layout
from parley.convert.links import rebased
from parley.convert.pack import Item, Pack, slug
from parley.convert.spec import OVERFLOW, Fields
from parley.convert.storing.containers import PAR_HEADER, block_pattern
from parley.convert.storing.outputs import SIGNATURE, Block, File
from parley.convert.writing.job import Account, Job
from parley.core.errors import UsageError

_NO_LIMIT = 10**9
_MARKERS_AND_POINTER = 500


def write(job: Job) -> None:
    folders: dict[str, list[Item]] = defaultdict(list)
    for item in job.pack.of("instructions", "rule", "reference"):
        folders[item.fields.get("folder", "")].append(item)
    spent = 0
    for folder, items in sorted(folders.items()):
        readers: dict[str | None, list[Layout]] = defaultdict(list)
        avoided = _read_beside_the_source(job, folder)
        for target in sorted(job.audience, key=_reads_others_files):
            readers[_destination(job.pack, target, folder, readers, avoided)].append(target)
        for path, targets in readers.items():
            for group in [targets] if path else [[target] for target in targets]:
                if not any(target in job.targets for target in group):
                    continue
                size = _Sheet(job, path, group, folder).write(items, spent if folder else 0)
                if not folder and any(t.spec.instructions.limit_spans_folders for t in group):
                    spent = size


def scope_as_list(paths: list[str] | None) -> Fields:
    return {"paths": paths} if paths else {}


def joined_globs(paths: list[str]) -> str:
    return ",".join(glob for path in paths for glob in _without_braces(path))


def _reads_others_files(target: Layout) -> bool:
    return target.spec.instructions.reads_others_files


def _places(target: Layout, folder: str) -> list[str]:
    """The instruction files that a target reads in `folder`, the usual one first."""
    names = target.instructions
    if folder and _reads_others_files(target):
        names = tuple(name for name in names if "/" not in name)
    return [join(folder, name) for name in names]


def _read_beside_the_source(job: Job, folder: str) -> set[str]:
    """The files to keep out of, so that a target that reads them all gets the text only once.

    There are none unless each other target can do without them.
    """
    pack = job.pack
    shared = {p for t in filter(_reads_others_files, job.audience) for p in _places(t, folder)}
    others = list(filterfalse(_reads_others_files, job.audience))
    if job.keeps_usual_files or not _would_repeat(job, folder, shared):
        return set()
    if all(_has_another_file(pack, target, folder, shared) for target in others):
        return shared
    return set()


def _would_repeat(job: Job, folder: str, shared: set[str]) -> bool:
    """Whether writing the `shared` files would give their reader the same text twice."""
    pack = job.pack
    if any(pack.tree.is_file(path) and pack.holds(path) for path in shared):
        return True
    rule_folders = tuple(
        f"{place}/" for t in filter(_reads_others_files, job.audience) for place in t.rules
    )
    rules = [rule for rule in pack.of("rule") if "paths" not in rule.fields]
    if not folder and any(rule.path.startswith(rule_folders) for rule in rules):
        return True
    # Two copies count as one only while they are the same, byte for byte.
    others = filterfalse(_reads_others_files, job.audience)
    usual = shared & {path for target in others for path in _places(target, folder)[:1]}
    return len(usual) > 1 and any(_own_text(pack, path) for path in usual)


def _has_another_file(pack: Pack, target: Layout, folder: str, shared: set[str]) -> bool:
    """Whether a target can get all its instructions without a write to the `shared` files."""
    places = _places(target, folder)
    form = target.spec.instructions
    if not places or pack.holds(places[0]):
        return True
    if form.override and pack.tree.exists(places[0]):
        # The override hides the usual file, so it must be possible to copy that into it.
        override = join(folder, form.override)
        return not pack.tree.why_private(places[0], override)
    if folder and form.fallback and _own_text(pack, target.instructions[0]):
        return False  # with the usual file at the root, it does not look for its fallback
    return bool(set(places) - shared or target.rules)


def _own_text(pack: Pack, path: str) -> str:
    """What the user wrote in a file, around Parley's block."""
    with suppress(UsageError):  # there is none, or the plan will say what is wrong
        if not PAR_HEADER.match(text := pack.tree.text(path)):
            return block_pattern(pack.source.name).sub("", text)
    return ""


def _destination(
    pack: Pack,
    target: Layout,
    folder: str,
    chosen: dict[str | None, list[Layout]],
    avoided: set[str],
) -> str | None:
    places = [place for place in _places(target, folder) if not pack.holds(place)]
    if not _reads_others_files(target):
        places = [place for place in places if place not in avoided]
    # Links between the usual names make one file of them.
    places = [p if pack.bad_link(p) else pack.tree.real(p) or p for p in places]
    if _reads_others_files(target):  # one more would repeat them
        places.sort(key=lambda place: place not in chosen)
    return next(iter(places), None)


class _Sheet:
    """The text for one file. With no `path`, the target's usual files are all source."""

    def __init__(self, job: Job, path: str | None, readers: list[Layout], folder: str) -> None:
        self.job, self.pack, self.tree = job, job.pack, job.pack.tree
        self.path, self.readers, self.folder = path, readers, folder
        self.limit = min(reader.spec.instructions.limit or _NO_LIMIT for reader in readers)
        # Copilot reads every agent's file, but passes over one that is the same as another.
        alike = any(map(_reads_others_files, job.audience))
        self.neighbours = job.audience if alike else readers
        self.around = _own_text(self.pack, path) if path else ""
        self.link_folder = dirname(path) if path else folder
        self.hidden = self._hidden_text()
        self.reads = {reader.name: self._reads(reader) for reader in readers}
        self.seen = set.intersection(*self.reads.values())
        self.sections: list[str] = []
        self.pointers: list[str] = []
        self.accounts: list[Account] = []

    def write(self, items: list[Item], spent: int) -> int:
        for item in items:
            # A reader from an earlier run is kept in step: the file may point to others of its own.
            accounts = [self.job.account(reader, item) for reader in self.readers]
            if item.kind == "reference":
                self._reference(item, accounts)
            elif {"paths", "on request"} & item.fields.keys():
                self._scoped(item, accounts)
            else:
                self._always(item, accounts)
        index = ["## Further instructions\n\n" + "\n".join(self.pointers)] if self.pointers else []
        text = "\n\n".join([*self.sections, *index]).strip("\n")
        if text:
            text = self._with_preface(text)
            text = self._fit(text, self.limit - spent - _size(self.around))
            self._put(re.sub("(?m)^<!-- parley:", r" \g<0>", text) + "\n")
        return _size(text + self.around) + _MARKERS_AND_POINTER

    def _hidden_text(self) -> str:
        """The user's own text in the usual file, if writing this file would hide it."""
        override = self.readers[0].spec.instructions.override
        if not (override and self.path == join(self.folder, override)) or self.around.strip():
            return ""
        usual = _places(self.readers[0], self.folder)[0]
        return "" if self.pack.holds(usual) else _own_text(self.pack, usual).strip("\n")

    def _with_preface(self, text: str) -> str:
        if self.folder and self.link_folder != self.folder:
            text = f"These instructions apply to `{self.folder}/`.\n\n{text}"
        if not self.hidden:
            return text
        usual = _places(self.readers[0], self.folder)[0]
        note = f"{self.path} hides {usual} and holds a copy of it: convert again after an edit"
        for account in self.accounts:
            account.adapt("", note, warning=True)
        return f"{self.job.scrub(self.hidden)}\n\n{text}"

    def _has_own_copy(self, item: Item) -> bool:
        """Whether the user has already put the item's text in a file that each reader reads."""
        texts = [self.around, self.hidden]
        if len(self.readers) == 1 and not self.readers[0].spec.instructions.override:
            places = filterfalse(self.pack.holds, _places(self.readers[0], self.folder))
            texts += [_own_text(self.pack, path) for path in places]
        return any(f"\n{item.body.strip()}\n" in f"\n{text}\n" for text in texts)

    def _relink(self, text: str, folder: str) -> str:
        """Adjust the links of a text that was made for this file, for a file in `folder`."""
        return rebased(self.tree, text, join(self.link_folder, "file"), folder)

    def _write_rule(self, account: Account, name: str, text: str, paths: list[str] | None) -> None:
        _write_rule(account, name, self._relink(text, _rule_layout(account).rules[0]), paths)

    def _reads(self, target: Layout) -> set[str | None]:
        override = target.spec.instructions.override
        if override and self.path and self.path.endswith(override):
            return set()
        places = _places(target, self.folder)
        fallback = target.spec.instructions.fallback
        if fallback and places and self._is_absent(places[0]):
            places.append(join(self.folder, fallback))
        borrowed = tuple(f"{folder}/" for folder in target.rules[1:] if not self.folder)
        places += [rule.path for rule in self.pack.of("rule") if rule.path.startswith(borrowed)]
        return {self.tree.real(p) for p in places if self.tree.is_file(p) and self.pack.holds(p)}

    def _is_absent(self, path: str) -> bool:
        """Whether neither the user nor this conversion puts a file there."""
        is_avoided = path in _read_beside_the_source(self.job, self.folder)
        return is_avoided and not _own_text(self.pack, path)

    def _expansion(self, item: Item, accounts: list[Account]) -> tuple[str, list[str]]:
        if not self.pack.has_imports:
            return rebased(self.tree, item.body, item.path, self.link_folder).strip("\n"), []
        expansion = imports.Expansion(self.tree, item.path, item.body, self.seen, self.link_folder)
        for account in accounts:
            if expansion.files:
                account.adapt("imports", "written out in full")
            for refusal in expansion.refused:
                account.drop("imports", f"{refusal}, so it is not copied", warning=True)
        return expansion.text, expansion.direct

    def _always(self, item: Item, accounts: list[Account]) -> None:
        text, imported = self._expansion(item, accounts)
        real = self.tree.real(item.path)
        if real in self.seen or self._has_own_copy(item):
            followed = all(reader.spec.instructions.follows_imports for reader in self.readers)
            followed &= item.kind != "rule"  # Copilot follows none in another agent's rules
            text = "" if followed else "\n\n".join(filter(None, imported))
        for account in accounts:
            account.carry("folder")
            if not text.strip():
                account.notes.clear()
                account.in_place()
            elif real in self.reads[account.target.name] and real not in self.seen:
                twice = f"it is read twice: in place, and in {self.path}, which others need"
                if self.job.keeps_usual_files:
                    twice += ". With --to all they get files of their own"
                account.adapt("", twice, warning=True)
        if text.strip():
            self._include(text, accounts)

    def _scoped(self, rule: Item, accounts: list[Account]) -> None:
        text, imported = self._expansion(rule, accounts)
        paths = rule.fields.get("paths")
        native = [reader for reader in self.readers if reader.rules and paths]
        for account in accounts:
            if account.target not in native:
                continue
            if self.tree.real(rule.path) in self.reads[account.target.name] and not imported:
                account.in_place(["paths"])
            else:
                account.carry("paths")
                self._write_rule(account, rule.slug, self._fit_rule(account, text), paths)
        if len(native) == len(self.readers):
            return
        accounts = [account for account in accounts if account.target not in native]
        when = f"working on {', '.join(f'`{path}`' for path in paths)}" if paths else ""
        for account in accounts:
            account.carry("folder")
            account.adapt(
                "paths" if paths else "on request", "said in words, for the model to heed"
            )
        if paths and not any(reader.rules for reader in self.neighbours):
            self._include(f"## When {when}\n\n{text}", accounts)
            return
        # Written out here, it would reach the readers that have real rules twice.
        path = f"{OVERFLOW}/rules/{rule.slug}.md"
        self.pointers.append(self._pointer(path, f"before {when}" if paths else rule.description))
        self.accounts += accounts
        text = self._relink(text, dirname(path))
        for account in accounts:
            account.write(path, f"<!-- {account.remark} -->\n\n{account.clean(text)}\n")

    def _reference(self, item: Item, accounts: list[Account]) -> None:
        self.pointers.append(self._pointer(item.path, item.description))
        self.accounts += accounts
        for account in accounts:
            account.adapt("", "listed in the instructions, and read where it is")

    def _pointer(self, path: str, about: str) -> str:
        return f"- Read `{self.job.shown(path)}`: {self.job.scrub(' '.join(about.split()))}"

    def _include(self, text: str, accounts: list[Account]) -> None:
        for account in accounts:
            account.clean(text)
        self.sections.append(self.job.scrub(text))
        self.accounts += accounts

    def _fit(self, text: str, room: int) -> str:
        head, rest = _split(text, room)
        if not rest:
            return text
        path = f"{OVERFLOW}/{slug(self.path or self.readers[0].name)}-continued.md"
        return self._continue(head, rest, path, self.accounts)

    def _fit_rule(self, account: Account, text: str) -> str:
        form = account.spec.rules
        text = account.clean(text)
        head, rest = _split(text, (form and form.limit) or _NO_LIMIT)
        path = f"{OVERFLOW}/rules/{account.item.slug}-continued.md"
        return self._continue(head, rest, path, [account]) if rest else text

    def _continue(self, head: str, rest: str, path: str, accounts: list[Account]) -> str:
        rest = self._relink(rest, dirname(path))
        file = File(path, f"<!-- {SIGNATURE}. -->\n\n{rest}\n".encode())
        for account in accounts:
            account.put(file)
            text = f"the instructions are over the size limit, and continue in {path}"
            account.adapt("", text, warning=True)
        pointer = f"These instructions continue in `{self.job.shown(path)}`. Read that file first."
        return f"{pointer}\n\n{head}".rstrip("\n")

    def _put(self, text: str) -> None:
        if any(reader.spec.instructions.trips_on_at_signs for reader in self.neighbours):
            text = _without_false_imports(text)
        block = Block(self.path or "", self.pack.source.name, text)
        for account in self.accounts:
            target = account.target
            if self.path:
                account.put(block)
                self._register(account, self.path)
            elif target.rules:
                paths = [f"{self.folder}/**"] if self.folder else None
                self._write_rule(
                    account, slug(f"parley {self.folder or 'instructions'}"), text, paths
                )
            else:
                reason = (
                    "its file is part of the source" if target.instructions else "it has no file"
                )
                account.skip(f"{reason} for instructions", warning=True)

    def _register(self, account: Account, path: str) -> None:
        form = account.spec.instructions
        if form.register:
            form.register(account, path)
        override = form.override and self.tree.beside(path, form.override)
        if override and path != override and self.tree.is_file(override):
            account.adapt("", f"{override} is read instead for as long as it exists", warning=True)


def _rule_layout(account: Account) -> Layout:
    """Whose folder gets the rule. An agent that reads another target's rules shares that copy."""
    shared = (t for t in account.job.audience if set(t.rules[:1]) & set(account.target.rules[1:]))
    return next(shared, account.target)


def _write_rule(account: Account, name: str, text: str, paths: list[str] | None) -> None:
    layout = _rule_layout(account)
    form = layout.spec.rules
    assert form
    fields: Fields = {}
    if (
        form.has_description
        and account.item.name == name
        and account.item.fields.get("description")
    ):
        fields["description"] = account.described()
    fields |= form.scope(paths)
    remark = account.remark if account.item.slug == name else f"{SIGNATURE}."
    account.write(f"{layout.rules[0]}/{name}{form.suffix}", markup.page(fields, text, remark))


def _without_braces(glob: str) -> list[str]:
    """In a list joined by commas, `*.{ts,tsx}` would fall apart."""
    globs = [glob]
    while len(globs) < 256 and (braces := re.search(r"\{([^{}]*)\}", globs[0])):
        first = globs.pop(0)
        globs += [first.replace(braces[0], choice, 1) for choice in braces[1].split(",")]
    return globs


def _without_false_imports(text: str) -> str:
    """Text stays text. Gemini CLI even replaces `@types/node` with an error: no such file."""
    pieces, start = [], 0
    for mention in imports.mentions(text, in_comments=True):
        pieces += [text[start : mention.start], f"`{text[mention.start : mention.end]}`"]
        start = mention.end
    return "".join([*pieces, text[start:]])


def _size(text: str) -> int:
    return len(text.encode()) + text.count("\n")  # a teammate may check it out with CRLF


def _split(text: str, room: int) -> tuple[str, str]:
    """As much as fits, up to a blank line outside code, and the rest."""
    room -= _MARKERS_AND_POINTER
    if _size(text) <= room:
        return text, ""
    cut = size = 0
    for gap in re.finditer(r"\n\n", markup.without_fences(text)):
        size += _size(text[cut : gap.end()])
        if size > room:
            break
        cut = gap.end()
    return text[:cut], text[cut:]
