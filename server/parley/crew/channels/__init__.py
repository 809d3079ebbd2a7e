"""Talking with a crew from a chat. Only the modules named for a platform know one."""
