"""Registering Parley with the programs that host its MCP server or run its hooks."""
