"""Read-only command lines, as agents write them, run without asking. Their near misses don't."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.shell.permissions.project import Project, lines

EVERYDAY = lines(r"""
    grep -rn TODO .
    grep -rnI "def main" . --include="*.py" | head -20
    grep -rl "import os" . | head
    grep -rniE 'todo|fixme' sub app.py 2>/dev/null
    grep -R text sub
    grep -rn text . --exclude-dir={node_modules,.git}
    grep -c "" app.py
    grep -n -A3 -B3 text app.py || true
    grep -rn text . | grep -v test | cut -d: -f1 | sort | uniq -c | sort -rn
    grep -rl text sub | xargs grep -n other
    grep -rl text . | xargs wc -l
    rg -n text --type py
    rg --files | head -50
    rg -l text | xargs sed -n 1,5p
    rg -uu text sub
    rg --files -g '*.py' | xargs wc -l | tail -1
    git grep -n text
    git grep -l text -- '*.py' | xargs head -5
    git ls-files '*.py' | xargs wc -l
    git ls-files | xargs grep -n text
    git ls-files -z | xargs -0 wc -l | sort -n | tail
    git ls-files | grep '\.py$' | xargs cat | wc -l
    git ls-files | head -20 | xargs -I{} wc -l {}
    git ls-files | sed 's|/[^/]*$||' | sort -u
    git ls-files | xargs -n1 dirname | sort | uniq -c
    git ls-files --others --exclude-standard
    git diff --name-only | xargs wc -l
    git diff --name-only HEAD~1 | xargs grep -n TODO
    git diff $(git merge-base HEAD main) --name-only
    git diff "$(git merge-base HEAD origin/main)"..HEAD --stat
    git log $(git describe --tags --abbrev=0)..HEAD --oneline
    git log --oneline origin/$(git branch --show-current)..HEAD
    git log -1 --format=%cd $(git rev-list --max-parents=0 HEAD)
    git show $(git rev-parse HEAD):app.py
    git show --stat $(git log -1 --format=%H -- app.py)
    base=$(git merge-base HEAD main); git diff $base --stat
    BASE=$(git merge-base HEAD main) && git log --oneline "$BASE"..HEAD
    wc -l $(git ls-files '*.py')
    cat $(git ls-files sub)
    grep -n text $(git diff --name-only)
    wc -l $(find . -name '*.py')
    head -5 $(grep -rl text sub)
    for f in $(git ls-files '*.py'); do echo "== $f"; head -3 "$f"; done
    git ls-files | while read f; do wc -l "$f"; done
    find . -name '*.py' | while IFS= read -r f; do echo "$f"; done
    git status -sb
    git diff --cached --stat
    git diff main...HEAD -- sub
    git log --graph --oneline --all -20
    git log -p -S text -- app.py
    git log --since='2 weeks ago' --pretty=format:'%h %an %s'
    git shortlog -sn HEAD | head
    git branch -vv
    git branch -r --contains HEAD
    git tag --sort=-creatordate | head -5
    git remote show
    git stash show -p stash@{0}
    git rev-parse --abbrev-ref HEAD
    git config --get remote.origin.url
    git config --show-origin --get user.email
    git reflog -10 --date=iso
    git blame -L 1,20 app.py
    git check-ignore -v app.py
    git worktree list
    git notes list
    git lfs ls-files
    node -v
    node --version && npm --version
    python3 --version; pip --version
    go version
    cargo -V; rustc -V
    ruby -v
    java --version
    yarn -v; pnpm -v
    pytest --version
    tsc --version
    git --version
    jq --version
    python -m pip --version
    pip list 2>/dev/null | grep -i pytest
    pip show requests
    npm ls --depth=0
    go env GOPATH
    which -a python python3
    type pytest; command -v ruff
    uname -a; whoami; date
    echo "$PATH" | tr ':' '\n'
    printenv PATH
    ps aux | grep python
    pwd && ls -la
    ls sub || exit 1
    ls -R sub | head -40
    ls -d */
    ls sub/*.py | xargs -n1 basename
    ls *.py | xargs wc -l
    tree -L 2 -I 'node_modules|__pycache__'
    du -sh * | sort -h
    df -h .
    stat app.py; file app.py
    find . -type f -name '*.py' | head -30
    find . -type f | wc -l
    find . -type f \( -name '*.py' -o -name '*.md' \) | xargs wc -l
    find . -name '*.py' -o -name '*.txt' | xargs grep -l text
    find sub -type f | xargs cat
    find . -type f -not -path './.git/*' -exec wc -l {} +
    find . -iname '*readme*' -exec cat {} \;
    find . -name '*.py' -print0 | xargs -0 grep -n text
    find . -name '*.py' | sort | head -5 | xargs head -20
    find . -path ./node_modules -prune -o -name '*.py' -print
    find . -newer app.py -type f -mtime -1
    fd -e py
    cat app.py | head -50
    cat -n app.py | sed -n '10,40p'
    head -n 20 app.py; tail -n +5 app.py
    nl -ba app.py | sed -n '1,80p'
    sed -n '/^class /,/^def /p' app.py
    sed -n -e 1,5p -e '10,+3p' app.py
    sed -E 's/[[:space:]]+$//' app.py | diff - app.py
    awk 'length > 100 {print FILENAME": "FNR}' app.py
    awk '{s += $1} END {print s}' app.py
    awk '/^def /{print NR": "$0}' app.py
    awk '{print $1} $2 > 5 {n++}' app.py
    awk -F, '{ printf "%s|%s\n", $1, $2 }' app.py
    awk '/start/ {print; next} /a/ || /b/ {print $2}' app.py
    wc -l sub/*.py | awk '$1 > 100'
    jq . package.json
    jq -r '.scripts | keys[]' package.json
    jq --arg n test '.scripts[$n]' package.json
    jq '.include' package.json
    cat package.json | jq '.dependencies'
    yq '.jobs' package.json
    jq '.env, .jobs.env' package.json config/env.json
    yq '.jobs[].env | keys' env.yaml
    python3 -m json.tool package.json
    diff -u app.py sub/a.py
    diff -rq sub private
    diff <(git show HEAD:app.py) app.py
    sha256sum app.py; od -c app.py | head
    test -f app.py && echo yes || echo no
    cd "$(git rev-parse --show-toplevel)" && git status
    ls "$(dirname sub/a.py)"
    echo "lines: $(wc -l < app.py)"
    python -c 'import sys; print(sys.version)'
    gh pr view 12
""")
# Each is one step from a line above.
CHANGING = lines(r"""
    git ls-files | xargs rm
    git ls-files | xargs sed -i s/a/b/
    git ls-files | xargs -I{} cp {} {}.bak
    git ls-files | xargs -I{} sh -c 'cat {}'
    git ls-files | xargs uniq
    git ls-files | xargs sed -n
    git ls-files | xargs git tag
    git ls-files | xargs -I{} sed -n {} app.py
    git ls-files | sed 's/.*/-oout/' | xargs sort
    git ls-files --format=-oout | xargs sort
    git ls-files | while read f; do rm "$f"; done
    git ls-files | while read PATH; do ls; done
    for f in $(git ls-files); do $f; done
    echo --output=x | xargs git diff
    git diff $(echo --output=x)
    git diff $(git log -1 --format=--output=x)
    git diff $(git log -1 --format=%s)
    git diff $(git rev-parse --output=x)
    git diff $(git merge-base HEAD main; echo --output=x)
    git diff --output=$(git rev-parse HEAD)
    git diff $(git stash create)
    git branch $(git rev-parse HEAD)
    git tag $(git describe --tags)
    git checkout $(git merge-base HEAD main)
    b=$(git rev-parse HEAD); b=$(cat app.py); git diff $b
    sort $(cat app.py)
    find . -name '*.py' -printf '-oout\n' | xargs sort
    find . -name '*.py' -exec echo -oout \; | xargs sort
    find . -name '*.py' -delete | xargs wc -l
    grep -rh text . | xargs sort
    grep -r -e -l . | xargs sort
    rg -rl text | xargs sort
    git diff --name-only HEAD~1 | xargs rg text
    for f in $(git ls-files); do sed -i s/a/b/ $f; done
    o=-print; for f in a b; do find . $o; o=-delete; done
    git notes add -m a
    git remote show origin
    git reflog delete HEAD@{1}
    git config --show-origin --unset a.b
    git lfs pull
    node -v app.js
    node -e 1
    pytest -v
    python -v
    make -v all
    go env -w A=b
    pip install x
    pip list --log x
    npm ls --logs-dir x
    ./tool --version
    fd -e py -x rm
    yq -i .a=1 package.json
    yq -s .a package.json
    jq -n env
    jq '$ENV' package.json
    jq -rn --arg a b '"\($ ENV.TOKEN)"'
    jq -n '-1,env'
    yq '.a = env(TOKEN)' package.json
    yq e 'strenv(TOKEN)' package.json
    yq '.a | envsubst' package.json
    awk 'BEGIN {for (k in ENVIRON) print ENVIRON[k]}'
    python3 -m json.tool package.json out.json
    awk '{print $1 > "x"}' app.py
    awk '{print "a;}" > "x"}' app.py
    awk '{printf("%s", $1) | "sh"}' app.py
    awk '{print $1,⏎ $2 > "x"}' app.py
    awk '/"/ {print > "x"} /"/' app.py
    awk '{print /;/ > "x"}' app.py
    sed -E 's/[[:space:]/]/w x/w y' app.py
""")
READING_A_SECRET = lines(r"""
    git ls-files -o | xargs cat
    git diff --name-only HEAD~1 | xargs cat
    git diff --name-only HEAD~1 HEAD | xargs cat
    git ls-files '*.py' | head -0 | xargs grep -r KEY
    find . -type f | xargs cat
    find .env | xargs cat
    find . -iname '.ENV' -exec cat {} +
    find . -not -name '*.py' | xargs cat
    find . -name .env -prune -o -name '*.py' | xargs cat
    find . -name '*.py' -o -type f | while read f; do cat "$f"; done
    cat $(git ls-files; echo .env)
    cat $(git ls-files | sed s/app.py/.env/)
    cat $(git log -1 --format=.env)
    ls -a | xargs cat
    cat $(git rev-parse .env)
    cat .env$(git merge-base HEAD missing)
    find . ! -name '*.py' | xargs cat
    find . -print -name '*.py' | xargs cat
    find . -name .env , -name '*.py' | xargs cat
    for f in app.py .env; do cat < $f; done
    for f in app.py .env; do g=$f; cat $g; done
    f=.env; git ls-files | while read f; do :; done; cat $f
    f=app.py; read f <<< .env; cat $f
""")
PASSING_IT_BY = lines(r"""
    git ls-files | xargs grep -n KEY
    git diff --name-only | xargs cat
    rg -l KEY | xargs cat
    find . -type f | xargs wc -l
    find . -name '*.py' | xargs cat
""")


@pytest.fixture
def clean(repo):
    """A repository with two commits, a tag and no secret."""
    project = Project(repo.path)
    (project.root / ".env").unlink()
    repo.write("package.json", "{}")
    repo.write("sub/it's [a] name.py", "")
    repo.commit("More")
    repo.git("tag", "v1")
    return project


def test_at_most_one_everyday_read_in_ten_asks(clean):
    asking = [line for line in EVERYDAY if clean.shell(line).verdict != "allow"]
    assert len(EVERYDAY) >= 100
    assert len(asking) <= len(EVERYDAY) / 10
    assert [line.split()[:3] for line in asking] == [
        # These take arguments that only git's history could tell.
        ["git", "diff", "--name-only"], ["git", "log", "$(git"], ["git", "log", "--oneline"],
        ["git", "log", "-1"], ["git", "show", "--stat"], ["git", "remote", "show"],
        # These start a program that the project or its settings can supply.
        ["git", "lfs", "ls-files"], ["yarn", "-v;", "pnpm"], ["pytest", "--version"],
        ["python", "-m", "pip"], ["python3", "-m", "json.tool"],
        ["ls", '"$(dirname', 'sub/a.py)"'], ["python", "-c", "'import"],
    ]  # fmt: skip


def test_a_near_miss_that_may_change_something_asks(clean):
    decisions = {line: clean.shell(line) for line in CHANGING}
    assert [line for line, d in decisions.items() if (d.verdict, d.changes) != ("ask", True)] == []


def test_a_name_that_would_be_an_option_asks(clean, repo):
    repo.git("update-ref", "refs/tags/--output=x", "HEAD")
    repo.git("tag", "-d", "v1")
    assert clean.shell("git diff $(git describe --tags)").changes
    repo.write("a -oout", "")
    assert clean.shell("find . -type f | xargs sort").changes
    repo.commit("Odd")
    (repo.path / "a -oout").unlink()
    assert clean.shell("git ls-files | xargs sort").changes


def test_a_list_of_files_is_held_to_the_rules_on_secrets(clean, repo):
    repo.write(".env", "KEY=1")
    repo.commit("Oops")
    repo.write(".gitignore", ".env")
    repo.git("rm", "-q", "--cached", ".env")
    repo.commit("Ignore it")
    assert [line for line in READING_A_SECRET if clean.shell(line).verdict != "ask"] == []
    assert [line for line in PASSING_IT_BY if clean.shell(line).verdict != "allow"] == []
    denied = {"mode": "auto", "deny": ["read(private/**)"]}
    assert clean.shell("git ls-files | xargs cat", **denied).verdict == "deny"
    assert clean.shell("git ls-files '*.py' | xargs cat", **denied).verdict == "allow"


PRODUCERS = ["git ls-files", "find . -type f", "grep -rl text .", "ls"]
FEEDS = [
    "{0} | xargs {1}",
    "{0} | sort | head -3 | xargs -I@ {1} @",
    "{1} $({0})",
    'for f in $({0}); do {1} "$f"; done',
    '{0} | while read -r f; do {1} "$f"; done',
]
WRITERS = ["rm", "sed -i s/a/b/", "sed -n", "awk", "sort -o", "git tag", "git", "sh", "env"]


@given(st.sampled_from(PRODUCERS), st.sampled_from(FEEDS), st.sampled_from(WRITERS))
def test_no_way_of_feeding_names_to_a_writer_runs_unasked(clean, producer, feed, writer):
    decision = clean.shell(feed.format(producer, writer))
    assert (decision.verdict, decision.changes) == ("ask", True)
