"""The commands, skills and subagents that come with an agent, so that a pack need not have them.

All agents share one list, because a pack's text often speaks of agents other than its source.
"""

COMMANDS = """
    about add-dir advisor agent agents allow-all approval-mode approvals apps arena ask auth
    auto-run autopilot bashes batch branch btw bug cd changelog chat chrome clear code-review color
    commands compact compress config connect context continue copy cost cwd debug delegate desktop
    details diff dir directory docs doctor editor effort env exit experimental export extensions
    fast feedback fleet footer fork goal help history hooks ide init insight insights
    install-github-app install-slack-app instructions keybindings language list-dirs login logout
    loop lsp mcp mcps memory mention model models new output-style permissions personality plan
    plugin plugins policies pr pr-comments privacy privacy-settings ps quit recap redo
    release-notes reload-plugins remember remote remote-control rename research reset restore
    resume review rewind rules sandbox schedule security-review session sessions settings
    setup-github share shells shortcuts simplify skills stats status statusline subagents summarize
    summary tasks teleport terminal-setup theme themes thinking todos tools trust undo unshare
    update upgrade usage version vim voice workflows worktree yolo
"""
SKILLS = """
    batch claude-api code-review debug imagegen loop openai-docs plugin-creator security-review
    simplify skill-creator skill-installer
"""
SUBAGENTS = """
    browser_agent build claude-code-guide cli_help code-review codebase_investigator explore
    explorer general general-purpose generalist plan research rubber-duck statusline-setup task
    worker
"""

_BY_KIND = {"command": f"{COMMANDS} {SKILLS}", "skill": SKILLS, "subagent": SUBAGENTS}


def is_built_in(kind: str, name: str) -> bool:
    return name.lower() in _BY_KIND.get(kind, "").split()
