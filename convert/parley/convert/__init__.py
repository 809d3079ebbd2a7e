"""Config packs: read one agent's, check it, and write it for the others."""
