"""The runs that answer a question: `ask` with one agent, and `fuse` with a panel and a `judge`."""
