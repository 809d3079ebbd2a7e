"""One module for each built-in agent: data and pure functions, gathered in its `CLI`."""
