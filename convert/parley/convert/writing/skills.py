"""Skills, and commands, which for several agents are skills too."""

from functools import cache
from posixpath import dirname
from typing import Any

from parley.convert import markup, templates
from parley.convert.pack import Attachment, Item, listed
from parley.convert.secrets import scrub, scrubbed
from parley.convert.storing.outputs import SIGNATURE, File
from parley.convert.writing.job import Account, Job
from parley.core.errors import UsageError
from parley.core.jsonc import dumps

_MANUAL = "disable-model-invocation"
_POLICY = "agents/openai.yaml"
_STANDARD = ("license", "compatibility", "metadata")
# A shared skill holds all of these, and each agent heeds its own. None of them grants a right.
_HEEDED = {
    "claude": (_MANUAL, "user-invocable", "argument-hint", "arguments", "when_to_use", "paths"),
    "codex": (_MANUAL,),
    "antigravity": (_MANUAL,),
    "cursor": (_MANUAL, "paths"),
    "kimi": (_MANUAL, "arguments"),
    "qwen": (_MANUAL, "user-invocable", "argument-hint", "when_to_use"),
    "copilot": (_MANUAL, "user-invocable", "argument-hint"),
}
_RENDERINGS = {
    "claude": templates.Claude,
    "opencode": templates.Opencode,
    "kimi": templates.Kimi,
    "gemini": templates.Braces,
    "qwen": templates.Braces,
}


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
                account.put(File(f"{dirname(path)}/{attachment.name}", data, runs, path))


def _skill(account: Account) -> str | None:
    """Write its SKILL.md, and say where."""
    skill, target, pack = account.item, account.target, account.job.pack
    own = pack.tree.real(dirname(skill.path))
    found = any(pack.tree.real(f"{place}/{skill.name}") == own for place in target.skills)
    heeded = _HEEDED.get(target.name, ())
    if found and skill.standard and skill.slug == skill.name:
        account.in_place(("name", "description", *_STANDARD, *heeded))
        return None
    free = (f"{place}/{skill.slug}" for place in target.skills)
    folder = next((folder for folder in free if not pack.holds(folder)), None)
    if folder is None:
        account.skip("its folders for skills are all part of the source", warning=True)
        return None
    body = skill.body.replace("${CLAUDE_SKILL_DIR}", account.job.shown(folder))
    if body != skill.body:
        account.adapt("body", "the skill's folder is named in full")
    inert = templates.without_shell(body)
    if ("$ARGUMENTS" in body and target.name not in ("claude", "kimi")) or inert != body:
        account.adapt(
            "body", "arguments and shell insertions stay as text, for the model to follow"
        )
    body = inert if target.name == "claude" else body
    account.carry(*_STANDARD, *heeded)
    _write_skill(account, folder, _fields(skill, (*_STANDARD, *_HEEDED["claude"])), body)
    return f"{folder}/SKILL.md"


def _write_skill(account: Account, folder: str, fields: dict[str, Any], body: str) -> None:
    item, path = account.item, f"{folder}/SKILL.md"
    account.named(item.slug)
    description = account.described()
    if len(description) < len(" ".join(item.description.split())):
        body = f"{item.description}\n\n{body}"
    fields = {"name": item.slug, "description": description, **fields}
    account.write(path, markup.page(fields, account.clean(body), account.remark))
    if account.target.name == "antigravity" and dirname(folder) in account.target.commands:
        manifest = {"name": "commands", "description": f"{SIGNATURE}."}
        account.write(f"{dirname(dirname(folder))}/plugin.json", dumps(manifest) + "\n")
    if account.target.name == "codex" and fields.get(_MANUAL):
        if not any(attachment.name == _POLICY for attachment in item.attachments):
            policy = f"# {account.remark}\npolicy:\n  allow_implicit_invocation: false\n"
            account.put(File(f"{folder}/{_POLICY}", policy.encode(), belongs_to=path))
        elif account.job.pack.source.name != "codex":
            account.drop(_MANUAL, f"the skill's own {_POLICY} decides")


def _command(account: Account) -> None:
    command, target, pack = account.item, account.target, account.job.pack
    name, folder = target.name, target.commands[0]
    heeded = [key for key in _HEEDED.get(name, ()) if key != "arguments"]
    if command.standard and dirname(command.path) in target.commands:
        account.in_place(("description", *heeded))
        return
    rendering = _RENDERINGS.get(name, templates.Rendering)(command.parts)
    for what, how in rendering.changes.items():
        account.adapt(what, how)
    for what, risk in rendering.risks.items():
        account.adapt(what, risk, warning=True)
    account.carry("arguments", *heeded)
    fields, body = _fields(command, heeded), rendering.text
    if folder.endswith("/skills"):
        if pack.holds(folder):
            account.skip("its folder for commands is part of the source", warning=True)
            return
        account.adapt("", "it becomes a skill")
        # Only Claude Code lets the model start a command that does not forbid it.
        manual = {} if pack.source.name == "claude" else {_MANUAL: True}
        _write_skill(account, f"{folder}/{command.slug}", manual | fields, body)
        return
    words = [command.slug] if ".." in command.name else command.name.split(":")
    account.named(("/" if name == "opencode" else ":").join(words))
    path = "/".join([folder, *filter(None, words)])
    fields = {"description": account.described(10**9), **fields}
    if name in ("gemini", "opencode"):
        account.carry(_MANUAL)  # the model never starts a command there
    if name == "gemini":
        fields["prompt"] = account.clean(body)
        account.write(f"{path}.toml", markup.toml_page(fields, account.remark))
        return
    if name == "opencode" and command.fields.get("context") == "fork":
        fields["subtask"] = True
        account.adapt("context", "it runs as a subtask")
    account.write(f"{path}.md", markup.page(fields, account.clean(body), account.remark))


def _fields(item: Item, names: tuple[str, ...] | list[str]) -> dict[str, Any]:
    fields = {name: scrubbed(item.fields[name]) for name in names if name in item.fields}
    for name in fields.keys() & {_MANUAL, "user-invocable"}:
        fields[name] = markup.flag(fields[name])
    if "paths" in fields:
        fields["paths"] = listed(fields["paths"])
    return fields
