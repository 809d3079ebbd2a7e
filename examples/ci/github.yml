# Copy this to .github/workflows/parley.yml. In the repository's settings, add:
# - the variables PARLEY_REPOSITORY (OWNER/NAME of Parley) and PARLEY_REF (a tag or a commit);
# - the secrets ANTHROPIC_API_KEY and CODEX_API_KEY.
name: Parley

on:
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review]

permissions:
  contents: read # With write, Parley can also resolve the threads that it finds fixed.
  pull-requests: write

concurrency: parley-${{ github.event.pull_request.number }}

jobs:
  review:
    # A fork's run, and Dependabot's, gets no secrets.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.actor != 'dependabot[bot]'
      && !github.event.pull_request.draft
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - if: ${{ !vars.PARLEY_REPOSITORY }}
        run: |
          echo "::error::Set the variable PARLEY_REPOSITORY."
          exit 1
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.PARLEY_REPOSITORY }}
          ref: ${{ vars.PARLEY_REF }}
          path: parley
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: project
          fetch-depth: 0
          persist-credentials: false
      - uses: ./parley
        with:
          folder: project
          panel: claude,codex
          fail-on: error
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }}
