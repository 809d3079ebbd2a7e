"""The client side: an identity's keys, rooms and messages. It checks all that a hub sends."""
