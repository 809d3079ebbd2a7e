"""Writing the wanted outputs to disk, without harming the user's own text and files."""
