"""The built-in agents. Each has a module whose `CLI` describes how to run it."""
