"""The code that knows particular agents, analysers and code hosts.

`base` is the interface that the engine uses. `agents` describes each built-in agent, `running` runs
it, and `transports` talks to it.
"""
