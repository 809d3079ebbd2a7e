"""Checks and converts a pack, which is one agent's configuration. No agent runs.

`convert` applies the project's settings to the `parley.convert` package, and `convert_report` puts
the outcome into words.

API: `convert`, `convert_report`.
"""
