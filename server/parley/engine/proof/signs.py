"""Signs, in a test's text and output, that its failure says nothing about behaviour."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

# How compilers and interpreters say that a name does not exist. A built-in type's missing
# attribute is left out: it means that a value is wrong, such as None for a list.
_BUILT_IN = "NoneType|bool|int|float|str|bytes|list|tuple|dict|set"
_MISSING = re.compile(
    "|".join(
        (
            r"cannot import name '(\w+)'",
            r"No module named '([\w.]+)'",
            r"name '(\w+)' is not defined",
            rf"AttributeError: (?!'(?:{_BUILT_IN})' object)[^\n]{{1,200}} has no attribute '(\w+)'",
            r"unexpected keyword argument '(\w+)'",
            r"(\w+)\(\) (?:takes|missing) [^\n]{1,40} arguments?",
            r"can't open file '([^'\n]+)'",
            r"(?<![\w$])([\w$]+)\)? is not (?:a function|a constructor|defined)",
            r"Cannot find (?:module|package) '([^'\n]+)'",
            r"(?:export named|has no exported member|Named export) '(\w+)'",
            r"(?:undefined reference to|implicit declaration of function) [`'‘](\w+)",  # noqa: RUF001
            r"[`'‘](\w+)['’] (?:undeclared|was not declared)",  # noqa: RUF001
            r"(?:undeclared (?:identifier|function)|no member named) ['‘](\w+)",  # noqa: RUF001
            r"error: ([\w./-]+): No such file",
            r"error\[E\d+\]: [^`\n]*(?:cannot find|no |unresolved|undeclared)[^`\n]*`([\w:]+)`",
            r"undefined: ([\w.]+)",
            r"has no field or method (\w+)",
            r"symbol: +\w+ (\w+)",
            r"(?:undefined method|uninitialized constant) [`']?([\w:]+)",
        )
    )
)
_FILE_SUFFIX = re.compile(r"\.(?:py|[cm]?[jt]sx?|json|[ch](?:pp)?|cc)$")
# Strings and comments. Of these only a string that is one word can name something.
_NOT_CODE = re.compile(
    r'""".*?"""|\'\'\'.*?\'\'\'|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\''
    r"|(?://|#(?!include))[^\n]*",
    re.DOTALL,
)
_READS_A_FUNCTION = re.compile(r"\bgetsource(?:lines)?\b|\b__code__\b|\bdis\.(?:dis|get_instr)")


def missing_name(output: str, files: Iterable[str], command: Iterable[str]) -> str | None:
    """A name that the test itself uses, and that its output says does not exist.

    One that only the project's own code uses is a real defect, such as a caller left behind.
    """
    used = set(re.findall(r"[\w$]+", " ".join([*map(_code_of, files), *command])))
    for found in _MISSING.finditer(output):
        written = _FILE_SUFFIX.sub("", found[found.lastindex or 0])
        name = re.split(r"[^\w$]+", written)[-1]
        if name in used:
            return name
    return None


def does_not_compile(output: str, paths: Iterable[str]) -> bool:
    """Whether a compiler has found an error in one of the test's own files."""
    names = "|".join(re.escape(PurePosixPath(path).name) for path in paths)
    patterns = (
        rf"(?:{names})[:(][\d:,]+\)?:? (?:- )?(?:fatal )?error\b",  # C, Java, C#, TypeScript
        rf"(?m)^error(?:\[E\d+\])?: .*\n *--> \S*(?:{names}):",  # Rust
        rf"(?ms)^\S*(?:{names}):\d+:\d+: .*\[build failed\]",  # Go
    )
    return any(re.search(pattern, output) for pattern in patterns)


def reads_a_function(files: Iterable[str], source: str) -> bool:
    """Whether the test asks for the text of a function. `source` is the finding's file."""
    code = "\n".join(map(_code_of, files))
    functions = set(re.findall(r"\bfunction\s+(\w+)", source))
    shown = set(re.findall(r"\b(\w+)\.toString\(\)", code))
    return bool(_READS_A_FUNCTION.search(code) or functions & shown)


def _code_of(text: str) -> str:
    return _NOT_CODE.sub(lambda found: " " if re.search(r"\s", found[0]) else found[0], text)
