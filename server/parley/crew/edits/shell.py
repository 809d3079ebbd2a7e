"""Works out from a shell command's text which files it reads and writes. Nothing is run."""

import glob
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_READERS = ("cat", "nl", "head", "tail", "sed", "bat", "type", "Get-Content")
_OTHER_PROGRAMS = ("cd", "cp", "echo", "mkdir", "mv", "printf", "rm", "tee", "touch", "unlink")
_HERE_DOCUMENT = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?^\s*\2$", re.DOTALL | re.MULTILINE)
_PUNCTUATION = "();<>|&\n"


@dataclass
class CommandFiles:
    """The files that a command reads and writes, as far as its text shows."""

    reads: list[Path] = field(default_factory=list)
    writes: dict[Path, bool] = field(default_factory=dict)  # True if the old content is lost
    is_simple: bool = True  # it runs only known, quick programs


def files_of(line: str, directory: Path) -> CommandFiles:
    """Parse a command line that runs in `directory`, and return the files that it uses."""
    found = CommandFiles()
    try:
        steps = list(_simple_commands(line))
    except ValueError:  # a quote is not closed
        return CommandFiles(is_simple=False)
    shown = 0  # the number of reads by earlier pipelines
    for words, outputs, is_piped in steps:
        for word, replaces in outputs.items():
            found.writes.setdefault(directory / word, replaces)
        if words[:2] in (["git", "rm"], ["git", "mv"]):
            del words[0]
        if words[:1] == ["cd"]:
            directory = directory.joinpath(*words[1:])
        elif words:
            _add_command(found, words, directory)
        # The agent does not see a file whose text is redirected or piped to another program.
        if outputs or (words and Path(words[0]).name not in _READERS):
            del found.reads[shown:]
        if not is_piped:
            shown = len(found.reads)
    return found


def _add_command(found: CommandFiles, words: list[str], directory: Path) -> None:
    """Add the reads and writes of one simple command to `found`."""
    program = Path(words[0]).name
    options = [word for word in words[1:] if word.startswith("-")]
    named = [
        path for word in words[1:] if word not in options for path in _expand_glob(word, directory)
    ]
    found.is_simple &= program in _READERS + _OTHER_PROGRAMS
    writes: dict[Path, bool] = {}
    match program:
        case "rm" | "unlink":
            writes = dict.fromkeys(named, True)
        case "tee":
            writes = dict.fromkeys(named, not {"-a", "--append"} & set(options))
        case "touch":
            writes = dict.fromkeys(named, False)
        case "sed" if any(re.match(r"-[a-zA-Z]*i|--in-place", option) for option in options):
            writes = dict.fromkeys(filter(_is_file, named), False)
        case "mv" | "cp" if len(named) > 1:
            *sources, target = named
            writes = dict.fromkeys(sources if program == "mv" else (), True)
            is_folder = not _is_file(target) and target.is_dir()
            writes |= {target / source.name if is_folder else target: True for source in sources}
        case _ if program in _READERS:
            found.reads += filter(_is_file, named)
    for path, replaces in writes.items():
        found.writes[path] = replaces or found.writes.get(path, False)


def _simple_commands(line: str) -> Iterator[tuple[list[str], dict[str, bool], bool]]:
    """Yield each simple command's words, its output files, and whether its output is piped."""
    text = _HERE_DOCUMENT.sub(r"\3", line).replace("\\\n", " ")
    text = re.sub(r"(?m)^\s*#.*|\d?>&\d|2>\s*/dev/null", "", text)
    tokens = shlex.shlex(text, posix=True, punctuation_chars=_PUNCTUATION)
    tokens.whitespace = " \t\r"
    tokens.whitespace_split = True
    tokens.commenters = ""
    words: list[str] = []
    outputs: dict[str, bool] = {}
    for token in tokens:
        if token in (">", ">|", "&>", ">>", "&>>"):
            outputs[next(tokens, "")] = not token.endswith(">>")
        elif token.strip(_PUNCTUATION):
            words.append(token)
        elif token not in ("", "<"):
            yield words, outputs, token.strip() == "|"
            words = []
            outputs = {}
    yield words, outputs, False


def _expand_glob(word: str, directory: Path) -> list[Path]:
    matches = glob.glob(word, root_dir=directory) if re.search(r"[*?[]", word) else []  # noqa: PTH207
    return [directory / name for name in sorted(matches) or [word]]


def _is_file(path: Path) -> bool:
    with suppress(OSError):  # a word may be too long for a name
        return path.is_file()
    return False
