"""Everything that knows one particular agent."""
