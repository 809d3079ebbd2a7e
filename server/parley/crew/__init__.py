"""The `crew` extra: named agents that keep working in the background."""
