"""Hooks. They run code, so they are converted only on request."""

import math
import re
import shlex
from typing import NamedTuple

from parley.convert.spec import Fields, HookFormat
from parley.convert.storing.outputs import Entry
from parley.convert.vocabulary import VARIABLE, for_shell, rule
from parley.convert.writing.job import Account, Job

_PROJECT_FOLDER = re.compile(r"\$(\{)?(?:CLAUDE|GEMINI|CURSOR|QWEN)_PROJECT_DIR(?(1)\}|\b)")
_SET_BY_THE_SOURCE = re.compile(r"\$\{?(CLAUDE_(?:PLUGIN_\w+|ENV_FILE))")
GIT_ROOT = "$(git rev-parse --show-toplevel)"  # for an agent with no variable for the project
ONE_DAY = 86400


class Hook(NamedTuple):
    """A hook in one agent's words."""

    event: str
    matcher: Fields  # empty if it is for everything
    handler: Fields  # the command and its timeout

    @property
    def flat(self) -> Fields:
        return {**self.matcher, "type": "command", **self.handler}

    @property
    def grouped(self) -> Fields:
        return {**self.matcher, "hooks": [{"type": "command", **self.handler}]}


def write_grouped(account: Account, hook: Hook) -> None:
    account.put(Entry(account.target.hooks[0], ("hooks", hook.event), hook.grouped, in_list=True))


def write_flat(account: Account, hook: Hook) -> None:
    path = account.target.hooks[0]
    account.put(Entry(path, ("version",), 1))
    account.put(Entry(path, ("hooks", hook.event), hook.flat, in_list=True))


def write(job: Job, *, requested: bool) -> None:
    for target in job.targets:
        for hook in job.pack.of("hook"):
            account = job.account(target, hook)
            form = target.spec.hooks
            event = form and form.events.get(hook.fields["event"])
            command = _command_line(hook.fields)
            if not (target.hooks and form and event):
                account.skip("it has no such hook", warning=requested)
            elif hook.path in target.hooks:
                account.in_place()
                if hook.fields.get("args"):
                    account.adapt("args", "it may run the command without them", warning=True)
            elif not requested:
                account.skip("hooks run code, so they are converted only with --hooks")
            elif hook.fields.get("type", "command") != "command" or command is None:
                account.skip("only hooks that run a command are converted", warning=True)
            elif job.may_be_secret(hook, command):
                account.skip("its command may hold a literal secret", warning=True)
            elif reason := _why_it_would_differ(hook.fields, command):
                account.skip(reason, warning=True)
            else:
                _hook(account, form, event, command)


def _command_line(fields: Fields) -> str | None:
    """The command for a shell. With `args`, the source starts it without one."""
    command = fields.get("command")
    arguments = fields.get("args")
    if arguments is None:
        return command if isinstance(command, str) else None
    if not (isinstance(arguments, list) and all(isinstance(w, str) for w in (command, *arguments))):
        return None
    words = (str(command), *arguments)
    return " ".join(for_shell(w) if _expands(w) else shlex.quote(w) for w in words)


def _expands(word: str) -> bool:
    return any(_PROJECT_FOLDER.fullmatch(variable[0]) for variable in VARIABLE.finditer(word))


def _why_it_would_differ(fields: Fields, command: str) -> str:
    if fields.get("disabled"):
        return "it is switched off, and would be on there"
    if fields.get("if"):
        return "its condition is not expressible, so it would run more often"
    if fields.get("async") or fields.get("asyncRewake"):
        return "it runs in the background, and there it would hold the agent up"
    if fields.get("shell") not in (None, "bash"):
        return "it is written for another shell"
    if variable := _SET_BY_THE_SOURCE.search(command):
        return f"only the source sets {variable[1]}"
    return ""


def _hook(account: Account, form: HookFormat, event: str, command: str) -> None:
    fields = account.item.fields
    matcher = _matcher(account)
    if matcher is None:
        account.skip("it has none of the tools that the hook watches", warning=True)
        return
    account.carry("event", "type", "command", "args", "shell", "async", "matcher", "timeout")
    account.adapt("", "the script gets this agent's own input: check that it copes", warning=True)
    handler: Fields = {"command": _PROJECT_FOLDER.sub(form.project_folder, command)}
    if "timeout" in fields:
        seconds = min(math.ceil(fields["timeout"]), form.longest_seconds)
        if seconds < fields["timeout"]:
            account.adapt("timeout", f"cut to {seconds} s")
        handler[form.timeout_key] = seconds * form.units_per_second
    form.write(account, Hook(event, {"matcher": matcher} if matcher else {}, handler))


def _matcher(account: Account) -> str | None:
    fields = account.item.fields
    given: str = fields.get("matcher", "")
    if not (given and re.search("Tool|Permission", fields["event"])):
        return given
    if not re.fullmatch(r"[\w|]+", given):
        account.adapt("matcher", "the pattern is kept, though tools' names differ", warning=True)
        return given
    tools = {word: account.spec.tools.own(rule(word).tool) for word in given.split("|")}
    if missing := [word for word, tool in tools.items() if not tool]:
        account.adapt("matcher", f"it has no {', '.join(missing)}")
    return "|".join(dict.fromkeys(filter(None, tools.values()))) or None
