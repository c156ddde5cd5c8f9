"""Which command lines wait for a review. They are only classified here, and never run."""

import pytest

from delta_core.errors import UsageError
from delta_core.settings import Options, Permissions, config
from delta_core.shell.permissions.policy import Policy
from tests.shell.permissions.project import lines

PUBLISHING = lines(r"""
    cargo release patch --execute
    cargo release -x minor
    npx semantic-release
    npx -y semantic-release@23 --branches main --no-ci
    pnpm dlx release-it minor --ci
    pnpm --filter web exec semantic-release
    pnpm semantic-release
    yarn run release-it
    bunx @changesets/cli publish
    bun x np patch
    dotenv -- semantic-release
    ./node_modules/.bin/gh-pages -d dist
    uv run --env-file ci.txt mkdocs gh-deploy --force
    uvx --from python-semantic-release semantic-release version
    uvx twine@latest upload dist/*
    pipx run --spec mike mike deploy --push 1.0
    poetry run mike deploy -up 1.0 latest
    python -m ghp_import -np site
    python3 -m mkdocs gh-deploy
    goreleaser --clean
    python setup.py sdist upload
    uvx tbump 1.2.3
    fullrelease
    gem release
    knope release
    ko publish .
    npx pkg-pr-new publish
    npx clean-publish
    mergify stack push
    vercel --prod
    npx netlify-cli deploy --prod
    npx wrangler pages deploy dist
    gt submit --stack
    git town sync
    git-town ship
    ghstack
    spr land
    glab mr accept 3
    gh api -X PUT repos/o/r/pulls/12/merge
    gh api --method=put "repos/$REPO/pulls/$N/merge"
    gh api repos/o/r/releases -f tag_name=v1
    gh api -XPOST "$URL"
    gh api graphql -f query='mutation { mergePullRequest(input: {}) { x } }'
    gh api graphql -F query=@app.py
    glab api -X PUT projects/1/merge_requests/2/merge
    npm publish --dry-run=false
    npm publish --dry-run false
    npm publish --dry-run --no-dry-run
    npm publish --dry-run $MORE
    npm publish --tag --dry-run
    npm publish -- --dry-run
    npm exec semantic-release --dry-run
    yarn publish --dry-run
    lerna publish --dry-run
    hatch publish -n
    semantic-release --noop
    git push -o --dry-run
    git push -n --no-dry
    gh pr create --dry-run
    gh pr create --title --help
    mkdocs gh-deploy -m "--help"
""")
ORDINARY = lines(r"""
    python setup.py sdist
    tbump 1.2.3 --no-push
    tbump current-version
    npm publish --dry-run
    npm publish --access public --dry-run=true
    pnpm -r publish --no-git-checks --dry-run
    cargo publish --allow-dirty --dry-run
    uv publish --dry-run
    git push -n origin main
    git push -u --dry-run origin main
    gh pr create --help
    twine upload -h
    cargo release patch
    npx semantic-release --dry-run
    npm exec -- semantic-release -d
    npx semantic-release --version
    uv run semantic-release --noop version
    semantic-release changelog
    goreleaser release --snapshot --clean
    goreleaser check
    ./gradlew publish --dry-run
    mike deploy 1.0
    mkdocs build
    vercel dev
    gt log
    npm install -D semantic-release gh-pages np
    yarn add release-it
    pip install ghp-import
    git checkout gh-pages
    mkdir gh-pages
    gh api repos/o/r/pulls/12/merge
    gh api -X GET repos/o/r/releases -f per_page=1
    gh api repos/o/r/issues/1/comments -f body=/merge
    gh api graphql -f query='{ viewer { login } }'
    python -c "import numpy as np, subprocess"
""")


@pytest.mark.parametrize("line", PUBLISHING)
def test_publishing_waits(project, line):
    decision = project.shell(line, mode="auto")
    assert (decision.verdict, decision.publishes) == ("allow", True)


@pytest.mark.parametrize("line", ORDINARY)
def test_dry_runs_help_and_other_uses_are_ordinary(project, line):
    decision = project.shell(line, mode="auto")
    assert (decision.verdict, decision.publishes) == ("allow", False)


@pytest.mark.parametrize(
    "line",
    [
        "cargo release patch $FLAGS",
        "python -c \"import os; os.system('npx semantic-release')\"",
        "python -c \"import os; os.system('gh api -X PUT repos/o/r/pulls/1/merge')\"",
    ],
)
def test_what_might_publish_is_refused_in_auto_mode(project, line):
    assert project.shell(line, mode="auto").verdict == "deny"


def test_settings_never_loosen_the_table(project):
    added = Permissions(publishing=["npm publish --never", "git push"])
    decide = Policy(project.root, project.root, added).decide
    assert decide(project.action("npm publish")).publishes
    assert decide(project.action("git push")).publications[0].sends == "commits"
    assert decide(project.action("git push --dry-run")).publishes


def test_settings_add_commands_without_trust(project):
    user = config.parse_settings("permissions: {publishing: [make deploy]}", "user")
    own = config.parse_settings("permissions: {publishing: [bin/ship.sh, tool sync --up]}", "own")
    assert config.describe_untrusted_settings(user, own) == ""
    policy = Policy(project.root, project.root, config.merge(user, own, Options()).permissions)
    held = ["make -j2 deploy", "./bin/ship.sh --help", "bash bin/ship.sh", "uvx tool sync --up"]
    free = ["make test", "git add bin/ship.sh", "chmod +x bin/ship.sh", "tool sync"]
    assert [line for line in held + free if policy.decide(project.action(line)).publishes] == held
    with pytest.raises(UsageError, match="not a plain command"):
        Policy(project.root, project.root, Permissions(publishing=["shell(make deploy)"]))
