"""Past conversations with any agent: listed, searched, quoted, resumed and carried over.

`catalog` and what it imports are on the path of `parley resume --list`, which must start quickly.
They import the rest of the engine, and with it pydantic, only when they have to.
"""
