"""Rooms between machines, which the hub that carries them cannot read. The `hub` extra."""

from parley.core import extras

extras.require("hub")
