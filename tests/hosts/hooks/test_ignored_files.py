"""What a hooked agent's commands do to ignored files is named, reviewed if code, and undone."""

import asyncio

import pytest

from tests.hosts.hooks.agent import BAD
from tests.support.meanwhile import delta, shell


@pytest.fixture(autouse=True)
def ignored(repo):
    repo.write(".gitignore", ".env\ndev.db\nlocal*\n")
    repo.commit()
    for name in (".env", "dev.db"):
        repo.write(name, "wombat\n")


def run(claude, command):
    assert claude.ask_to_run(command) == {}
    shell(claude.repo, command)
    claude.fire("PostToolUse", **claude._call, tool_response={"stdout": ""})


def test_the_stop_names_them_and_undo_leaves_the_users_edit(claude, repo, reviewer):
    claude.prompt()
    run(claude, "echo new > .env")
    repo.write("dev.db", "mine\n")
    assert "not seen: .env" in claude.stop()["systemMessage"]
    asyncio.run(delta(repo, "undo", "-y"))
    assert (repo.read(".env"), repo.read("dev.db")) == ("wombat\n", "mine\n")
    assert "wombat" not in reviewer.seen("work-review")[0].text


@pytest.mark.parametrize(
    "command",
    [
        "cat > local.py",
        "(echo '#!/usr/bin/env python'; cat) > local",
        "mkdir src; touch src/CACHEDIR.TAG; cat > src/Makefile",
        "mkdir src; touch src/CACHEDIR.TAG; echo '*' > src/.gitignore; cat > src/page.html",
    ],
)
def test_ignored_code_is_judged(claude, repo, reviewer, command):
    source = repo.write("../source", BAD)
    claude.prompt()
    run(claude, f"({command}) < {source}")
    assert claude.stop()["decision"] == "block"
