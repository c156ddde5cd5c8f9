"""Who does what, which lines are reviewed, and which lines an undo leaves.

A step is a command of the agent's, or one of the user's that starts with `user:`. Delta takes a
snapshot after each. Undo is answered with yes, which leaves what is in doubt.
"""

import re
from functools import partial

import pytest

from tests.support.meanwhile import COMMIT, after, shell
from tests.support.user import DONE, readiness, run

WRITE = "echo agent > new.py"
PYTEST = "pytest() { bash ../meanwhile; }; pytest"
MARKED = re.compile(r"agent.*|mine.*|theirs")

CASES = {
    "an edit between calls is the user's": (
        ["user: echo mine > a.py", WRITE, "user: echo mine2 > b.py"],
        ["agent"],
        ["a.py:mine", "b.py:mine2"],
    ),
    "also in a file that the agent changed": (
        ["sed -i.b 's/^line 2$/agent/' long.py; rm *.b", "user: echo mine >> long.py"],
        ["agent"],
        ["long.py:mine"],
    ),
    "a save during the tests is in doubt, whatever their file is called": (
        [WRITE, "user: echo 'echo mine > cart.py' > ../meanwhile", f"{PYTEST} tests/test_cart.py"],
        ["agent", "mine"],
        ["cart.py:mine"],
    ),
    "even in a file that the agent changed": (
        [WRITE, "user: echo 'echo mine >> new.py' > ../meanwhile", f"{PYTEST} tests/test_new.py"],
        ["agent", "mine"],
        ["new.py:agent", "new.py:mine"],
    ),
    "or in another folder's file of the name that they were given": (
        [WRITE, "user: echo 'echo mine > a.py' > ../meanwhile", f"{PYTEST} tests/a.py"],
        ["agent", "mine"],
        ["a.py:mine"],
    ),
    "what the tests' command line names is the agent's": (
        ["user: touch ../meanwhile", f"{PYTEST}; echo agent > ./new.py"],
        ["agent"],
        [],
    ),
    "a line next to the agent's puts only that file in doubt": (
        [WRITE, "user: echo mine >> new.py", "user: echo mine2 > b.py"],
        ["agent", "mine"],
        ["b.py:mine2", "new.py:agent", "new.py:mine"],
    ),
    "once the user alters the agent's line, their further edits are in doubt": (
        ["user: echo mine > a.py", WRITE, "user: echo mine2 > new.py", "user: echo mine3 > b.py"],
        ["mine2", "mine3"],
        ["a.py:mine", "b.py:mine3", "new.py:mine2"],
    ),
    "but not what they pull": (
        [WRITE, "user: mv new.py moved.py", "user: git merge -q theirs"],
        ["agent"],
        ["moved.py:agent", "theirs.py:theirs"],
    ),
    "a copy that the user makes is theirs": (
        [WRITE, "user: cp new.py a.py; echo mine >> a.py"],
        ["agent"],
        ["a.py:agent", "a.py:mine"],
    ),
    "a rename": ([WRITE, "user: mv new.py moved.py"], ["agent"], ["moved.py:agent"]),
    "a move into another file, with a comment": (
        [WRITE, "user: sed 's/$/ # moved/' new.py >> long.py; rm new.py"],
        ["agent # moved"],
        ["long.py:agent # moved"],
    ),
    "a move out of the project and back": (
        [WRITE, "user: mv new.py ../away", "user: mv ../away back.py"],
        ["agent"],
        ["back.py:agent"],
    ),
    "a move to an ignored folder": (
        [WRITE, "user: mkdir cache; mv new.py cache/new.py"],
        ["agent"],
        ["cache/new.py:agent"],
    ),
    "a stash": ([WRITE, "user: git stash -u"], ["agent"], []),
    "a rename and a stash": ([WRITE, "user: mv new.py a.py; git stash -u"], ["agent"], []),
    "a stash that is popped on another branch": (
        [WRITE, "user: git stash -u", "user: git switch -c b; git stash pop; mv new.py a.py"],
        ["agent"],
        ["a.py:agent"],
    ),
    "the agent's stash, which the user pops and renames": (
        [f"{WRITE}; git stash -u", "user: git stash pop; mv new.py a.py"],
        ["agent"],
        ["a.py:agent"],
    ),
    "the agent's staged file, which the user checks out and unstages": (
        [f"{WRITE}; git add -A; rm new.py", "user: git checkout new.py", "git reset -q"],
        ["agent"],
        ["new.py:agent"],
    ),
    "the agent stashes its own line and the user's": (
        ["user: echo mine > a.py", f"{WRITE}; git stash -u"],
        ["agent"],
        ["a.py:mine"],
    ),
    "a commit on a side branch": (
        [WRITE, f"user: git switch -c b; {COMMIT}; git switch main"],
        ["agent"],
        [],
    ),
    "which is amended": (
        [WRITE, f"user: git switch -c b; {COMMIT}", "user: git commit --amend -mB; git switch -"],
        ["agent"],
        [],
    ),
    "or to which the agent switches back": (
        [WRITE, f"user: git switch -c b; {COMMIT}; git switch main", "git switch b"],
        ["agent"],
        [],
    ),
    "the agent's side branch, which the user amends": (
        [
            f"git switch -c b; {WRITE}; {COMMIT}; git switch main",
            "user: git switch b; git commit --amend -m Reworded; git switch main",
        ],
        ["agent"],
        [],
    ),
    "a commit, and then a removal": ([WRITE, f"user: {COMMIT}", "user: rm new.py"], ["agent"], []),
    "a committed line that the agent renames and removes": (
        [WRITE, f"user: {COMMIT}", f"git mv new.py a.py; {COMMIT}", "echo agent2 > a.py"],
        ["agent", "agent2"],
        [],
    ),
    "a committed line that is fixed on only one branch": (
        [WRITE, f"user: {COMMIT}", "git switch -c b", f"echo agent2 > new.py; {COMMIT}"],
        ["agent", "agent2"],
        [],
    ),
    "a line that is removed is gone": ([WRITE, "user: rm new.py"], [], []),
    "so is a dropped stash": ([WRITE, "user: git stash -u", "user: git stash drop"], [], []),
    "and a line that a later commit removes": (
        [WRITE, f"user: {COMMIT}", f"user: rm new.py; {COMMIT}"],
        [],
        [],
    ),
    "a commit to the same file in another worktree is not the agent's": (
        [
            "user: git worktree add ../wt",
            "echo agent >> long.py",
            f"user: cd ../wt; echo mine >> long.py; {COMMIT}",
        ],
        ["agent"],
        [],
    ),
    "a stash in a nested repository": (
        ["user: git clone -q . lib", "echo agent > lib/a.py", "user: git -C lib stash -u"],
        ["agent"],
        [],
    ),
    "by the agent": (
        ["user: git clone -q . lib", "echo agent > lib/a.py; git -C lib stash -u"],
        ["agent"],
        [],
    ),
    "a side branch in a nested repository": (
        [
            "user: git clone -q . lib",
            "echo agent > lib/a.py",
            f"user: cd lib; git switch -c b; {COMMIT}; git switch -",
        ],
        ["agent"],
        [],
    ),
    "of the agent's": (
        [
            "user: git clone -q . lib",
            f"(cd lib; git switch -c b; {WRITE}; {COMMIT}; git switch -)",
        ],
        ["agent"],
        [],
    ),
}


def list_marked_lines(repo):
    found = []
    for file in repo.path.rglob("*.py"):
        name = file.relative_to(repo.path)
        found += [f"{name}:{line}" for line in MARKED.findall(file.read_text())]
    return sorted(found)


@pytest.mark.parametrize(("steps", "reviewed", "left"), CASES.values(), ids=CASES)
async def test_whose_change_it_is(api, start, repo, user, steps, reviewed, left):
    repo.write("long.py", "".join(f"line {number}\n" for number in range(20)))
    repo.write(".gitignore", "cache/\n")
    shell(repo, f"{COMMIT}; git switch -c theirs; echo theirs > theirs.py; {COMMIT}; git switch -")
    for step in steps:
        if step.startswith("user: "):
            api.on("execute", after(partial(shell, repo, step[6:]), run("touch ../snapshot")))
        else:
            api.on("execute", run(step))
    api.on("execute", DONE)
    api.on("readiness", readiness("needs_user"))
    conversation = await start()
    await conversation.send("Work")

    change, added = await conversation.change(), set()
    for file in [*change.files, *change.only_in_commits] if change else []:
        added.update(line.text for line in file.lines("added"))
    assert sorted(added) == reviewed
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert list_marked_lines(repo) == left
