- id: delta-checks
  name: Delta checks
  description: Runs the executable checks in .delta.yaml on what is staged. Needs no API key.
  entry: delta-agent review --staged --checks-only
  language: python
  pass_filenames: false
  always_run: true
  # Otherwise pre-commit hides the flags and notes of a review that passes.
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0

- id: delta-review
  name: Delta review
  description: Judges what is staged against every rule in AGENTS.md. Needs the reviewer's credentials.
  entry: delta-agent review --staged
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
