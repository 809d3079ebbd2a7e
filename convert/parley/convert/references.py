"""Mentions of a pack's commands, skills, subagents and files, and whether they lead anywhere."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from posixpath import basename, normpath
from typing import Literal
from urllib.parse import unquote

from parley.convert import imports
from parley.convert.built_in_names import is_built_in
from parley.convert.markup import without_code, without_fences
from parley.convert.pack import Item, Pack, Problem, listed

Sort = Literal["command", "skill", "subagent", "file"]
# Of a mention that leads nowhere: `sure` is an error, `likely` a warning, and `maybe` is prose
# unless it is nearly a real name.
Certainty = Literal["sure", "likely", "maybe"]

_SYSTEM_FOLDERS = re.compile(
    r"(?:api|app|bin|boot|data|etc|home|lib|media|mnt|opt|path|private|proc|root|run|sbin|srv|sys"
    r"|tmp|usr|var|workspace|health|dev(?=$|/(?:null|std|tty|zero|u?random|fd|shm|tcp)))(?:/|$)"
)
_PLACEHOLDER = re.compile(
    r"(?i)(?:^|[/:])(?:my|your|example|some|new)[-_]|(?:^|[-/:_])(?:name|foo|bar|xxx?)(?:$|[./])"
    r"|^(?:namespace:)?command$"
)
_COMMAND = re.compile(
    r"/(?<![^\s`(\"'*\[]/)([a-z][\w-]*+(?:[:/][a-z\d][\w-]*+)*+)(?![/*<{\[]|\.\w|:[^\s])"
)
_INVOKED = re.compile(
    r"(?i)\b(?<!not )(?<!n't )(?<!never )(?:re-?)?"
    r"(?:run|runs|running|use|using|invoke|type|execute|try):? [`*]*$"
)
_HTTP_METHOD = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE) +$")
_HEADING = re.compile("#+ .{0,200}")
_EXAMPLE = re.compile(
    r"(?i)\b(?:examples?|e\.g|for instance|such as|imagine|suppose|hypothetical)\b"
    r"|\b(?:an?|a single|new|like|called|named) [`*/]+$"
)
_GUIDE = re.compile(
    r"(?i)\b(?:writ|creat|author|develop|build|design)(?:e|es|s|ing)? (?:[\w-]+ ){0,3}"
    r"(?:skill|command|subagent|agent|plugin)s?\b"
)
_MODEL = re.compile(
    r"(?:claude-)?(?:[\d-]+-)?(?:haiku|sonnet|opus|fable)(?:-\d+)*|(?:gpt|gemini)-\d[\w-]*|o\d(?:-mini)?"
)
_NOUN = re.compile(r"[`*]* (?:slash )?(\w+)")
_NOT_COMMANDS = re.compile("endpoint|route|path|folder|director|page|prefix|url|flag|as$")
_NAMED = re.compile(r"(\*\*|`)([a-z][\w-]*)\1 (skill|subagent|agent|persona)\b")
# A word that says what sort of agent or skill is meant, or which product, and is not its name.
_DESCRIPTIVE = re.compile(
    r".+-(?:only|based|level|specific|facing|scoped|side|party|running|lived|driven|purpose|wide)"
    r"|(?:non|per|multi|cross)-.+|built-in|read-write|user-\w+(?:ed|able)"
    r"|main|default|current|parent|child|primary|root|background|active|custom|local|remote|same"
    r"|other|first|last|next|previous|right|wrong|correct|relevant|appropriate|calling|readonly"
    r"|claude(?:-code)?|codex|gemini(?:-cli)?|copilot|cursor|opencode|qwen|kimi|ssh|gpg|user"
)
_SENDS_READER = re.compile(
    r"(?i)\b(?:us(?:e|es|ing)|ask|invoke|spawn|launch|run|call|load|see|dispatch|follow|consult"
    r"|apply|activate|start|try|have|let|to|with|via|by)\b[^.!?\n]*$"
)
_AT_AGENT = re.compile(r"@(?<!\w@)agent-([\w-]*\w)")
_LINK = re.compile(r"\]\((?![a-z]+:|[#/~<$])([^\s()#?{*]+\.\w+)[^\s()]*\)")


@dataclass(frozen=True)
class Reference:
    sort: Sort
    name: str  # as it is written
    start: int
    certainty: Certainty
    target: str | None  # the file that it leads to

    @property
    def end(self) -> int:
        return self.start + len(self.name)


class Index:
    """All that can be mentioned. `external` are globs of names that something else provides."""

    def __init__(self, pack: Pack, external: Collection[str] = ()) -> None:
        self.pack, self._external = pack, [name.lstrip("/") for name in external]
        skills = {item.name: item for item in pack.of("skill")}
        self.names: dict[Sort, dict[str, Item]] = {
            "command": {item.name: item for item in pack.of("command")} | skills,
            "skill": skills,
            "subagent": {item.name: item for item in pack.of("subagent")},
        }
        for named in self.names.values():
            named |= {item.full_name: item for item in named.values() if item.full_name}
        self._namespaces = {name.partition(":")[0] for name in self.names["command"] if ":" in name}
        self._aliases: dict[tuple[Sort, str], Item] = {}
        for sort, items in self.names.items():
            for name, item in items.items():
                stem = basename(item.path).rpartition(".")[0]
                for alias in (item.slug, stem, str(item.fields.get("name", name))):
                    self._aliases[sort, alias] = item
        home = re.escape(pack.source.home)
        self._path = re.compile(
            rf"{home}/(?<![\w~/]/{home}/)(?<![\w-]{home}/)(?:agents|references|skills|commands|rules|hooks)/"
            r"(?![\w./-]*+[*<{\[$])[\w./-]*\w"
        )
        self._suggestions: dict[tuple[Sort, str, int], str | None] = {}

    def references(self, item: Item) -> list[Reference]:
        text, prose = item.text, without_fences(item.text)
        found = [*self._commands(text, prose), *self._named(item, prose), *self._files(item, prose)]
        return sorted({r.start: r for r in found}.values(), key=lambda reference: reference.start)

    def problems(self, item: Item) -> Iterator[Problem]:
        dead = [reference for reference in self.references(item) if reference.target is None]
        starts = [0, *(m.end() for m in re.finditer("\n", item.text))] if dead else []
        for reference in dead:
            sort, name = reference.sort, reference.name
            if self._is_provided(reference):
                continue
            suggestion = self._suggest(item, reference)
            if reference.certainty == "maybe" and not suggestion:
                continue
            slash = "/" * (sort == "command")
            hint = f"Did you mean {slash}{suggestion}?" if suggestion else "Add it, or remove this."
            line = bisect_right(starts, reference.start)
            is_error = reference.certainty != "likely" and not self._may_be_made_up(
                item, reference, suggestion
            )
            yield Problem(
                item.path,
                f"There is no {sort} {slash}{name}. {hint}",
                "error" if is_error else "warning",
                line,
                reference.start - starts[line - 1] + 1,
                len(name),
                suggestion,
            )

    @cached_property
    def paths(self) -> list[str]:
        items = self.pack.items
        files = [item.path for item in items] + [a.path for item in items for a in item.attachments]
        return list(dict.fromkeys(files))

    def _find(self, sort: Sort, name: str) -> str | None:
        name = name.replace("/", ":")
        for spelling in (name, name.removeprefix("project:"), name.removeprefix("skill:")):
            if item := self.names[sort].get(spelling) or self._aliases.get((sort, spelling)):
                return item.path
        return None

    def _commands(self, text: str, prose: str) -> Iterator[Reference]:
        for match in _COMMAND.finditer(text):
            name, at = match[1], match.start()
            target, in_code = self._find("command", name), prose[at] == " "
            noun = _NOUN.match(text, match.end())
            ours = re.split("[:/]", name)[0] in {*self._namespaces, "project"}
            before = text[max(0, at - 20) : at]
            called = noun and noun[1] == "command" and not re.search(r"\b[Aa] [`*]*$", before)
            invoked = called or _INVOKED.search(before)
            opens_line = not text[text.rfind("\n", 0, at) + 1 : at].strip()
            if not target and (
                _SYSTEM_FOLDERS.match(name)
                or _HTTP_METHOD.search(before)
                or (noun and _NOT_COMMANDS.match(noun[1]))
                or (in_code and ":" not in name and not opens_line)
                or ("/" in name and not (ours or invoked))
                or self.pack.tree.exists(name)
            ):
                continue
            certainty: Certainty = "likely" if ":" in name else "maybe"
            if (ours and re.search("[:/]", name)) or (invoked and not in_code):
                certainty = "sure"
            yield Reference("command", name, match.start(1), certainty, target)

    def _named(self, item: Item, prose: str) -> Iterator[Reference]:
        for match in _NAMED.finditer(prose) if re.search("[*`] [sap]", prose) else ():
            sort: Sort = "skill" if match[3] == "skill" else "subagent"
            certainty = self._certainty_of_name(sort, match)
            # Authors are loose with these nouns.
            target = next(
                filter(None, (self._find(s, match[2]) for s in (sort, *self.names))), None
            )
            if target or not _MODEL.fullmatch(match[2]):  # an agent is often called by its model
                yield Reference(sort, match[2], match.start(2), certainty, target)
        for match in _AT_AGENT.finditer(prose):
            yield Reference(
                "subagent", match[1], match.start(1), "sure", self._find("subagent", match[1])
            )
        keys: dict[str, Sort] = {"skills": "skill", "agent": "subagent"}
        for key, sort in keys.items():
            for name in listed(item.fields.get(key)):
                place = re.search(rf"(?ms)^{key}:.*?(?<![\w-])({re.escape(name)})", item.text)
                if place and re.fullmatch(r"[\w-]+", name):
                    yield Reference(sort, name, place.start(1), "sure", self._find(sort, name))

    def _certainty_of_name(self, sort: Sort, match: re.Match[str]) -> Certainty:
        """How sure it is that a phrase such as "the `x` agent" names something in the pack."""
        name = match[2]
        before = match.string[max(0, match.start() - 80) : match.start()]
        looks_like_a_name = "-" in name or before.lower().endswith("the ")
        if _DESCRIPTIVE.fullmatch(name) or not looks_like_a_name:
            return "maybe"
        if _SENDS_READER.search(before) or _nearest(name, list(self.names[sort]), 2):
            return "sure"
        return "likely"

    def _files(self, item: Item, prose: str) -> Iterator[Reference]:
        tree = self.pack.tree

        def file(name: str, at: int, certainty: Certainty, *paths: str) -> Iterator[Reference]:
            target = next(filter(tree.exists, paths), None)
            if target or not tree.why_private(paths[0], item.path):  # each clone has its own
                yield Reference("file", name, at, certainty, target)

        comments = [at for m in re.finditer(r"(?s)<!--.*?(?:-->|\Z)", prose) for at in m.span()]
        for match in self._path.finditer(item.text):
            # Code blocks and comments hold examples, and hooks keep files that only a run creates.
            at = match.start()
            unsure = prose[at] == " " or bisect_right(comments, at) % 2 or "/hooks/" in match[0]
            certainty: Certainty = "likely" if unsure else "sure"
            yield from file(match[0], at, certainty, match[0], f"{match[0]}.md")
        if "](" in prose:
            for match in _LINK.finditer(without_code(prose)):
                # Only a skill is sure to ship what it links to. Others show templates.
                ships = item.kind in ("skill", "instructions") and ".." not in match[1]
                certainty = "sure" if ships else "likely"
                path = unquote(match[1])
                yield from file(
                    match[1],
                    match.start(1),
                    certainty,
                    tree.beside(item.path, path),
                    normpath(path),
                )
        if item.kind in ("instructions", "rule") and self.pack.has_imports:
            for mention in imports.mentions(item.text):
                path = imports.imported(tree, item.path, mention.name)
                if tree.is_file(path) or re.search(r"\.(md|txt|json|ya?ml|toml)$", path):
                    yield from file(mention.written, mention.start + 1, "sure", path)

    def _may_be_made_up(self, item: Item, reference: Reference, suggestion: str | None) -> bool:
        """Whether a dead mention may be an example, or name what is not this pack's to have."""
        text, start = item.text, reference.start
        line = text[text.rfind("\n", 0, start) + 1 : start]
        heading = _HEADING.match(text, text.rfind("\n#", 0, start) + 1)
        if _EXAMPLE.search(line[-200:]) or (heading and _EXAMPLE.search(heading[0])):
            return True
        if item.kind != "instructions" and f"/{self.pack.source.home}/" in item.path:
            return True  # a subfolder has commands and subagents that were not read
        if suggestion:
            return False
        is_guide = item.kind != "instructions" and _GUIDE.search(
            f"{item.name.replace('-', ' ')}. {item.description}"
        )
        # A plugin runs in other people's projects, so only its own files must be here.
        is_own = reference.sort == "file" and not reference.name.startswith(self.pack.source.home)
        return bool(is_guide or (item.full_name and not is_own))

    def _is_provided(self, reference: Reference) -> bool:
        name = reference.name
        return (
            is_built_in(reference.sort, name)
            or name.startswith("mcp__")
            or _PLACEHOLDER.search(name) is not None
            or any(fnmatchcase(name, glob) for glob in self._external)
        )

    def _suggest(self, item: Item, reference: Reference) -> str | None:
        sort, name = reference.sort, reference.name
        if sort == "file" and not name.startswith(self.pack.source.home):
            folder, tree = name[: name.rfind("/") + 1], self.pack.tree
            beside = tree.children(tree.beside(item.path, folder or "."))
            moved = (a.name for a in item.attachments if basename(a.name) == basename(name))
            return next(moved, None) or _nearest(name, [folder + basename(p) for p in beside], 3)
        # A word in prose must be one slip away from a name. A sure mention may be further.
        slips = int(len(name) > 4) if reference.certainty == "maybe" else 2 + len(name) // 12
        if (key := (sort, name, slips)) not in self._suggestions:
            choices = self.paths if sort == "file" else list(self.names[sort])
            name = name.replace("/", ":") if sort == "command" else name
            folder, colon, last = name.rpartition(":")
            moved = (c for c in choices if c.endswith((f":{last}", f"{folder}-{last}")))
            near = _nearest(name, choices, slips)
            self._suggestions[key] = near or (next(moved, None) if colon else None)
        return self._suggestions[key]


def _nearest(name: str, choices: list[str], slips: int) -> str | None:
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extractOne

    found = extractOne(name, choices, scorer=OSA.distance, score_cutoff=slips)
    return found[0] if found else None
