"""`parley runs`: the user's own history."""

from typer import Typer

from parley.cli.options import DataFormat

app = Typer(help="Look at saved runs.", rich_markup_mode=None, no_args_is_help=True)


@app.command()
def stats(output: DataFormat = "text") -> None:
    """Show what each agent has cost, and what became of its findings."""
    from contextlib import closing

    from parley.cli.output import show_json, show_table
    from parley.engine.database import Database
    from parley.engine.stats import stats

    with closing(Database()) as database:
        agents = stats(database)
    if output == "json":
        show_json([agent.model_dump() for agent in agents])
    elif not agents:
        print("No run has been saved yet.")
    else:
        spent = ["agent", "attempts", "failed", "median", "tokens in", "out", "cost"]
        show_table(
            [*spent, "findings", "seconded", "refuted", "fixed", "dismissed"],
            [
                [
                    *(a.target, a.attempts, a.failures),
                    "-" if a.median_seconds is None else f"{a.median_seconds:.1f} s",
                    *(a.input_tokens, a.output_tokens),
                    "-" if a.cost_usd is None else f"${a.cost_usd:.2f}",
                    *(a.findings, a.seconded, a.refuted, a.fixed, a.dismissed),
                ]
                for a in agents
            ],
        )
