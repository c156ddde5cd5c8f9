# Copy to .pre-commit-config.yaml, with the URL and tag that you install Delta from.
repos:
  - repo: https://example.com/your/delta.git
    rev: v0.3.0
    hooks:
      - id: delta-checks
      # Asks the reviewer model on every commit, which takes time and costs money.
      # - id: delta-review
