"""Hooks. They run code, so they are converted only on request."""

import math
import re
from typing import Any

from parley.convert.storing.outputs import Entry
from parley.convert.vocabulary import EVENTS, rule, tool_for
from parley.convert.writing.job import Account, Job

_PROJECT_FOLDER = re.compile(r"\$(\{)?(?:CLAUDE|GEMINI|CURSOR|QWEN)_PROJECT_DIR(?(1)\}|\b)")
_LONGEST_TIMEOUT = {"kimi": 600, "qwen": 999}  # Qwen Code takes more as milliseconds


def write(job: Job, *, requested: bool) -> None:
    for target in job.targets:
        for hook in job.pack.of("hook"):
            account = job.account(target, hook)
            event = EVENTS.get(target.name, {}).get(hook.fields["event"])
            command = hook.fields.get("command")
            if not (target.hooks and event):
                account.skip("it has no such hook", warning=requested)
            elif hook.path in target.hooks:
                account.in_place()
            elif not requested:
                account.skip("hooks run code, so they are converted only with --hooks")
            elif hook.fields.get("type", "command") != "command" or not isinstance(command, str):
                account.skip("only hooks that run a command are converted", warning=True)
            elif job.may_be_secret(hook, command):
                account.skip("its command may hold a literal secret", warning=True)
            else:
                _hook(account, event, command)


def _hook(account: Account, event: str, command: str) -> None:
    fields, name, path = account.item.fields, account.target.name, account.target.hooks[0]
    matcher = _matcher(account)
    if matcher is None:
        account.skip("it has none of the tools that the hook watches", warning=True)
        return
    account.carry("event", "type", "command", "matcher", "timeout")
    account.adapt("", "the script gets this agent's own input: check that it copes", warning=True)
    own = name in ("claude", "gemini", "cursor", "qwen")
    folder = f"${{{name.upper()}_PROJECT_DIR}}" if own else "$(git rev-parse --show-toplevel)"
    handler: dict[str, Any] = {"command": _PROJECT_FOLDER.sub(folder, command)}
    if "timeout" in fields:
        seconds = min(math.ceil(fields["timeout"]), _LONGEST_TIMEOUT.get(name, 86400))
        if seconds < fields["timeout"]:
            account.adapt("timeout", f"cut to {seconds} s")
        key = "timeoutSec" if name == "copilot" else "timeout"
        handler[key] = seconds * 1000 if name == "gemini" else seconds
    group: dict[str, Any] = {"matcher": matcher} if matcher else {}
    if name == "kimi":
        account.put(Entry(path, ("hooks",), {"event": event, **group, **handler}, in_list=True))
        return
    handler = {"type": "command", **handler}
    if name in ("cursor", "copilot"):
        account.put(Entry(path, ("version",), 1))
    flat = name in ("cursor", "copilot") or (name == "antigravity" and "Tool" not in event)
    value = group | (handler if flat else {"hooks": [handler]})
    account.put(Entry(path, ("parley" if name == "antigravity" else "hooks", event), value, True))


def _matcher(account: Account) -> str | None:
    fields, name = account.item.fields, account.target.name
    given: str = fields.get("matcher", "")
    if not (given and re.search("Tool|Permission", fields["event"])):
        return given
    if not re.fullmatch(r"[\w|]+", given):
        account.adapt("matcher", "the pattern is kept, though tools' names differ", warning=True)
        return given
    tools = {word: tool_for(name, rule(word).tool) for word in given.split("|")}
    if missing := [word for word, tool in tools.items() if not tool]:
        account.adapt("matcher", f"it has no {', '.join(missing)}")
    return "|".join(dict.fromkeys(filter(None, tools.values()))) or None
