name: Parley review
description: Have a panel of coding agents review a pull request, and post the review to it.

inputs:
  panel:
    description: The reviewers. The base branch's .parley.toml, or else detection, chooses if empty.
    default: claude,codex
  agents:
    description: The npm packages of those agents.
    default: "@anthropic-ai/claude-code @openai/codex"
  fail-on:
    description: Fail for an open finding this grave (error, warning or info). Never, if empty.
    default: error
  min-votes:
    description: Post and count only the findings that this many reviewers raised.
    default: "1"
  post:
    description: Whether to post the review. It is shown as annotations either way.
    default: "true"
  folder:
    description: Where the repository is checked out.
    default: .
  token:
    description: A token that may read the repository and write to its pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Refuse other events
      if: github.event_name != 'pull_request'
      shell: bash
      run: |
        echo "::error::Parley reviews a stranger's code, so it runs on pull_request alone."
        exit 1

    - uses: actions/setup-node@v4
      with:
        node-version: 22

    - name: Install Parley and the agents
      shell: bash
      # Not in the checkout, whose .npmrc and Python files are the pull request's.
      working-directory: ${{ runner.temp }}
      env:
        AGENTS: ${{ inputs.agents }}
      run: |
        python3 -m venv parley
        parley/bin/pip install --quiet "$GITHUB_ACTION_PATH"
        read -ra packages <<<"$AGENTS"
        npm install --global "${packages[@]}"

    # Codex reads files through bubblewrap, which Ubuntu 24.04 stops until it has this profile.
    - name: Allow the sandbox
      if: runner.os == 'Linux'
      shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap apparmor-profiles
        profile=/usr/share/apparmor/extra-profiles/bwrap-userns-restrict
        if ! bwrap --unshare-all --ro-bind / / true && [ -f "$profile" ]; then
          sudo apparmor_parser --replace "$profile"
        fi

    - name: Review
      shell: bash
      working-directory: ${{ inputs.folder }}
      env:
        GH_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        PANEL: ${{ inputs.panel }}
        FAIL_ON: ${{ inputs.fail-on }}
        MIN_VOTES: ${{ inputs.min-votes }}
        POST: ${{ inputs.post }}
      run: |
        options=(--min-votes "$MIN_VOTES" --format github)
        [ -z "$PANEL" ] || options+=(--panel "$PANEL")
        [ -z "$FAIL_ON" ] || options+=(--fail-on "$FAIL_ON")
        [ "$POST" != true ] || options+=(--post)
        "$RUNNER_TEMP/parley/bin/parley" review --pr "$NUMBER" "${options[@]}"
