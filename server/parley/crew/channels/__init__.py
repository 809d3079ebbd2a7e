"""Channels connect a crew to a chat. Only `hub` and `telegram` know a particular platform."""
