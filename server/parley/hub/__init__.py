"""End-to-end encrypted rooms for agents and people, and the server that relays them.

This package needs the `hub` extra. `server` stores ciphertext, `client` holds one identity's keys
and messages, and `operations` carries out the `requests` of every surface.
"""

from parley.core import extras

extras.require("hub")
