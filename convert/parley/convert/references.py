"""Finding references to commands, skills, subagents and files, and checking that they exist."""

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
from parley.convert.pack import Item, Pack, Problem, as_list

ReferenceKind = Literal["command", "skill", "subagent", "file"]
# How sure it is that some text is a reference. If it leads nowhere, `sure` is an error and `likely`
# a warning, and `maybe` is ignored unless it is nearly a real name.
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
    """A name or a path in an item's text. `start` is an offset into the text."""

    kind: ReferenceKind
    name: str  # as it is written
    start: int
    certainty: Certainty
    target: str | None  # the file that it leads to

    @property
    def end(self) -> int:
        return self.start + len(self.name)


class ReferenceIndex:
    """The names and files that a pack has, for resolving references.

    `external` are globs of names that something else provides.
    """

    def __init__(self, pack: Pack, external: Collection[str] = ()) -> None:
        self.pack = pack
        self._external = [name.lstrip("/") for name in external]
        skills = {item.name: item for item in pack.items_of("skill")}
        self.names: dict[ReferenceKind, dict[str, Item]] = {
            "command": {item.name: item for item in pack.items_of("command")} | skills,
            "skill": skills,
            "subagent": {item.name: item for item in pack.items_of("subagent")},
        }
        for named in self.names.values():
            named |= {item.full_name: item for item in named.values() if item.full_name}
        self._namespaces = {name.partition(":")[0] for name in self.names["command"] if ":" in name}
        self._aliases: dict[tuple[ReferenceKind, str], Item] = {}
        for kind, items in self.names.items():
            for name, item in items.items():
                stem = basename(item.path).rpartition(".")[0]
                for alias in (item.slug, stem, str(item.fields.get("name", name))):
                    self._aliases[kind, alias] = item
        home = re.escape(pack.source.home)
        self._path = re.compile(
            rf"{home}/(?<![\w~/]/{home}/)(?<![\w-]{home}/)(?:agents|references|skills|commands|rules|hooks)/"
            r"(?![\w./-]*+[*<{\[$])[\w./-]*\w"
        )
        self._suggestions: dict[tuple[ReferenceKind, str, int], str | None] = {}

    def references(self, item: Item) -> list[Reference]:
        """Every reference in an item's text, in order."""
        text = item.text
        prose = without_fences(item.text)
        found = [*self._commands(text, prose), *self._named(item, prose), *self._files(item, prose)]
        return sorted({r.start: r for r in found}.values(), key=lambda reference: reference.start)

    def problems(self, item: Item) -> Iterator[Problem]:
        """A problem for each reference in an item that leads nowhere."""
        dead = [reference for reference in self.references(item) if reference.target is None]
        starts = [0, *(m.end() for m in re.finditer("\n", item.text))] if dead else []
        for reference in dead:
            kind = reference.kind
            name = reference.name
            if self._is_external(reference):
                continue
            suggestion = self._suggest(item, reference)
            if reference.certainty == "maybe" and not suggestion:
                continue
            slash = "/" if kind == "command" else ""
            hint = f"Did you mean {slash}{suggestion}?" if suggestion else "Add it, or remove this."
            line = bisect_right(starts, reference.start)
            is_error = reference.certainty != "likely" and not self._may_be_made_up(
                item, reference, suggestion
            )
            yield Problem(
                item.path,
                f"There is no {kind} {slash}{name}. {hint}",
                "error" if is_error else "warning",
                line,
                reference.start - starts[line - 1] + 1,
                len(name),
                suggestion,
            )

    @cached_property
    def paths(self) -> list[str]:
        """The paths of all the pack's files."""
        items = self.pack.items
        files = [item.path for item in items] + [a.path for item in items for a in item.attachments]
        return list(dict.fromkeys(files))

    def _find(self, kind: ReferenceKind, name: str) -> str | None:
        """The path of the item that has this name or alias."""
        name = name.replace("/", ":")
        for spelling in (name, name.removeprefix("project:"), name.removeprefix("skill:")):
            if item := self.names[kind].get(spelling) or self._aliases.get((kind, spelling)):
                return item.path
        return None

    def _commands(self, text: str, prose: str) -> Iterator[Reference]:
        """Find `/name` references. `prose` is the text with its code blocks blanked."""
        for match in _COMMAND.finditer(text):
            name = match[1]
            at = match.start()
            target = self._find("command", name)
            in_code = prose[at] == " "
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
        """Find skills and subagents named in a phrase, after `@agent-` or in front matter."""
        for match in _NAMED.finditer(prose) if re.search("[*`] [sap]", prose) else ():
            kind: ReferenceKind = "skill" if match[3] == "skill" else "subagent"
            certainty = self._certainty_of_name(kind, match)
            # Authors often call a skill an agent, or the other way round.
            target = next(
                filter(None, (self._find(s, match[2]) for s in (kind, *self.names))), None
            )
            if target or not _MODEL.fullmatch(match[2]):  # an agent is often called by its model
                yield Reference(kind, match[2], match.start(2), certainty, target)
        for match in _AT_AGENT.finditer(prose):
            yield Reference(
                "subagent", match[1], match.start(1), "sure", self._find("subagent", match[1])
            )
        keys: dict[str, ReferenceKind] = {"skills": "skill", "agent": "subagent"}
        for key, kind in keys.items():
            for name in as_list(item.fields.get(key)):
                place = re.search(rf"(?ms)^{key}:.*?(?<![\w-])({re.escape(name)})", item.text)
                if place and re.fullmatch(r"[\w-]+", name):
                    yield Reference(kind, name, place.start(1), "sure", self._find(kind, name))

    def _certainty_of_name(self, kind: ReferenceKind, match: re.Match[str]) -> Certainty:
        """How sure it is that a phrase such as "the `x` agent" names something in the pack."""
        name = match[2]
        before = match.string[max(0, match.start() - 80) : match.start()]
        looks_like_a_name = "-" in name or before.lower().endswith("the ")
        if _DESCRIPTIVE.fullmatch(name) or not looks_like_a_name:
            return "maybe"
        if _SENDS_READER.search(before) or _nearest_name(name, list(self.names[kind]), 2):
            return "sure"
        return "likely"

    def _files(self, item: Item, prose: str) -> Iterator[Reference]:
        """Find paths into the source's folder, relative links and imports."""
        tree = self.pack.tree

        def file(name: str, at: int, certainty: Certainty, *paths: str) -> Iterator[Reference]:
            target = next(filter(tree.exists, paths), None)
            if target or not tree.why_private(paths[0], item.path):  # each clone has its own
                yield Reference("file", name, at, certainty, target)

        comments = [at for m in re.finditer(r"(?s)<!--.*?(?:-->|\Z)", prose) for at in m.span()]
        for match in self._path.finditer(item.text):
            # Code blocks and comments hold examples, and hooks keep files that only a run creates.
            at = match.start()
            in_code = prose[at] == " "
            in_comment = bisect_right(comments, at) % 2 == 1
            unsure = in_code or in_comment or "/hooks/" in match[0]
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
                    tree.path_beside(item.path, path),
                    normpath(path),
                )
        if item.kind in ("instructions", "rule") and self.pack.has_imports:
            for mention in imports.find_imports(item.text):
                path = imports.resolve_import(tree, item.path, mention.name)
                if tree.is_file(path) or re.search(r"\.(md|txt|json|ya?ml|toml)$", path):
                    yield from file(mention.written, mention.start + 1, "sure", path)

    def _may_be_made_up(self, item: Item, reference: Reference, suggestion: str | None) -> bool:
        """Whether a dead reference may be an example, or may name something outside this pack."""
        text = item.text
        start = reference.start
        line = text[text.rfind("\n", 0, start) + 1 : start]
        heading = _HEADING.match(text, text.rfind("\n#", 0, start) + 1)
        if _EXAMPLE.search(line[-200:]) or (heading and _EXAMPLE.search(heading[0])):
            return True
        if item.kind != "instructions" and f"/{self.pack.source.home}/" in item.path:
            return True  # a subfolder has commands and subagents that were not read
        if suggestion:
            return False
        if self._may_be_from_a_plugin(reference):
            return True
        is_guide = item.kind != "instructions" and _GUIDE.search(
            f"{item.name.replace('-', ' ')}. {item.description}"
        )
        # A plugin runs in other people's projects, so only its own files must be here.
        is_own = reference.kind == "file" and not reference.name.startswith(self.pack.source.home)
        return bool(is_guide or (item.full_name and not is_own))

    def _may_be_from_a_plugin(self, reference: Reference) -> bool:
        """Whether the pack's settings turn on plugins, and the name could be one of theirs."""
        if reference.kind == "file" or re.split("[:/]", reference.name)[0] in self._namespaces:
            return False
        return any(item.name == "enabledPlugins" for item in self.pack.items_of("other"))

    def _is_external(self, reference: Reference) -> bool:
        """Whether a name is built in, a placeholder, or declared as provided by something else."""
        name = reference.name
        return (
            is_built_in(reference.kind, name)
            or name.startswith("mcp__")
            or _PLACEHOLDER.search(name) is not None
            or any(fnmatchcase(name, glob) for glob in self._external)
        )

    def _suggest(self, item: Item, reference: Reference) -> str | None:
        """The existing name that a dead reference most likely means, if one is near."""
        kind = reference.kind
        name = reference.name
        if kind == "file" and not name.startswith(self.pack.source.home):
            folder = name[: name.rfind("/") + 1]
            tree = self.pack.tree
            beside = tree.children(tree.path_beside(item.path, folder or "."))
            moved = (a.name for a in item.attachments if basename(a.name) == basename(name))
            return next(moved, None) or _nearest_name(
                name, [folder + basename(p) for p in beside], 3
            )
        # A word in prose must be one typing error away from a name. A sure mention may be further.
        if reference.certainty == "maybe":
            max_edits = 1 if len(name) > 4 else 0
        else:
            max_edits = 2 + len(name) // 12
        if (key := (kind, name, max_edits)) not in self._suggestions:
            choices = self.paths if kind == "file" else list(self.names[kind])
            name = name.replace("/", ":") if kind == "command" else name
            folder, colon, last = name.rpartition(":")
            moved = (c for c in choices if c.endswith((f":{last}", f"{folder}-{last}")))
            near = _nearest_name(name, choices, max_edits)
            self._suggestions[key] = near or (next(moved, None) if colon else None)
        return self._suggestions[key]


def _nearest_name(name: str, choices: list[str], max_edits: int) -> str | None:
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extractOne

    found = extractOne(name, choices, scorer=OSA.distance, score_cutoff=max_edits)
    return found[0] if found else None
