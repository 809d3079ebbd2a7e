"""The state of sessions. Each function runs inside a transaction, and does no other I/O."""
