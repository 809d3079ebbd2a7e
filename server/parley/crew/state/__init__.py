"""Sessions and what moves them. Each function is a part of a transaction, with no other I/O."""
