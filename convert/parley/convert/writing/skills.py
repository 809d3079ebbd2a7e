"""Skills, and commands, which for several agents are skills too."""

from functools import cache
from posixpath import dirname, join
from typing import Any

from parley.convert import markup, templates
from parley.convert.links import rebased
from parley.convert.pack import Attachment, Item, listed
from parley.convert.secrets import scrub, scrubbed
from parley.convert.spec import Fields
from parley.convert.storing.outputs import File
from parley.convert.writing.job import Account, Job
from parley.core.errors import UsageError

MANUAL = "disable-model-invocation"
_STANDARD = ("license", "compatibility", "metadata")
# A shared skill holds all of these, and each agent heeds its own. None of them grants a right.
EVERY_FIELD = (MANUAL, "user-invocable", "argument-hint", "arguments", "when_to_use", "paths")


def write(job: Job) -> None:
    @cache
    def content(attachment: Attachment) -> tuple[bytes, bool, bool]:
        """Its bytes, whether it runs, and whether a secret was taken out."""
        data = job.pack.tree.data(attachment.path)
        text = "" if b"\0" in data[:8000] else data.decode("latin-1")
        hidden = (clean := scrub(text)) != text
        runs = job.pack.tree.is_executable(attachment.path)
        return clean.encode("latin-1") if hidden else data, runs, hidden

    for target in job.targets:
        for command in job.pack.of("command"):
            _command(job.account(target, command))
        for skill in job.pack.of("skill"):
            account = job.account(target, skill)
            if not (path := _skill(account)):
                continue
            for attachment in skill.attachments:
                try:
                    data, runs, hidden = content(attachment)
                except UsageError as error:
                    account.drop(attachment.name, str(error), warning=True)
                    continue
                if hidden:
                    account.adapt(attachment.name, "a literal secret was not copied", warning=True)
                copy = f"{dirname(path)}/{attachment.name}"
                if copy.endswith(".md") and b"../" in data:
                    data = _with_outward_links_adjusted(account, attachment, data, copy)
                account.put(File(copy, data, runs, path))


def _with_outward_links_adjusted(
    account: Account, attachment: Attachment, data: bytes, copy: str
) -> bytes:
    """Adjust a support file's links to files that are in no skill, and so are not copied."""
    skills_folder = dirname(dirname(account.item.path))
    text = data.decode(errors="surrogateescape")
    tree = account.job.pack.tree
    text = rebased(tree, text, attachment.path, dirname(copy), moves_too=skills_folder)
    return text.encode(errors="surrogateescape")


def _skill(account: Account) -> str | None:
    """Write its SKILL.md, and say where."""
    skill, target, pack = account.item, account.target, account.job.pack
    below = skill.fields.get("folder", "")
    places = [join(below, place) for place in target.skills]
    if below:
        account.adapt("folder", "it stays in its subfolder, for an agent that is started there")
    own = pack.tree.real(dirname(skill.path))
    found = any(pack.tree.real(f"{place}/{skill.name}") == own for place in places)
    form = account.spec.skills
    heeded = form.heeded
    if found and skill.standard and skill.slug == skill.name:
        account.in_place(("name", "description", *_STANDARD, *heeded))
        return None
    free = (f"{place}/{skill.slug}" for place in places)
    folder = next((folder for folder in free if not pack.holds(folder)), None)
    if folder is None:
        account.skip("its folders for skills are all part of the source", warning=True)
        return None
    body = skill.body.replace("${CLAUDE_SKILL_DIR}", account.job.shown(folder))
    if body != skill.body:
        account.adapt("body", "the skill's folder is named in full")
    body = rebased(pack.tree, body, skill.path, folder, moves_too=dirname(skill.path))
    inert = templates.without_shell(body)
    if ("$ARGUMENTS" in body and not form.fills_arguments) or inert != body:
        account.adapt(
            "body", "arguments and shell insertions stay as text, for the model to follow"
        )
    body = inert if form.runs_shell else body
    account.carry(*_STANDARD, *heeded)
    _write_skill(account, folder, _fields(skill, (*_STANDARD, *EVERY_FIELD)), body)
    return f"{folder}/SKILL.md"


def _write_skill(account: Account, folder: str, fields: dict[str, Any], body: str) -> None:
    item, path = account.item, f"{folder}/SKILL.md"
    account.named(item.slug)
    description = account.described()
    if len(description) < len(" ".join(item.description.split())):
        body = f"{item.description}\n\n{body}"
    fields = {"name": item.slug, "description": description, **fields}
    account.write(path, markup.page(fields, account.clean(body), account.remark))
    if add_files := account.spec.skills.add_files:
        add_files(account, folder, fields)


def _command(account: Account) -> None:
    command = account.item
    heeded = [key for key in account.spec.skills.heeded if key != "arguments"]
    if command.standard and dirname(command.path) in account.target.commands:
        account.in_place(("description", *heeded))
        return
    rendering = account.spec.commands.rendering(command.parts)
    for what, how in rendering.changes.items():
        account.adapt(what, how)
    for what, risk in rendering.risks.items():
        account.adapt(what, risk, warning=True)
    account.carry("arguments", *heeded)
    account.spec.commands.write(account, _fields(command, heeded), rendering.text)


def command_as_skill(account: Account, fields: Fields, body: str) -> None:
    pack = account.job.pack
    folder = account.target.commands[0]
    if pack.holds(folder):
        account.skip("its folder for commands is part of the source", warning=True)
        return
    account.adapt("", "it becomes a skill")
    manual = {} if pack.source.as_source.model_starts_commands else {MANUAL: True}
    folder = f"{folder}/{account.item.slug}"
    _write_skill(account, folder, manual | fields, account.relink(body, folder))


def command_as_page(account: Account, fields: Fields, body: str) -> None:
    path, body = place_command(account, body, ":")
    fields = {"description": account.described(10**9), **fields}
    account.write(f"{path}.md", markup.page(fields, body, account.remark))


def place_command(account: Account, body: str, separator: str) -> tuple[str, str]:
    """Return the command's path without a suffix, and its body as it must read there.

    The target joins folders into a command's name with `separator`.
    """
    command = account.item
    words = [command.slug] if ".." in command.name else command.name.split(":")
    account.named(separator.join(words))
    path = "/".join([account.target.commands[0], *filter(None, words)])
    return path, account.clean(account.relink(body, dirname(path)))


def _fields(item: Item, names: tuple[str, ...] | list[str]) -> dict[str, Any]:
    fields = {name: scrubbed(item.fields[name]) for name in names if name in item.fields}
    for name in fields.keys() & {MANUAL, "user-invocable"}:
        fields[name] = markup.flag(fields[name])
    if "paths" in fields:
        fields["paths"] = listed(fields["paths"])
    return fields
