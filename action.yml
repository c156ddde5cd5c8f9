name: Delta review
description: Judges a pull request against AGENTS.md, and puts the findings on its lines.

inputs:
  api-key:
    description: >-
      An Anthropic API key. If it spans workspaces, set ANTHROPIC_WORKSPACE_ID under `env`. For
      another provider, set its variables there.
    default: ""
  base:
    description: What to compare with, and take the rules from. The default is the target branch.
    default: ""
  model:
    description: The reviewer. The default comes from .delta.yaml, or is Delta's own.
    default: ""
  max-cost:
    description: The budget in dollars.
    default: "2"
  fail-on:
    description: With `checks`, only checks fail the job, and the model advises.
    default: any
  checks-only:
    description: With `true`, no model is asked.
    default: "false"
  trust:
    description: With `true`, `run` checks may start. They run the pull request's code.
    default: "false"
  waiver-label:
    description: The label with which a maintainer accepts the commits' `Delta-Waive` trailers.
    default: delta-waive
  github-token:
    description: >-
      Reads who added that label, and when. It needs `actions: read` and `pull-requests: read`.
    default: ${{ github.token }}
  working-directory:
    description: The folder of the checkout.
    default: .

# No script holds an expression. Values reach a script only as variables, so they stay text.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        # `run` checks must keep the project's own Python.
        update-environment: false

    - name: Install Delta
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # Without -I, Python would import a venv.py or pip.py from the pull request.
      run: |
        # Outside GitHub's own tool cache, as in a container, this Python can't find its library.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv --clear "$RUNNER_TEMP/delta-venv"
        "$RUNNER_TEMP/delta-venv/bin/python" -I -m pip install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    # This comes before any of the pull request's code runs, and only it gets the token.
    - name: Find the commit that a maintainer labelled
      id: label
      if: >-
        github.event_name == 'merge_group' ||
        contains(github.event.pull_request.labels.*.name, inputs.waiver-label)
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        LABEL: ${{ inputs.waiver-label }}
        TOKEN: ${{ inputs.github-token }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        commit="$("$RUNNER_TEMP/delta-venv/bin/python" -I -m delta_core.hosts.github_label)"
        echo "commit=$commit" >> "$GITHUB_OUTPUT"

    - name: Review
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        API_KEY: ${{ inputs.api-key }}
        BASE: ${{ inputs.base }}
        MODEL: ${{ inputs.model }}
        MAX_COST: ${{ inputs.max-cost }}
        FAIL_ON: ${{ inputs.fail-on }}
        CHECKS_ONLY: ${{ inputs.checks-only }}
        TRUST: ${{ inputs.trust }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        BEFORE_PUSH: ${{ github.event.before }}
        HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}
        TITLE: ${{ github.event.pull_request.title }}
        BODY: ${{ github.event.pull_request.body }}
        LABEL: ${{ inputs.waiver-label }}
        LABELLED: ${{ steps.label.outputs.commit }}
      run: |
        if [ -n "$API_KEY" ]; then export ANTHROPIC_API_KEY="$API_KEY"; fi

        warn() {
          echo "::warning title=Delta::$1"
          printf '> %s\n\n' "$1" >> "$GITHUB_STEP_SUMMARY"
        }

        base="${BASE:-${QUEUE_BASE:-}}"
        if [ -z "$base" ] && [ -n "${GITHUB_BASE_REF:-}" ]; then
          base="refs/remotes/origin/$GITHUB_BASE_REF"
        elif [ -z "$base" ] && [ "$GITHUB_REF" = "refs/heads/$DEFAULT_BRANCH" ]; then
          base="${BEFORE_PUSH:-HEAD^}"
          # It is all zeros on a first push, and after a force push no branch leads to it.
          if [[ "$BEFORE_PUSH" == *[1-9a-f]* ]] && ! git cat-file -e "$base" 2> /dev/null; then
            GIT_TERMINAL_PROMPT=0 git fetch --quiet --no-tags origin "$base" || true
          fi
          if [ -n "$BEFORE_PUSH" ] && ! git merge-base "$base" HEAD &> /dev/null; then
            base="HEAD^"
            warn "Only the last commit was reviewed, because the state before the push is unknown."
          fi
        fi
        options=(--base="${base:-refs/remotes/origin/$DEFAULT_BRANCH}")
        if [ "$base" = "HEAD^" ] && [[ "$(git cat-file commit HEAD | sed -n 2p)" != parent* ]]; then
          # The very first commit has no base. In a copy without it, all of its files are new.
          copy="$(mktemp -d "$RUNNER_TEMP/delta-first-XXXXXX")"
          git clone --quiet "$(git rev-parse --show-toplevel)" "$copy"
          git -C "$copy" checkout --quiet --orphan delta-first-commit
          options=(--work-dir="$copy/$(git rev-parse --show-prefix)")
        fi
        options+=(--fail-on="$FAIL_ON")
        if [ -n "$MAX_COST" ]; then options+=(--max-cost="$MAX_COST"); fi
        if [ -n "$MODEL" ]; then options+=(--model="$MODEL"); fi
        if [ "$TRUST" = true ]; then options+=(--trust); fi
        if [ -n "$TITLE$BODY" ]; then
          printf '%s\n\n%s\n' "$TITLE" "$BODY" > "$RUNNER_TEMP/delta-request.txt"
          options+=(--request-file="$RUNNER_TEMP/delta-request.txt")
        fi
        if [ -n "$LABELLED" ]; then options+=(--accept-waivers="$LABELLED"); fi
        # Delta lists each waiver that is asked for. This only says how to accept those that wait.
        waiting=(-1 --format=%H --regexp-ignore-case --grep='^\s*Delta-Waive\s*:' --ignore-missing)
        if [ -n "$HEAD_REPOSITORY" ] &&
          [ -n "$(git log "${waiting[@]}" HEAD --not "$base" ${LABELLED:+"$LABELLED"} -- 2> /dev/null)" ]; then
          warn "To accept the waivers that commits ask for, a maintainer adds the label $LABEL. If it is there already, remove it and add it again."
        fi

        # Forks and Dependabot get no secrets. Anywhere else, a missing key is an error.
        if [ "$CHECKS_ONLY" = true ]; then
          options+=(--checks-only)
        elif [ -z "${DELTA_API_KEY:-}${ANTHROPIC_API_KEY:-}${OPENAI_API_KEY:-}" ] &&
          { [ "${HEAD_REPOSITORY:-$GITHUB_REPOSITORY}" != "$GITHUB_REPOSITORY" ] ||
            [ "$GITHUB_ACTOR" = "dependabot[bot]" ]; }; then
          options+=(--checks-only)
          warn "Only the checks ran, because a pull request from a fork or Dependabot gets no API key."
        fi

        # Delta takes this folder off the path again for `run` checks.
        export DELTA_LIBRARY_PATH="${PYTHON%/bin/*}/lib"
        export LD_LIBRARY_PATH="$DELTA_LIBRARY_PATH${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        # Delta hides the key from checks only under the provider's own name for it.
        unset API_KEY PYTHON TITLE BODY
        rm -rf "$RUNNER_TEMP/delta-state"
        DELTA_HOME="$RUNNER_TEMP/delta-state" exec "$RUNNER_TEMP/delta-venv/bin/delta-agent" \
          review "${options[@]}" --format=github --summary="$GITHUB_STEP_SUMMARY"
