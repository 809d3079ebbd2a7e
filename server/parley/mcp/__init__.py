"""The MCP server, through which an agent calls Parley on standard input and output.

The "host" is the agent or editor that starts the server.
"""
