"""A command that has subcommands, such as `parley hook`."""

from typing import Any

from typer.core import TyperGroup

from parley.core.errors import UsageError


class CommandGroup(TyperGroup):
    """Lists its subcommands when none is given, or when the one given is unknown."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self.no_args_is_help = not self.invoke_without_command
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        # typer would suggest the nearest spelling, and for `uninstall` that is `install`.
        if args[0] not in self.commands and not ctx.resilient_parsing:
            names = ", ".join(name for name, each in self.commands.items() if not each.hidden)
            remedy = f"Its commands are {names}."
            if self.invoke_without_command:
                remedy += " It also runs with no command."
            raise UsageError(f"`{ctx.command_path}` has no command {args[0]!r}.", remedy)
        return super().resolve_command(ctx, args)
