"""The engine: everything that Parley does, whichever surface asked for it.

A surface builds one of the `requests`. `operations.plan` turns it into a `run` in a `project`,
which emits `events` and fills in one of the `results`. A server keeps its runs in a `host`.
`retry`, `follow_up` and `handover` start from a run that has ended.

A run goes through these folders, in order:

    settings      which settings apply
    agents        which agents take part
    files         the user's files, git, and copies
    read_access   what each agent may read
    prompts       what it is sent
    execution     starting it, and reading its reply
    storage       saving the run
    reporting     putting the result into words

The kinds of run are in `questions`, `dialogue`, `compare`, `review`, `pulls`, `turns`, `proof`
(with its `sandbox`) and `fix`. `sessions` and `packs` work on the agents' own files.

The engine's API is the modules at this top level, and those on the "API:" line of each folder's
docstring. The command line, the language server, the MCP server and `parley.api` may import no
others, which `lint-imports` checks. No `__init__.py` re-exports them, so that start-up stays short.
"""
