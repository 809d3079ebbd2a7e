"""The sites that host pull requests. `finding.connect` gives a `base.Forge` for a repository."""
