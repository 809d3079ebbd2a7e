"""The ways of talking to a running program. None of them knows a particular agent."""
