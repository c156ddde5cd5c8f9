# Copy to .github/workflows/delta.yml. Replace OWNER/delta@TAG with the repository and tag that you
# take Delta from, and set the secret ANTHROPIC_API_KEY.
name: Delta review

# Never pull_request_target: that gives a fork's code your secrets.
on:
  pull_request:
    # A maintainer accepts waivers with a label, which must start the review again.
    types: [opened, reopened, synchronize, labeled, unlabeled]
  merge_group:

permissions:
  contents: read
  # To learn who added that label, and what had been pushed by then.
  actions: read
  pull-requests: read

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          # A shallow clone holds neither the base branch nor the merge base.
          fetch-depth: 0
          # The pull request's own commits, without GitHub's trial merge.
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false

      # If you have `run` checks, install what they need here, and set `trust: true` below.

      - uses: OWNER/delta@TAG
        with:
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
