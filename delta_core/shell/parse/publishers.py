"""The table of commands that publish. `publishing.py` matches command lines against it."""

import re
from dataclasses import dataclass
from typing import Literal

from delta_core.errors import UsageError

Sends = Literal["files", "commits", "branches"]


@dataclass(frozen=True)
class Publisher:
    """One way in which a program publishes. The first row that fits a command decides."""

    programs: str
    """The names of the program and of its package, separated by spaces."""
    commands: str
    """Its subcommands that publish, separated by commas. `*` is any, and `.` is none at all."""
    dry: str = ""
    """The options with which it publishes nothing."""
    switches: str = ""
    """Common options that take no value. After any other, `--dry-run` may be only a value."""
    help: str = "--help -h"
    """The options with which it only prints its help."""
    needs: str = ""
    """A pattern that one of the arguments must match for it to publish."""
    sends: Sends = "files"
    """What goes out: the working files, the commits that it names, or any branch."""


def read_publisher(text: str) -> Publisher:
    """Make a row from a command in the settings. Nothing is assumed about a script's options."""
    given = [word for word in text.split() if word != "*"]
    program, *words = given or [""]
    options = [word for word in words if word.startswith("-")]
    if len(options) > 1 or not re.fullmatch(r"[\w./@:+= -]+", " ".join([program, *words])):
        raise UsageError(
            f"The entry {text!r} under permissions.publishing is not a plain command.",
            "Write a program, its subcommands and at most one option, as in `make deploy`.",
        )
    operands = " ".join(word for word in words if word not in options)
    needs = f"{re.escape(options[0])}(=.*)?" if options else ""
    return Publisher(program.rpartition("/")[2].lower(), operands or "*", help="", needs=needs)


_DRY = "--dry-run"
_DRY_OR_N = "--dry-run -n"
_LONG_HELP = "--help"
_PUSH_SWITCHES = "-u -f -q -v --set-upstream --force-with-lease --tags --all --follow-tags --atomic"
_CARGO_SWITCHES = "--allow-dirty --locked --workspace --all-features"
_NPM_SWITCHES = "-r --recursive --workspaces --provenance --json --no-git-checks --ignore-scripts"
_PUSH_OPTION = r"--pus?h?|-[a-zA-Z]*p\w*"

PUBLISHERS = (
    # Version control, and pull requests
    Publisher("git", "push", _DRY_OR_N, _PUSH_SWITCHES, sends="commits"),
    Publisher("git", "send-pack, http-push, send-email, lfs push, svn dcommit, p4 submit", _DRY,
              sends="commits"),
    Publisher("git", "subtree push, review, cl upload, flow feature publish, flow release publish",
              sends="commits"),
    Publisher("hub", "push, pull-request", sends="commits"),
    Publisher("hg", "push", sends="commits"),
    # The manual of `gh pr create --dry-run` says that it may still push.
    Publisher("gh", "pr create, pr new, pr merge, repo create, repo sync", help=_LONG_HELP,
              switches="--fill --draft --squash --merge --rebase --auto", sends="commits"),
    Publisher("gh", "release create, release new, release upload, release edit, release delete, "
              "gist create", help=_LONG_HELP),
    Publisher("glab", "mr create, mr new, mr merge, mr accept", sends="commits"),
    Publisher("glab hub", "release create, release upload"),
    Publisher("tea", "pr create, pr merge, pulls create, pulls merge, release create"),
    Publisher("az", "repos pr create, repos pr update", sends="commits"),
    # Stacks of pull requests
    Publisher("jj", "git push", _DRY),  # jj commits the working files before any command.
    Publisher("gt graphite @withgraphite/graphite-cli", "submit, s, ss, stack submit, "
              "branch submit, upstack submit, downstack submit, merge", _DRY, "--stack --draft",
              sends="branches"),
    Publisher("gs", "stack submit, branch submit, upstack submit, downstack submit, ss, bs, uss, "
              "dss", _DRY_OR_N, "--fill", sends="branches"),
    Publisher("git", "town sync, town ship, town propose, spice stack submit, spice branch submit, "
              "branchless submit, submit", _DRY, sends="branches"),
    Publisher("git", "spr update, spr merge, machete github create-pr, machete gitlab create-mr, "
              "machete traverse", sends="branches"),
    Publisher("spr", "diff, land, update, merge", sends="branches"),
    Publisher("ghstack", "., submit, land", sends="branches"),
    Publisher("stack-pr", "submit, export, land", sends="branches"),
    Publisher("sl", "push, pr submit, ghstack, land", sends="branches"),
    Publisher("av", "pr, sync, stack submit, stack sync", sends="branches"),
    Publisher("gh", "stack submit, stack push, stack sync", help=_LONG_HELP, sends="branches"),
    Publisher("glab", "stack sync", sends="branches"),
    Publisher("mergify mergify-cli", "stack push", _DRY_OR_N, sends="branches"),
    Publisher("arc", "diff, land"),
    # Packages
    Publisher("npm", "publish, pub, publ, publi, publis, unpublish", _DRY, _NPM_SWITCHES),
    Publisher("pnpm", "publish, recursive publish", _DRY, _NPM_SWITCHES),
    Publisher("bun deno jsr", "publish", _DRY, "--allow-dirty"),
    # Yarn 1 takes `--dry-run` and publishes all the same.
    Publisher("yarn", "*", needs="publish"),
    Publisher("lerna vsce ovsx hatch flit pdm rye wasm-pack rush", "publish"),
    # Some versions publish even with `--help`.
    Publisher("changeset @changesets/cli", "publish", help=""),
    Publisher("cargo", "publish", _DRY_OR_N, _CARGO_SWITCHES),
    Publisher("cargo", "workspaces publish, ws publish", _DRY),
    Publisher("uv poetry", "publish", _DRY, "--build"),
    Publisher("twine cabal stack conan anaconda luarocks devpi", "upload"),
    Publisher("setup.py", "*", needs="upload"),
    Publisher("pkg-pr-new", "publish"),
    Publisher("clean-publish", "*", f"{_DRY} --without-publish"),
    Publisher("maturin", "publish, upload"),
    Publisher("gem nuget choco buf", "push"),
    Publisher("dotnet", "nuget push"),
    Publisher("dart flutter", "pub publish", _DRY_OR_N),
    Publisher("mix", "hex.publish", _DRY, help=""),
    Publisher("pod", "trunk push, repo push", help=_LONG_HELP),
    Publisher("mvn mvnw", "*", needs=r"(site-)?deploy(:.*)?|release:(perform|prepare)|site:deploy"),
    Publisher("gradle gradlew", "*", "--dry-run -m", needs=r"(.*:)?publish(?!.*ToMavenLocal)\w*"),
    Publisher("sbt", "*", needs=r"\+?(publish|publishSigned|ci-release|release)", help=""),
    Publisher("rake", "release", _DRY_OR_N),
    # Images
    Publisher("docker podman buildah nerdctl", "push, image push, manifest push, compose push",
              help=_LONG_HELP),
    Publisher("docker", "*", needs=r"--push(=true)?|.*\bpush=true.*|.*\btype=registry.*",
              help=_LONG_HELP),
    Publisher("ko", "publish"),
    Publisher("helm oras crane docker-compose", "push"),
    # Releases
    Publisher("cargo", "release, smart-release", needs=r"--execute|-[a-zA-Z]*[xe][a-zA-Z]*"),
    Publisher("cargo-release", "*", needs=r"--execute|-[a-zA-Z]*x[a-zA-Z]*"),
    Publisher("release-plz", "release", _DRY),
    Publisher("release-plz", "release-pr"),
    Publisher("goreleaser", "., release", "--snapshot", "--clean"),
    Publisher("goreleaser jreleaser", "publish, continue, release, full-release, deploy"),
    # The first of these two is Python's, and the second is Node's.
    Publisher("semantic-release python-semantic-release", "version, publish",
              "--noop --print --print-tag"),
    Publisher("semantic-release multi-semantic-release", ".", "--dry-run -d", "--no-ci --debug"),
    Publisher("release-it", "*", "--dry-run -d --release-version --changelog", "--ci"),
    Publisher("np", "*", "--preview"),
    Publisher("bumpp", "*"),
    Publisher("tbump", "*", f"{_DRY} --no-push --only-patch", needs=r"\d.*"),
    Publisher("fullrelease", "*"),
    Publisher("gem knope", "release", _DRY),
    Publisher("release-please", "release-pr, github-release, manifest-pr, manifest-release", _DRY),
    Publisher("auto", "shipit, release, canary, next, latest", "--dry-run -d"),
    Publisher("nx", "release", "--dry-run -d"),
    Publisher("lerna", "version", "--no-push"),
    Publisher("beachball melos", "publish"),
    Publisher("changelogen", "*", needs="--push|--publish"),
    Publisher("fastlane", "deliver, pilot, supply, release, beta, deploy"),
    Publisher("eas eas-cli", "submit, update"),
    # Docs and sites
    Publisher("mkdocs", "gh-deploy"),
    Publisher("mike", "deploy, delete, alias, retitle, set-default", needs=_PUSH_OPTION),
    Publisher("ghp-import", "*", needs=_PUSH_OPTION),
    Publisher("gh-pages", "*", "--no-push -n"),
    Publisher("docusaurus hexo", "deploy"),
    Publisher("hugo", "deploy", "--dryRun"),
    Publisher("quarto", "publish"),
    Publisher("netlify netlify-cli ntl fly flyctl serverless sls sam cdk aws-cdk sst kamal",
              "deploy", help=_LONG_HELP),
    Publisher("firebase firebase-tools", "deploy", _DRY),
    Publisher("firebase firebase-tools", "hosting:channel:deploy"),
    Publisher("vercel", "., deploy, promote"),
    Publisher("wrangler", "deploy, publish, versions upload", _DRY),
    Publisher("wrangler", "pages deploy, pages publish, versions deploy"),
    Publisher("surge", "*"),
    Publisher("gcloud", "app deploy, run deploy, functions deploy"),
    Publisher("railway", "up"),
)  # fmt: skip

API_PROGRAMS = ("gh", "glab", "hub")
"""Their `api` command publishes by writing to one of these endpoints, or by such a mutation."""
API_ENDPOINTS = (
    r"/(merges?|merge-upstream|pulls|merge_requests|deployments|pages/builds)/?(\?|$)"
    r"|/(releases(?!/generate-notes)|git/(refs|tags)|contents|repository/(commits|files|tags))\b"
)
API_MUTATIONS = (
    r"mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest|mergeBranch|createPullRequest"
    r"|createCommitOnBranch|(create|update)Refs?\b|mergeRequest(Accept|Create)|release(Create|Update)"
)
