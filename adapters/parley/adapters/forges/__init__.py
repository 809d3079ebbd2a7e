"""The sites that host pull requests. `connection.connect` returns a `Forge` for a repository."""
