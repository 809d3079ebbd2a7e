"""Describes patches and their checks, as sentences and as Markdown."""

import re
from collections.abc import Iterator

from parley.core.markdown import escape_markdown
from parley.core.text import count, fenced, printable
from parley.engine.results import ChangedFile, Check, CompareResult, Patch, Patched

MAX_FILES = 30
MAX_DIFF_CHARACTERS = 60_000
CHECK_LINES = 20

_BINARY_DATA = re.compile(r"(?<=^GIT binary patch\n)(?:(?!diff --git ).*\n)*", re.MULTILINE)


def check_status(check: Check | None) -> str:
    return check.status.replace("_", " ") if check else "not run"


def summary(result: CompareResult) -> str:
    """Say how many patches there are, and whose passed the check."""
    patches = [patch for patch in result.patches if patch.files]
    if not patches:
        return "No target changed anything."
    made = "1 patch" if len(patches) == 1 else f"{len(patches)} patches"
    passed = [p.target for p in patches if p.check and p.check.status == "passed"]
    checked = f"; the check passed for {', '.join(passed) or 'none'}" if result.check else ""
    chosen = result.recommendation
    judged = f" {chosen.judge} recommends {chosen.target or 'none'}." if chosen else ""
    return f"{made}{checked}.{judged}"


def side_by_side(result: CompareResult) -> str:
    """Return a Markdown table with a column for each target and a row for each file."""
    patches = result.patches
    changes = [{file.path: _describe_size(file) for file in patch.files} for patch in patches]
    paths = sorted({path for files in changes for path in files})
    rows = [["File", *(patch.target for patch in patches)], ["---"] * (len(patches) + 1)]
    rows += [[path, *(files.get(path, "") for files in changes)] for path in paths[:MAX_FILES]]
    rows.append(["(all)", *(count(len(files), "file") for files in changes)])
    if result.check:
        rows.append(["(check)", *(check_status(patch.check) for patch in patches)])
    return "\n".join(f"| {' | '.join(map(escape_markdown, row))} |" for row in rows)


def left_out_note(patch: Patch) -> str:
    """Return the note that names what was too large to be in a patch."""
    names = ", ".join(patch.left_out[:MAX_FILES])
    return f"The patch of {patch.target} leaves out what was too large for it: {names}."


def readable_diff(patch: Patch) -> str:
    """Return a patch's diff without binary data or control characters."""
    return printable(_BINARY_DATA.sub("", patch.diff.replace("\r\n", "\n")))


def patch_details(result: Patched, patch: Patch) -> Iterator[str]:
    """Yield the Markdown sections that show a patch's diff and its check."""
    diff = readable_diff(patch)
    yield fenced(diff[:MAX_DIFF_CHARACTERS], "diff") if diff else "*It changed nothing.*"
    if len(diff) > MAX_DIFF_CHARACTERS:
        yield f"*The patch goes on.* `parley runs diff {result.run} '{patch.target}'` has it all."
    if check := patch.check:
        yield f"**Check {check_status(check)}** after {check.seconds:.1f} s."
        if check.status != "passed" and check.output.strip():
            yield fenced("\n".join(printable(check.output).strip().split("\n")[-CHECK_LINES:]))


def _describe_size(file: ChangedFile) -> str:
    size = "+{} -{}".format(*file.lines) if file.lines else "binary"
    return f"{size}, was {file.renamed_from}" if file.renamed_from else size
