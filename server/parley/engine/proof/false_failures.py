"""Detects, from a test's text and output, a failure that says nothing about behaviour."""

import re
from collections.abc import Collection, Iterable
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
_NO_MODULE = re.compile(
    r"Error\S*(?: \[\w+\])?: ((?:No module named|Cannot find (?:module|package)) '[^'\n]+')"
)
_ABOUT_IMPORTS = re.compile(r"import|require|depend|module|package", re.IGNORECASE)
_BLOCKED_BY_SANDBOX = re.compile(
    r"Network is unreachable|Temporary failure in name resolution|Could not resolve host"
    r"|Read-only file system|File too large|\b(?:ENETUNREACH|EAI_AGAIN|EROFS|EFBIG)\b",
    re.IGNORECASE,
)
# The line of code that a traceback quotes last: as Python, pytest and Node mark it.
_QUOTED_LINE = re.compile(r"(?m)^(?:(?:    |>)(.*\w.*)\n(?:[ ~^]*\n)?|(.*\w.*)\n *\^+\n\n)\Z")
_FILE_SUFFIX = re.compile(r"\.(?:py|[cm]?[jt]sx?|json|[ch](?:pp)?|cc)$")
# Strings and comments. Of these only a string that is one word can name something.
_NOT_CODE = re.compile(
    r'""".*?"""|\'\'\'.*?\'\'\'|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\''
    r"|(?://|#(?!include))[^\n]*",
    re.DOTALL,
)
_READS_A_FUNCTION = re.compile(r"\bgetsource(?:lines)?\b|\b__code__\b|\bdis\.(?:dis|get_instr)")
_PARSES = re.compile(r"\bast\.parse\(|\btokenize\.\w+\(")


def missing_name(output: str, files: Collection[str], command: Collection[str]) -> str | None:
    """Return a name that the test itself uses, and that its output says does not exist.

    A name that only the project's own code uses is a real defect, such as a stale caller.
    """
    used = _words(" ".join([*map(_code_of, files), *command]))
    whole = "\n".join([*files, *command])
    names = []
    for found in _MISSING.finditer(output):
        written = _FILE_SUFFIX.sub("", found[found.lastindex or 0])
        name = re.split(r"[^\w$]+", written)[-1]
        names.append(name)
        line = _failing_line(output[: output.rfind("\n", 0, found.start()) + 1])
        if name in _words(line) and line not in whole:  # the test only shares the word
            used.discard(name)
    return next((name for name in names if name in used), None)


def sandbox_error(output: str, files: Iterable[str], claim: str) -> str | None:
    """Return an error in the output that the sandbox may have caused, unless the claim is on it."""
    expected = "\n".join([*files, claim])
    for found in _BLOCKED_BY_SANDBOX.finditer(output):
        if found[0].lower() not in expected.lower():
            return found[0]
    missing = _NO_MODULE.search(output)
    return missing[1] if missing and not _ABOUT_IMPORTS.search(claim) else None


def does_not_compile(output: str, paths: Iterable[str]) -> bool:
    """Return whether a compiler found an error in one of the test's own files."""
    names = "|".join(re.escape(PurePosixPath(path).name) for path in paths)
    patterns = (
        rf"(?:{names})[:(][\d:,]+\)?:? (?:- )?(?:fatal )?error\b",  # C, Java, C#, TypeScript
        rf"(?m)^error(?:\[E\d+\])?: .*\n *--> \S*(?:{names}):",  # Rust
        rf"(?ms)^\S*(?:{names}):\d+:\d+: .*\[build failed\]",  # Go
    )
    return any(re.search(pattern, output) for pattern in patterns)


def reads_a_function(files: Iterable[str], source: str) -> bool:
    """Return whether the test reads a function's source. `source` is the finding's file."""
    code = "\n".join(map(_code_of, files))
    functions = set(re.findall(r"\bfunction\s+(\w+)", source))
    shown = set(re.findall(r"\b(\w+)\.toString\(\)", code))
    return bool(_READS_A_FUNCTION.search(code) or functions & shown)


def parses_a_file(files: Iterable[str], path: str) -> bool:
    """Return whether the test parses a module's own file, or the one at `path`."""
    code = "\n".join(map(_code_of, files))
    name = re.escape(PurePosixPath(path).name)
    return bool(_PARSES.search(code) and re.search(rf"\.__file__|[\"'/]{name}[\"']", code))


def _failing_line(before_the_error: str) -> str:
    """Return the line of code that a traceback quotes just before an error."""
    found = _QUOTED_LINE.search("".join(before_the_error.splitlines(keepends=True)[-3:]))
    return (found[1] or found[2]).strip() if found else ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w$]+", text))


def _code_of(text: str) -> str:
    """Remove the comments and strings that hold more than one word."""
    return _NOT_CODE.sub(lambda found: " " if re.search(r"\s", found[0]) else found[0], text)
