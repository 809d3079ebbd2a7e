"""From a pack to what each target should have. Nothing here changes a file."""
