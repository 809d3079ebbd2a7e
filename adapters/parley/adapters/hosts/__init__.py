"""Programs that can call Parley as an MCP server, and how each is told of it."""
