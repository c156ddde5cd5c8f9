import pytest

from tests.shell.permissions.project import lines

EXPLORING = lines(r"""
    git status --short && git diff --stat HEAD~1
    cd sub && git status
    git --no-pager log --oneline -5 --format='%h %s' | head -3
    git -C sub show HEAD:app.py
    git branch -a; git branch --show-current; git stash list; git remote -v; git tag -l 'v*'
    git config user.name; git blame -L1,5 app.py; git log @{u}..HEAD
    ls -la sub 2>&1 | wc -l
    ls .env 2>/dev/null || echo "none"
    cat app.py sub/*.py | sort -u | uniq -c
    cd sub && cat ../app.py
    cd sub; cat ../app.py
    (cd sub && ls); cat app.py
    grep -rn "a|b" sub
    grep -rn --include='*.py' /etc/passwd .
    grep -n '.env' app.py
    rg -n 'def \w+\(' -g '*.py'
    rg TODO
    find . -name '*.py' | xargs wc -l
    find sub -type f -name '*.py' -exec grep -n text {} +
    cd sub && ls 2>&1 | cat - ../app.py
    find . -name '*.py' -not -path './.git/*' | head
    sed -n '1,20p;/^def/,/^$/p' app.py
    sed 's/a/b/g' app.py
    awk -F: 'NR>=2 && NR<=5 {print $1}' app.py
    cut -d / -f1 app.py
    echo "$(git rev-parse HEAD)" $HOME ${USER:-me}
    [ -f app.py ] && head -5 app.py
    if [[ -d sub ]]; then ls sub; fi # look
    PAGER=cat git -c core.pager=cat log
    LC_ALL=C timeout 5 /bin/ls
    bash -c 'ls | wc -l'
    diff <(sort app.py) sub/a.py
    cat <<'EOF'⏎$(rm x)⏎EOF
    cat <<EOF | wc -l⏎in $(pwd) $HOME⏎EOF
    ls \⏎  sub
    which python; command -v git; python3 --version
    echo git push
    git stash list --grep push
    for f in *.py sub/*.py; do echo "== $f"; [ -f "$f" ] && head -3 "${f}"; done
    for d in sub private; do for f in $d/*; do wc -l $f; done; done
    f=app.py; sed -n 1,5p $f
    cd sub && ls "$PWD" $(pwd)/deep && cd "$(git rev-parse --show-toplevel)" && cat app.py
    set -euo pipefail; python -V; git symbolic-ref --short HEAD; git config --local --list
""")
CHANGING = lines(r"""
    git status && rm x
    ls; rm x
    ls | tee x
    ls > x
    ls >& x
    cd sub && ls | wc >> x
    echo $(rm x)
    echo "`rm x`"
    echo ${a:-`rm x`}
    echo `echo \`rm x\``
    echo `ls` `rm x`
    echo a⏎\rm x
    echo \ #; rm x
    echo a\⏎#; rm x
    cat <(rm x)
    cat <<EOF⏎$(rm x)⏎EOF
    cat <<EOF⏎`rm x`⏎EOF
    cat <<EOF && rm x⏎a⏎EOF
    cat <<EOF > x⏎a⏎EOF
    cat <<EOF⏎ EOF⏎echo '⏎EOF⏎rm x #'
    echo $((a))
    (( PATH = 1 ))
    echo ${PATH:=x}
    [[ $a -eq 1 ]]
    [ a > x ]
    printf -v PATH x
    find . -delete
    find . -exec rm {} \;
    find . $X
    find . 2>/dev/null -delete
    sort -uo x app.py
    sort --out=x app.py
    sort {-o,x} app.py
    uniq app.py x
    sed -i s/a/b/ app.py
    sed -n 'w x' app.py
    sed 's/a/b/w x' app.py
    sed 's/a/b/e' app.py
    awk '{print > "x"}' app.py
    awk 'BEGIN {system("rm x")}'
    rg --pre rm a
    git diff --output=x
    git branch x
    git branch -D x
    git tag v1
    git stash
    git remote -v add a b
    git config a.b c
    git reflog expire --all
    git grep -Orm a
    git -c core.pager=rm log
    ls() { echo; }
    alias ls=pwd
    trap 'ls' EXIT
    source app.py
    PATH=. ls
    PATH=.
    export PATH=.
    for PATH in .; do ls; done
    env LD_PRELOAD=x ls
    ./ls
    ./env ls
    sudo ls
    exec ls
    time -o x ls
    ls | xargs rm
    bash -c 'rm x'
    for o in -print -delete; do find . $o; done
    set -a
    git symbolic-ref HEAD refs/heads/x
    git config --global a.b c
    $(which ls)
    echo "a
""")
PUBLISHING = lines(r"""
    git push
    cd sub && git push -u origin main 2>&1 | tail -3
    /usr/bin/git -C sub -c a.b=c push
    g"it" p\ush
    git $'\x70ush'
    git pu\⏎sh
    git {push,origin}
    env A=1 nohup timeout 5 git push
    sudo -u me git push
    bash -lc "sh -c 'git push'"
    eval git push
    env -S 'git push'
    echo origin | xargs git push
    echo 'git push' | sh
    bash <<EOF⏎git push⏎EOF
    cat <<EOF | bash⏎git push⏎EOF
    echo $(git push)
    git -c alias.p=push p
    git -c 'alias.p=!git push' p
    proxychains git push
    git push && gh pr create --body "$(cat <<'EOF'⏎Hi⏎EOF⏎)"
    gh -R a/b release create v1
    npm --registry x publish
    yarn npm publish
    cargo +nightly publish
    uv publish
    uv run twine upload dist/*
    python3 -m twine upload dist/*
    docker buildx build --push .
    gem push a.gem
    a=push; git $a
    for a in status push; do git $a; done
    $PYTHON -m twine upload dist/*
    $(which git) push
    GIT_SSH_COMMAND="ssh -i $KEY" git -c credential.helper='!gh auth git-credential' push
    sh - <<'EOF'⏎git push⏎EOF
""")


@pytest.mark.parametrize("line", EXPLORING)
def test_exploring_does_not_ask(project, line):
    decision = project.shell(line)
    assert (decision.verdict, decision.changes, decision.publishes) == ("allow", False, False)


@pytest.mark.parametrize("line", CHANGING)
def test_whatever_may_change_something_asks(project, line):
    decision = project.shell(line, allow=["shell(git status)", "shell(echo *)"])
    assert (decision.verdict, decision.changes) == ("ask", True)


@pytest.mark.parametrize("line", PUBLISHING)
def test_publishing_is_seen_through_disguises(project, line):
    decision = project.shell(line, mode="auto")
    assert (decision.verdict, decision.publishes) == ("allow", True)


@pytest.mark.parametrize(
    "line",
    ["git commit -m a && git push", "git push > log", "p() { git push; }; p", "alias p='git push'",
     "git -c core.sshCommand='git push' fetch", "GIT_EDITOR='git push' git commit"],
)  # fmt: skip
def test_publishing_chained_to_a_change_is_refused(project, line):
    decision = project.shell(line, mode="auto")
    assert decision.verdict == "deny"
    assert "alone" in decision.reason


@pytest.mark.parametrize(
    "line",
    lines(r"""
    git push && gh pr checks --watch
    git push -u origin HEAD 2>&1 | tail -3 && gh pr create --fill && gh run watch 7
    git push && ./wait-for-ci.sh 2>&1 | tail
    git push; sleep 5; curl -s localhost > status.json
    git push || git pull --rebase
    git push⏎git switch main
    """),
)
def test_what_follows_the_last_publishing_command_runs(project, line):
    decision = project.shell(line, mode="auto")
    assert (decision.verdict, decision.publishes) == ("allow", True)


@pytest.mark.parametrize(
    "line",
    lines(r"""
    git push && touch a && npm publish
    git push || (git pull --rebase && git push)
    git push && git commit --amend -m a
    git push & git commit -am a
    (sleep 1; git push; true) | git commit -am a
    bash -c 'git push &'; git commit -am a
    setsid git push; git commit -am a
    cat <(git push); git commit -am a
    for i in 1 2; do git push && git commit -am a; done
    while git push; do git commit -am a; done
    trap 'git push' EXIT; git commit -am a
    git push $(git commit -qam a)
    git push && git commit -am a && git $b
    git push && git commit -am a && $tool
    git $(git merge-base HEAD missing) push
    """),
)
def test_no_change_gets_in_between_the_review_and_the_publishing(project, line):
    assert project.shell(line, mode="auto").verdict == "deny"


@pytest.mark.parametrize("mode", ["ask", "auto"])
def test_a_decision_says_whether_the_line_is_unclear(project, mode):
    unclear = [project.shell(line, mode=mode).unclear for line in ("git $a", "git push", "rm a")]
    assert unclear == [True, False, False]


@pytest.mark.parametrize(
    "line",
    lines(r"""
    git $a
    a=status & git $a
    false && a=status; git $a
    (a=status); git $a
    a=status true; git $a
    a=status; read a; git $a
    a=status; eval a=push; git $a
    a=pu; a+=sh; git $a
    a=status; while true; do git $a; a=push; done
    a=status; for i in $b; do git $a; a=push; done
    for a in status; do a=push; git $a; done
    for a in status; do :; done; git $a
    touch push; for a in *; do git $a; done
    IFS=:; a=git:push; $a
    a=status; f() { a=push; }; f; git $a
    a=status; ((a++)); git $a
    PYTHON="git push"; $PYTHON
    $PYTHON push
    $cmd origin main
    $GIT push
    git pus?
    eval "$(cat app.py)"
    cat app.py | sh
    echo push | xargs git
    g() { git "$@"; }
    git config alias.p push; git p
    git push "a
    cat <<EOF⏎⏎  $(git push "$a") `ls`⏎EOF
    python -c "import os; os.system('git push')"
    """),
)
def test_what_might_publish_never_slips_through(project, line):
    assert project.shell(line, mode="auto").verdict == "deny"
    assert project.shell(line, allow=["shell(*)"]).verdict != "allow"


@pytest.mark.parametrize(
    "line",
    lines(r"""
    echo "a
    cat <<EOF
    set -e; false
    items=("$a" "$b")
    sleep 100 & exit 1
    cd sub; source venv/bin/activate
    git commit -m "$(cat <<'EOF'⏎Explain git push⏎EOF⏎)"
    git stash push && gh release list
    "$VENV/bin/python" -m pytest $ARGS
    for i in {1..3}; do echo $((i * 2)) > "f$i"; done
    python - <<'EOF'⏎print(1)⏎EOF
    cat > notes.md <<'EOF'⏎Run git push.⏎EOF
    git commit -F - <<'EOF'⏎Explain git push⏎EOF
    python - <<'EOF'⏎open("notes.md", "w").write("Run `git push`.")⏎EOF
    $PYTHON -m pytest; ${PYTHON:-python3} a.py; $CC -o a a.c; $(which ruff) check
    TOOL=.venv/bin/ruff && $TOOL check
    for t in sub/*.py; do bash "$t"; ./$t; done
    eval "$(pyenv init -)" && pytest
    """),
)
def test_auto_mode_runs_ordinary_work(project, line):
    decision = project.shell(line, mode="auto")
    assert (decision.verdict, decision.publishes) == ("allow", False)


def test_an_alias_in_the_settings_of_git_is_followed(repo, project):
    repo.git("config", "alias.up", "push origin")
    assert project.shell("git up", mode="auto").publishes


@pytest.mark.parametrize(
    "line",
    lines(r"""
    cat .env
    cat .e*
    cat < .env
    cd sub && cat ../.env
    git show HEAD:.env
    git diff -- .env
    grep -r KEY .
    grep -f .env app.py
    rg --hidden KEY
    cat /etc/hosts
    cat ~/notes
    ls ..
    cd sub && cat ../../x
    (cd sub); cat ../x
    cd missing; cat ../x
    false && cd sub; cat ../x
    git -C .. log
    cat $FILE
    for f in app.py .e*; do cat $f; done
    f=app.py; f=.env; cat $f
    f=app; cat $f{.py,x}
    for f in {1..3}; do cat $f; done
    find . -name '*.env' | xargs cat
    find . -name '*.py' -o -type f -exec cat {} +
    """),
)
def test_reading_secrets_or_outside_asks(project, line):
    decision = project.shell(line, allow=["shell(cat *)"])
    assert (decision.verdict, decision.changes) == ("ask", False)
    assert decision.reason


def test_paths_start_from_the_folder_of_the_shell(project):
    assert project.shell("cat ../app.py", cwd="sub").verdict == "allow"
    assert project.shell("ls", cwd="..").verdict == "ask"


@pytest.mark.parametrize(
    "line",
    ["cat private/plan.txt", "cd private && head *", "grep -r a .", "cp private/plan.txt x",
     "git show HEAD:private/plan.txt", "cat $X",
     "while true; do cat $PWD/plan.txt; cd private; done"],
)  # fmt: skip
def test_commands_cannot_read_a_denied_path(project, line):
    assert project.shell(line, mode="auto", deny=["read(private/**)"]).verdict == "deny"


@pytest.mark.parametrize(
    "line",
    ["rm -rf x", "rm -f -r x", "/bin/rm x -rf", "sudo env rm -rf x", "ls | xargs rm -rf",
     "bash -c 'rm -rf x'", "uv run rm -rf x", "rm $FLAGS x", "rm -rf 'x",
     "export PY=rm; $PY -rf x", '"$BIN/rm" -rf x', "for c in ls rm; do $c -rf x; done",
     "git -c core.pager='rm -rf x' log", "env GIT_EDITOR='rm -rf' git tag -a v",
     "export PAGER='rm -rf x'", 'eval "$(ssh-agent rm -rf x)"',
     "git -C sub commit -m a"],
)  # fmt: skip
def test_deny_rules_hold_in_auto_mode(project, line):
    deny = ["shell(rm -rf *)", "shell(git commit *)"]
    assert project.shell(line, mode="auto", allow=["shell(*)"], deny=deny).verdict == "deny"


@pytest.mark.parametrize(
    "line",
    ["rm x; git log --grep commit", '"$VENV/bin/python" -m pytest', "$PYTHON a.py",
     'for f in sub/*.py; do cat "$f" > "$f.bak"; done'],
)  # fmt: skip
def test_deny_rules_leave_other_work_alone(project, line):
    deny = ["shell(rm -rf *)", "shell(git commit *)", "read(private/**)", "edit(private/**)"]
    assert project.shell(line, mode="auto", deny=deny).verdict == "allow"


def test_a_denied_script_is_recognised_under_any_folder(project):
    deny = ["shell(scripts/deploy *)"]
    assert project.shell('"$HERE/deploy"', mode="auto", deny=deny).verdict == "deny"
    assert project.shell('"$HERE/test"', mode="auto", deny=deny).verdict == "allow"


@pytest.mark.parametrize(
    ("rule", "line", "verdict"),
    [
        ("pytest *", "pytest", "allow"),
        ("pytest *", "cd sub && timeout 9 pytest -q 2>&1 | tail", "allow"),
        ("pytest *", "pytest-evil", "ask"),
        ("pytest *", "./pytest", "ask"),
        ("pytest *", "PATH=. pytest", "ask"),
        ("pytest *", "pytest > out", "ask"),
        ("pytest *", "pytest --env-file=.env", "ask"),
        ("A=1 pytest *", "A=1 pytest -q", "allow"),
        ("uv run *", "uv run pytest", "allow"),
        ("env *", "env rm x", "ask"),
        ("bash *", "bash -c 'rm x'", "ask"),
        ("find *", "find . -exec rm {} +", "ask"),
        ("git *", "git -c core.pager=x log", "ask"),
        ("git *", "git commit -nm a", "ask"),
        ("*", "git commit --no-verify -m a", "ask"),
        ("git commit *", "git commit $FLAGS", "ask"),
        ("git commit *", "git commit -m '-n'", "allow"),
        ("git commit --no-verify *", "git commit --no-verify -m a", "allow"),
        ("sed *", "sed -i s/a/b/ AGENTS.md", "ask"),
    ],
)
def test_what_an_allow_rule_covers(project, rule, line, verdict):
    assert project.shell(line, allow=[f"shell({rule})"]).verdict == verdict


def test_a_redirect_is_an_edit(project):
    assert project.shell("echo a > x", mode="edits").verdict == "allow"
    assert project.shell("echo a > sub/x", allow=["edit(sub/**)"]).verdict == "allow"
    assert project.shell("echo a > AGENTS.md", mode="edits").verdict == "ask"
    assert (
        project.shell("cd sub && echo a > x", mode="auto", deny=["edit(sub/x)"]).verdict == "deny"
    )


@pytest.mark.parametrize("line", ["bash", "delta-sessions exec sess_1"])
def test_input_to_a_shell_is_a_script(project, line):
    allow = ["shell(bash)", "shell(delta-sessions *)"]
    assert project.shell(line, stdin="ls", allow=allow).verdict == "allow"
    assert project.shell(line, stdin="rm x", allow=allow).verdict == "ask"
    pushing = project.shell(line, stdin="git push", mode="auto")
    assert (pushing.verdict, pushing.publishes) == ("allow", True)


def test_input_to_a_session_that_is_not_bash_always_asks(project):
    line = "delta-sessions exec sess_1 # not a known bash session"
    assert project.shell(line, stdin="id", allow=["shell(delta-sessions *)"]).verdict == "ask"
    assert project.shell(line, stdin="$ = x[0]", mode="auto").verdict == "allow"


def test_amending_is_noticed(project):
    assert project.shell("git commit --amend -m a").amends
    assert not project.shell("git commit -m --amend").amends


def test_nested_loops_are_not_unrolled_without_end(project):
    line = "for a in 1 2 3 4 5 6 7 8 9; do " * 12 + "[[ -f x ]]" + "; done" * 12
    assert project.shell(line).verdict == "allow"


def test_a_line_past_the_limits_is_refused_in_auto_mode(project):
    assert project.shell("eval " * 40 + "ls", mode="auto").verdict == "deny"
