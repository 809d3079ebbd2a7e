"""The hub's server. It stores and orders ciphertext, and has no room's key."""
