# Shows Delta's findings in GitHub's code scanning. Copy to .github/workflows/, replace the address
# that you install Delta from, and set the secret ANTHROPIC_API_KEY.
name: Delta code scanning

on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false

      - run: pipx install git+https://example.com/your/delta.git@v0.3.0

      - id: delta
        env:
          DELTA_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          # A fork has no key. After an error there is no report, and nothing is uploaded.
          mode=--fresh; [ -n "$DELTA_API_KEY" ] || mode=--checks-only
          file="$RUNNER_TEMP/delta.sarif" code=0
          delta-agent review --base "origin/$GITHUB_BASE_REF" "$mode" --format sarif > "$file" || code=$?
          if [ -s "$file" ]; then echo "file=$file" >> "$GITHUB_OUTPUT"; fi
          exit "$code"

      # Each flag is a result too. Unreviewed rules make the run's `executionSuccessful` false.
      - if: ${{ !cancelled() && steps.delta.outputs.file }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.delta.outputs.file }}
