"""Converting skills and commands. For several agents a command becomes a skill too."""

from functools import cache
from posixpath import dirname, join
from typing import Any

from parley.convert import markup, templates
from parley.convert.links import rebase_links
from parley.convert.pack import Attachment, Item, as_list
from parley.convert.secrets import mask_secrets, mask_secrets_in_value
from parley.convert.spec import Fields
from parley.convert.storing.outputs import FileOutput
from parley.convert.writing.job import ConversionJob, ItemReport
from parley.core.errors import UsageError

MANUAL_ONLY = "disable-model-invocation"
_STANDARD_FIELDS = ("license", "compatibility", "metadata")
# A shared skill holds all of these, and each agent uses those it supports. None grants a right.
EVERY_FIELD = (MANUAL_ONLY, "user-invocable", "argument-hint", "arguments", "when_to_use", "paths")


def write(job: ConversionJob) -> None:
    """Convert each command, and each skill with its support files, for each target."""

    @cache
    def content(attachment: Attachment) -> tuple[bytes, bool, bool]:
        """A support file's bytes, whether it is executable, and whether a secret was masked."""
        data = job.pack.tree.read_bytes(attachment.path)
        text = "" if b"\0" in data[:8000] else data.decode("latin-1")
        masked = mask_secrets(text)
        hidden = masked != text
        runs = job.pack.tree.is_executable(attachment.path)
        return masked.encode("latin-1") if hidden else data, runs, hidden

    for target in job.targets:
        for command in job.pack.items_of("command"):
            _convert_command(job.new_report(target, command))
        for skill in job.pack.items_of("skill"):
            report = job.new_report(target, skill)
            if not (path := _convert_skill(report)):
                continue
            for attachment in skill.attachments:
                try:
                    data, runs, hidden = content(attachment)
                except UsageError as error:
                    report.mark_dropped(attachment.name, str(error), warning=True)
                    continue
                if hidden:
                    report.mark_adapted(
                        attachment.name, "a literal secret was not copied", warning=True
                    )
                copy = f"{dirname(path)}/{attachment.name}"
                if copy.endswith(".md") and b"../" in data:
                    data = _with_outward_links_adjusted(report, attachment, data, copy)
                report.add_output(FileOutput(copy, data, runs, path))


def _with_outward_links_adjusted(
    report: ItemReport, attachment: Attachment, data: bytes, copy: str
) -> bytes:
    """Adjust a support file's links to files that are in no skill, and so are not copied."""
    skills_folder = dirname(dirname(report.item.path))
    text = data.decode(errors="surrogateescape")
    tree = report.job.pack.tree
    text = rebase_links(tree, text, attachment.path, dirname(copy), moves_too=skills_folder)
    return text.encode(errors="surrogateescape")


def _convert_skill(report: ItemReport) -> str | None:
    """Write a skill's SKILL.md and return its path. None if no copy is written."""
    skill = report.item
    target = report.target
    pack = report.job.pack
    below = skill.fields.get("folder", "")
    places = [join(below, place) for place in target.skills]
    if below:
        report.mark_adapted(
            "folder", "it stays in its subfolder, for an agent that is started there"
        )
    own = pack.tree.real_path(dirname(skill.path))
    found = any(pack.tree.real_path(f"{place}/{skill.name}") == own for place in places)
    skill_format = report.spec.skills
    supported_fields = skill_format.supported_fields
    if found and skill.loads_as_is and skill.slug == skill.name:
        report.mark_read_in_place(("name", "description", *_STANDARD_FIELDS, *supported_fields))
        return None
    free = (f"{place}/{skill.slug}" for place in places)
    folder = next((folder for folder in free if not pack.is_source(folder)), None)
    if folder is None:
        report.leave_out("its folders for skills are all part of the source", warning=True)
        return None
    body = skill.body.replace("${CLAUDE_SKILL_DIR}", report.job.display_path(folder))
    if body != skill.body:
        report.mark_adapted("body", "the skill's folder is named in full")
    body = rebase_links(pack.tree, body, skill.path, folder, moves_too=dirname(skill.path))
    inert = templates.without_shell(body)
    if ("$ARGUMENTS" in body and not skill_format.fills_arguments) or inert != body:
        report.mark_adapted(
            "body", "arguments and shell insertions stay as text, for the model to follow"
        )
    body = inert if skill_format.runs_shell else body
    report.mark_carried(*_STANDARD_FIELDS, *supported_fields)
    _write_skill(report, folder, _front_matter(skill, (*_STANDARD_FIELDS, *EVERY_FIELD)), body)
    return f"{folder}/SKILL.md"


def _write_skill(report: ItemReport, folder: str, fields: dict[str, Any], body: str) -> None:
    item = report.item
    path = f"{folder}/SKILL.md"
    report.note_name(item.slug)
    description = report.description()
    if len(description) < len(" ".join(item.description.split())):
        body = f"{item.description}\n\n{body}"
    fields = {"name": item.slug, "description": description, **fields}
    report.add_file(path, markup.format_markdown(fields, report.mask(body), report.notice))
    if add_files := report.spec.skills.add_files:
        add_files(report, folder, fields)


def _convert_command(report: ItemReport) -> None:
    command = report.item
    supported_fields = [key for key in report.spec.skills.supported_fields if key != "arguments"]
    if command.loads_as_is and dirname(command.path) in report.target.commands:
        report.mark_read_in_place(("description", *supported_fields))
        return
    renderer = report.spec.commands.renderer(command.parts)
    for what, how in renderer.changes.items():
        report.mark_adapted(what, how)
    for what, risk in renderer.risks.items():
        report.mark_adapted(what, risk, warning=True)
    report.mark_carried("arguments", *supported_fields)
    report.spec.commands.write(report, _front_matter(command, supported_fields), renderer.text)


def command_as_skill(report: ItemReport, fields: Fields, body: str) -> None:
    """Write a command as a skill, for an agent that has no commands."""
    pack = report.job.pack
    folder = report.target.commands[0]
    if pack.is_source(folder):
        report.leave_out("its folder for commands is part of the source", warning=True)
        return
    report.mark_adapted("", "it becomes a skill")
    manual = {} if pack.source.source_format.model_starts_commands else {MANUAL_ONLY: True}
    folder = f"{folder}/{report.item.slug}"
    _write_skill(report, folder, manual | fields, report.relink(body, folder))


def command_as_markdown(report: ItemReport, fields: Fields, body: str) -> None:
    """Write a command as a Markdown file with front matter."""
    path, body = place_command(report, body, ":")
    fields = {"description": report.description(10**9), **fields}
    report.add_file(f"{path}.md", markup.format_markdown(fields, body, report.notice))


def place_command(report: ItemReport, body: str, separator: str) -> tuple[str, str]:
    """Return the command's path without a suffix, and its body as it must read there.

    The target joins folders into a command's name with `separator`.
    """
    command = report.item
    words = [command.slug] if ".." in command.name else command.name.split(":")
    report.note_name(separator.join(words))
    path = "/".join([report.target.commands[0], *filter(None, words)])
    return path, report.mask(report.relink(body, dirname(path)))


def _front_matter(item: Item, names: tuple[str, ...] | list[str]) -> dict[str, Any]:
    """The item's fields that are in `names`, masked and with their proper types."""
    fields = {
        name: mask_secrets_in_value(item.fields[name]) for name in names if name in item.fields
    }
    for name in fields.keys() & {MANUAL_ONLY, "user-invocable"}:
        fields[name] = markup.is_true(fields[name])
    if "paths" in fields:
        fields["paths"] = as_list(fields["paths"])
    return fields
