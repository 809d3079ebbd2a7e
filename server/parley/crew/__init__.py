"""The `crew` extra: named agents that keep working in the background.

A persona says who an agent is. A session is one persona's work on a task, and is made of turns. A
turn is one run of the agent. An ask is a question or an approval that waits for the user. A mission
starts sessions on a schedule. A channel connects the crew to a chat, and a thread is one
conversation in it.
"""
