"""Writing rule files, for the agents that can apply instructions to some paths only."""

import re

from parley.convert import markup
from parley.convert.links import rebase_links
from parley.convert.spec import Fields
from parley.convert.storing.outputs import SIGNATURE
from parley.convert.writing.job import ItemReport

_MAX_GLOBS = 256


def write_rule(
    report: ItemReport, name: str, text: str, paths: list[str] | None, links_from: str
) -> None:
    """Write a rule for `paths`, or for all files. The text's links start at the file `links_from`.

    An agent that reads another target's rules shares that copy, or it would get two.
    """
    also_read = set(report.target.rules[1:])
    sharers = (other for other in report.job.all_targets if also_read.intersection(other.rules[:1]))
    layout = next(sharers, report.target)
    rule_format = layout.spec.rules
    assert rule_format
    item = report.item
    fields: Fields = {}
    if rule_format.has_description and item.name == name and item.fields.get("description"):
        fields["description"] = report.description()
    fields |= rule_format.scope(paths)
    notice = report.notice if item.slug == name else f"{SIGNATURE}."
    text = rebase_links(report.job.pack.tree, text, links_from, layout.rules[0])
    report.add_file(
        f"{layout.rules[0]}/{name}{rule_format.suffix}",
        markup.format_markdown(fields, text, notice),
    )


def scope_as_list(paths: list[str] | None) -> Fields:
    return {"paths": paths} if paths else {}


def joined_globs(paths: list[str]) -> str:
    """Join globs with commas. Braces are expanded first, or `*.{ts,tsx}` would fall apart."""
    return ",".join(glob for path in paths for glob in _expand_braces(path))


def _expand_braces(glob: str) -> list[str]:
    globs = [glob]
    while len(globs) < _MAX_GLOBS and (braces := re.search(r"\{([^{}]*)\}", globs[0])):
        first = globs.pop(0)
        globs += [first.replace(braces[0], choice, 1) for choice in braces[1].split(",")]
    return globs
