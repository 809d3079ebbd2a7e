- id: parley-review
  name: Parley review
  description: Have your coding agents review the staged changes.
  entry: parley review --staged --yes
  args: [--fail-on, error]
  language: python
  pass_filenames: false
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
