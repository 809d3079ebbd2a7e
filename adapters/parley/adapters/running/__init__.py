"""Running an agent, which is a program or an API, and checking each of its turns."""
