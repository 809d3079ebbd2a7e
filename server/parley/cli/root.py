"""The table of commands, the top-level help, and telling a command from a plain run.

A plain run's words are sorted before typer parses them. Only a word after `-p` is a prompt, or a
mistyped command would cost money.
"""

import re
from difflib import get_close_matches
from importlib import import_module
from itertools import pairwise
from typing import Any

from typer import Typer
from typer.core import TyperGroup, TyperOption
from typer.main import get_command

from parley.cli.group import CommandGroup
from parley.core.errors import UsageError

# The sections of `parley --help`. Each command is "module:name" in parley.cli: a function, or a
# Typer for a group of commands.
SECTIONS = {
    "Review code": {
        "review": "review:review",
        "findings": "findings:app",
        "hook": "hook:app",
        "merge": "merge:merge",
    },
    "Ask your agents": {
        "ask": "questions:ask",
        "fuse": "questions:fuse",
        "compare": "compare:compare",
        "debate": "dialogues:debate",
        "converse": "dialogues:converse",
        "runs": "runs:app",
    },
    "Move between agents": {
        "resume": "resume:resume",
        "convert": "convert:convert",
        "check": "convert:check",
    },
    "Work with teammates, or in the background": {
        "share": "sharing:share",
        "join": "sharing:join",
        "hub": "hub:app",
        "crew": "crew:app",
    },
    "Set up": {
        "doctor": "doctor:doctor",
        "install": "install:install",
        "update": "install:update",
        "list": "agents:list_agents",
        "models": "agents:models",
        "mcp": "mcp:app",
        "lsp": "lsp:lsp",
        "completion": "completion:completion",
    },
    "Set up plain runs (starting one agent as you would yourself)": {
        "default": "agents:default",
        "current": "agents:current",
        "shims": "shims:shims",
    },
}
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}
ALIASES = {
    "panel": "fuse",
    "run": "compare",
    "relay": "converse",
    "use": "default",
    "ls": "list",
    "upgrade": "update",
}

SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}

# Anything else is text, even if it starts with a dash.
_FLAG = re.compile(r"--|--?[A-Za-z][\w-]*(=.*)?", re.DOTALL)
_BEFORE_A_PROMPT = ("-h", "--harness", "-p", "--print", "--prompt")

_HELP_HEADER = """\
Usage: parley COMMAND [ARGS]...

  Make your coding agents work as a team.

  parley doctor            See which agents are ready.
  parley review            Have them review your uncommitted changes.
  parley fuse "QUESTION"   Ask them all, and get one answer.
"""
_HELP_FOOTER = """
A target is an agent with an optional model and effort: agent[:model][@effort].
A panel is the list of targets that get the same question or review.

`parley COMMAND --help` explains a command, and `parley --version` prints the
version. With no command, Parley starts one agent: see `parley -p --help`.
"""


class RootCommand(TyperGroup):
    """The top-level command. It imports only the subcommand that is run, to start fast."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        name = ALIASES.get(cmd_name, cmd_name)
        if name not in COMMANDS:
            return None
        module, _, attribute = COMMANDS[name].partition(":")
        found = getattr(import_module(f"parley.cli.{module}"), attribute)
        app = Typer(**SETTINGS)
        if isinstance(found, Typer):
            app.add_typer(found, name=name, cls=CommandGroup)
            command = get_command(app).commands[name]  # type: ignore[attr-defined]
        else:
            app.command(name)(found)
            command = get_command(app)
        _keep_summaries_whole(command)
        return command

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """List the commands, or explain a plain run if one of its options was given."""
        if ctx.meta.get("has_options"):
            self.format_usage(ctx, formatter)
            self.format_help_text(ctx, formatter)
            self.format_options(ctx, formatter)
            return
        formatter.write(_HELP_HEADER)
        width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), self._summary(ctx, name)) for name in names]
                )
        formatter.write(_HELP_FOOTER)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        formatter.write("\n`parley --help` lists the commands.\n")

    def _summary(self, ctx: Any, name: str) -> str:
        aliases = [f"Alias: {alias}." for alias, command in ALIASES.items() if command == name]
        return " ".join([self.get_command(ctx, name).short_help, *aliases])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            if args[-1:] == ["-h"] and "--" not in args:
                args = [*args[:-1], "--help"]
            if not args or args[0] not in (*COMMANDS, *ALIASES):
                args = self._split_plain_run(ctx, args)
            elif args[0] == "review":
                args = _with_default_base(args)
        return super().parse_args(ctx, args)

    def _split_plain_run(self, ctx: Any, args: list[str]) -> list[str]:
        """Return a plain run's options.

        The words of the prompt, and the agent's own arguments, go in `ctx.meta`.
        """
        takes_value = {
            name: not option.is_flag
            for option in self.get_params(ctx)
            if isinstance(option, TyperOption)
            for name in (*option.opts, *option.secondary_opts)
        }
        options: list[str] = []
        words: list[str] = []
        rest = list(args)
        expects_prompt = False
        unannounced = 0
        while rest and (word := rest.pop(0)) != "--":
            name = word.partition("=")[0]
            if not _FLAG.fullmatch(word):
                words.append(word)
                if not expects_prompt and word != "-":
                    unannounced += 1
            elif word == "-h" and rest and _FLAG.fullmatch(rest[0]):
                options.append("--help")
            elif name in takes_value:
                expects_prompt |= name in _BEFORE_A_PROMPT
                options.append(word)
                if takes_value.get(word) and rest:
                    options.append(rest.pop(0))
            else:
                _refuse_mistyped_command(words, unannounced)
                raise _no_such_option(name, list(takes_value))
        if "--help" not in options:
            _refuse_mistyped_command(words, unannounced)
        ctx.meta.update(words=words, extra=rest, has_options=options != ["--help"])
        return options


def _keep_summaries_whole(command: Any) -> None:
    """Set the summary of a command and its subcommands. typer would cut off a long one."""
    command.short_help = (command.help or "").partition("\n")[0]
    if isinstance(command, TyperGroup):
        for subcommand in command.commands.values():
            _keep_summaries_whole(subcommand)


def _with_default_base(args: list[str]) -> list[str]:
    """Turn a --base with no value into a flag: typer has no option whose value is optional."""
    end = args.index("--") if "--" in args else len(args)
    return [
        "--default-base" if word == "--base" and at < end and _FLAG.fullmatch(following) else word
        for at, (word, following) in enumerate(pairwise([*args, "--"]))
    ]


def _refuse_mistyped_command(words: list[str], unannounced: int) -> None:
    """Refuse loose words that look like a mistyped command, since a prompt costs money.

    `unannounced` counts the words that came before any -h or -p. One quoted phrase is allowed.
    """
    if not unannounced or (unannounced == 1 and len(words[0].split()) > 1):
        return
    word = words[0]
    hint = 'For a prompt, write `parley -p "..."`.'
    if word in (*COMMANDS, *ALIASES):
        raise UsageError(f"The command {word} goes before its options.", hint)
    if len(word.split()) > 1:
        raise UsageError("The prompt is in several pieces.", "Quote all of it, or put -p first.")
    close = get_close_matches(word.lower(), [*COMMANDS, *ALIASES], n=1)
    remedy = f"Did you mean {close[0]}?" if close else "See `parley --help`."
    raise UsageError(f"There is no command {word!r}.", f"{remedy} {hint}")


def _no_such_option(name: str, known: list[str]) -> UsageError:
    close = get_close_matches(name, known, n=1, cutoff=0.8)
    guess = f"Did you mean {close[0]}? " if close else ""
    return UsageError(f"There is no option {name}.", f"{guess}The agent's own options go after --.")
