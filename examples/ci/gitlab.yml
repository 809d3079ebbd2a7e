# Copy this job into .gitlab-ci.yml. In the project's CI/CD settings, add these variables, masked
# and not protected:
# - PARLEY_URL: Parley's git URL, with @ and a tag or a commit at its end;
# - GITLAB_TOKEN: a project access token with the api scope, as CI_JOB_TOKEN cannot comment;
# - ANTHROPIC_API_KEY and CODEX_API_KEY.
parley:
  # Codex reads files through bubblewrap, so the runner must allow user namespaces.
  image: node:22-bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $GITLAB_TOKEN
  needs: []
  resource_group: parley-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0"
    PARLEY_PANEL: claude,codex
  before_script:
    # Not in the checkout, whose .npmrc and Python files are the merge request's.
    - cd /opt
    - apt-get update -qq && apt-get install -y -qq bubblewrap python3-venv
    - python3 -m venv parley && parley/bin/pip install --quiet "git+$PARLEY_URL"
    - npm install --global @anthropic-ai/claude-code @openai/codex
    - export PATH="/opt/parley/bin:$PATH"
    - cd "$CI_PROJECT_DIR"
  script:
    - parley review --pr "$CI_MERGE_REQUEST_PROJECT_URL/-/merge_requests/$CI_MERGE_REQUEST_IID" --post --fail-on error
