# Copy to .github/workflows/delta.yml. Set the variable DELTA_SOURCE to the git URL that you
# install Delta from (git+https://...@TAG), and the secret ANTHROPIC_API_KEY.
name: Delta review

# Never pull_request_target: that gives a fork's code your secrets.
on: pull_request

permissions:
  contents: read

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          # A shallow clone holds neither the base branch nor the merge base.
          fetch-depth: 0
          # The pull request's own commits, without GitHub's trial merge.
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # The names delta-ai and delta-core on PyPI are other projects.
      - name: Install Delta
        env:
          DELTA_SOURCE: ${{ vars.DELTA_SOURCE }}
        run: pip install "${DELTA_SOURCE:?Set the repository variable DELTA_SOURCE}"

      # Install here whatever your `run` checks need.

      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BASE: origin/${{ github.base_ref }}
        shell: bash
        run: |
          # Forks get no secrets, so their pull requests get the checks alone.
          mode=--max-cost=2
          if [ -z "$ANTHROPIC_API_KEY" ]; then mode=--checks-only; fi

          # The rules and checks come from the base. But --trust lets `run` checks start, and they
          # run the pull request's code: its tests, scripts and tool settings. Remove --trust if
          # you have no `run` checks.
          delta-agent review --base "$BASE" --trust "$mode" --format markdown |
            tee -a "$GITHUB_STEP_SUMMARY"
