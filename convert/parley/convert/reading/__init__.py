"""Reading one agent's files into a pack."""
