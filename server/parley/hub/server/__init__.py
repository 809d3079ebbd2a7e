"""The relay. It stores and orders ciphertext, and holds no key."""
