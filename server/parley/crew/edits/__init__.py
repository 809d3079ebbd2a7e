"""Guards and records a crew's changes to files, so that none is lost and each can be undone."""
