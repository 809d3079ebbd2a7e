"""The crew's operations. Each implements one request in `parley.crew.requests`."""
