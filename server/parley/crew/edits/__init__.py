"""What a crew does to files: it overwrites nothing unseen, and each change can be undone."""
