"""Parsing and rendering a command's body, with its placeholders for arguments, output and files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from parley.convert.markup import without_code, without_fences


@dataclass(frozen=True)
class Placeholder:
    """A place in a command's body that the agent fills in when the command runs."""

    kind: Literal["arguments", "argument", "shell", "file"]
    index: int = 0  # of an argument, from 0
    path: str = ""
    command: "tuple[BodyPart, ...]" = ()


BodyPart = str | Placeholder

_DOLLARS = re.compile(
    r"\\\$(?=\d|ARGUMENTS)|\$ARGUMENTS(?:\[(?P<index>\d{1,2})\])?|\$(?P<digit>\d)(?!\w|[.,]\d)"
    r"|\$(?P<name>[A-Za-z_]\w*)|!(?<![^\s(\"'=:]!)`(?P<shell>[^`\n]+)`"
    r"|@(?<!\S@)(?P<path>[\w./-]*\w)"
)
_AWK = re.compile(r"awk\b[^'\n]{0,80}'[^']*'")


def parse_dollars(
    body: str, is_file: Callable[[str], bool], *, first: int, names: Sequence[str], declared: bool
) -> list[BodyPart]:
    """Parse Claude Code's and opencode's syntax. Arguments are numbered from `first`.

    A price, an awk field and a shell function's `$1` look like arguments. Unless the command has
    `declared` arguments, a number is one only outside code blocks and counting up from the start.
    """
    prose = without_code(body) if "@" in body else body
    digits: set[int] = set()
    if re.search(r"\$\d", body):
        visible = _AWK.sub(lambda m: " " * len(m[0]), body if declared else without_fences(body))
        found = [(m.start(), int(m["digit"])) for m in _DOLLARS.finditer(visible) if m["digit"]]
        used = {number for _, number in found} | {0}
        digits = {at for at, n in found if n >= first and (declared or used >= set(range(n)))}

    def part(match: re.Match[str]) -> BodyPart:
        if match["shell"]:
            return Placeholder("shell", command=tuple(split(*match.span("shell"))))
        if match["path"]:
            live = is_file(match["path"]) and prose[match.start()] == "@"
            return Placeholder("file", path=match["path"]) if live else match[0]
        if match["digit"]:
            live = match.start() in digits
            return Placeholder("argument", int(match["digit"]) - first) if live else match[0]
        if match["name"]:
            live = match["name"] in names
            return Placeholder("argument", names.index(match["name"])) if live else match[0]
        if match["index"]:
            return Placeholder("argument", int(match["index"]))
        return "$" if match[0] == "\\$" else Placeholder("arguments")

    def split(start: int, end: int) -> list[BodyPart]:
        parts: list[BodyPart] = []
        for match in _DOLLARS.finditer(body, start, end):
            parts += [body[start : match.start()], part(match)]
            start = match.end()
        return _merge_text([*parts, body[start:end]])

    return split(0, len(body))


def parse_braces(body: str, signs: str = "!@") -> list[BodyPart]:
    """Parse Gemini CLI's and Qwen Code's syntax. `signs` are the insertions to look for."""
    parts: list[BodyPart] = []
    start = 0
    closings = _closing_braces(body)
    while match := re.compile(rf"\{{\{{args\}}\}}|[{signs}]\{{").search(body, start):
        parts.append(body[start : match.start()])
        start = match.end()
        if match[0] == "{{args}}":
            parts.append(Placeholder("arguments"))
        elif (end := closings.get(start)) is None:
            parts.append(match[0])
        else:
            inner = body[start:end].strip()
            start = end + 1
            if match[0] == "!{":
                parts.append(Placeholder("shell", command=tuple(parse_braces(inner, "@"))))
            else:
                parts.append(Placeholder("file", path=inner))
    return _merge_text([*parts, body[start:]])


def without_shell(text: str) -> str:
    """Break up each shell insertion, so that Claude Code runs no command from the text."""
    return re.sub(r"(?<!\S)!`", "! `", text)


class PlainRenderer:
    """Renders a body with its placeholders in words. Subclasses use an agent's own syntax."""

    def __init__(self, parts: Sequence[BodyPart]) -> None:
        self.changes: dict[str, str] = {}  # what had to be said in another way, and how
        self.risks: dict[str, str] = {}  # what may act differently, to warn of
        self._needs_legend = False
        self.text = self._join(parts)
        if self._needs_legend:
            self.text = f"{self.text.rstrip()}\n\n{self.legend()}\n"

    def literal(self, text: str) -> str:
        return text

    def arguments(self) -> str:
        return self._in_words("<arguments>")

    def argument(self, index: int) -> str:
        return self._in_words(f"<argument {index + 1}>")

    def shell(self, command: str) -> str:
        self.changes["shell"] = "the model is asked to run the command whose output was inserted"
        return f"(run `{command}` and use its output)"

    def file(self, path: str) -> str:
        self.changes["file"] = "the model is asked to read the file that was inserted"
        return f"(read `{path}`)"

    def legend(self) -> str:
        """The closing line that explains the arguments, if any was put in words."""
        return "The arguments are what the user wrote after this command's name."

    def _in_words(self, words: str) -> str:
        self._needs_legend = True
        self.changes["arguments"] = "named in words, for the model to fill in"
        return words

    def _join(self, parts: Sequence[BodyPart]) -> str:
        return "".join(map(self._part, parts))

    def _part(self, part: BodyPart) -> str:
        if isinstance(part, str):
            return self.literal(part)
        if part.kind == "shell":
            return self.shell(self._join(part.command))
        if part.kind == "file":
            return self.file(part.path)
        return self.arguments() if part.kind == "arguments" else self.argument(part.index)


class DollarRenderer(PlainRenderer):
    """Renders arguments as `$ARGUMENTS` and `$0`, and insertions in words."""

    def literal(self, text: str) -> str:
        if re.search(r"\$\d", text):
            self.risks["text"] = "a $ before a digit cannot be escaped, and may be substituted"
        return text

    def arguments(self) -> str:
        return "$ARGUMENTS"

    def argument(self, index: int) -> str:
        return f"${index}"


class DollarInsertionRenderer(DollarRenderer):
    """Renders arguments with dollars, and insertions as `` !`command` `` and `@file`."""

    def literal(self, text: str) -> str:
        if (inert := without_shell(text)) != text:
            self.changes["text"] = "a space keeps !` from running a command"
        return re.sub(r"\$(?=\d|ARGUMENTS)", r"\\$", inert)

    def shell(self, command: str) -> str:
        return super().shell(command) if re.search("[`\n]", command) else f"!`{command}`"

    def file(self, path: str) -> str:
        return super().file(path) if " " in path else f"@{path}"


class BraceRenderer(PlainRenderer):
    """Renders placeholders as `{{args}}`, `!{command}` and `@{file}`."""

    def literal(self, text: str) -> str:
        text, escaped = re.subn(r"([!@]|\{(?=\{args\}\}))\{", r"\1\\{", text)
        if escaped:
            self.changes["text"] = "a backslash keeps text from being read as an insertion"
        return text

    def arguments(self) -> str:
        return "{{args}}"

    def shell(self, command: str) -> str:
        intact = _closing_braces(f"{{{command}}}").get(1) == len(command) + 1
        whole = intact and not re.search(r"<argument \d|\\\{", command)
        return f"!{{{command}}}" if whole else super().shell(command)

    def file(self, path: str) -> str:
        return f"@{{{path}}}"

    def legend(self) -> str:
        return "The arguments, in order: {{args}}"


def _closing_braces(text: str) -> dict[int, int]:
    """Where each pair of braces closes, by where its content starts."""
    closings = {}
    opened = []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            opened.append(brace.end())
        elif opened:
            closings[opened.pop()] = brace.start()
    return closings


def _merge_text(parts: Sequence[BodyPart]) -> list[BodyPart]:
    joined: list[BodyPart] = []
    for part in filter(None, parts):
        if joined and isinstance(part, str) and isinstance(joined[-1], str):
            joined[-1] += part
        else:
            joined.append(part)
    return joined
