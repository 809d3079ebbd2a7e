"""From one agent's files to a pack."""
