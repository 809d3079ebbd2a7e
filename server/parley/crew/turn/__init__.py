"""One turn of a session: its prompt, its agent and its tools."""
