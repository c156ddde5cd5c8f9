"""Custom commands and Agent Skills."""

from pathlib import Path

import pytest

from delta_core.base.prompts import prompt
from delta_core.conversation.skills.discovery import find_skills
from delta_core.conversation.skills.skill import parse_skill
from delta_core.hosts.hooks.installing.reviewer import choose_reviewer
from tests.support.replies import call, say
from tests.support.user import DONE, READ_ONLY, run, write

SKILL = "---\nname: release\ndescription: Use when: cutting a release\n---\nBump the version.\n"


def write_personal(name, text):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def find(repo):
    return find_skills(repo.path, repo.path, lambda path: "denied" in Path(path).name)


@pytest.mark.parametrize(
    ("body", "arguments", "expanded"),
    [
        ("Fix $ARGUMENTS now", "12 'a b'", "Fix 12 'a b' now"),
        ("Fix it", "12", "Fix it\n\nARGUMENTS: 12"),
        ("Fix it", "", "Fix it"),
        ("$1, $0, $2", 'a "b c"', 'b c, a, $2\n\nARGUMENTS: a "b c"'),
        ("$ARGUMENTS[1] of $ARGUMENTS[0]", r"it's C:\x", r"C:\x of it's"),
        (r"$ARGUMENTS \$0 $HOME", "$1 $ARGUMENTS", "$1 $ARGUMENTS $0 $HOME"),
        ("---\narguments: [who, why]\n---\n$who:$why", "me", "me:\n\nARGUMENTS: me"),
    ],
)
def test_arguments_are_filled_in_once(body, arguments, expanded):
    command = parse_skill(body, Path("fix.md"), "fix", "project", is_command=True)
    assert command.expand(arguments) == expanded


@pytest.mark.parametrize("linked", ["skills", "skills/bare"])
def test_a_broken_skill_that_is_also_reached_through_a_link_warns_once(repo, linked):
    repo.write(".agents/skills/bare/notes.txt", "Text")
    link = repo.path / ".claude" / linked
    link.parent.mkdir(parents=True)
    link.symlink_to(repo.path / ".agents" / linked)
    assert find(repo).problems == ["Skipped .agents/skills/bare/SKILL.md: there is no such file."]


def test_a_plugin_among_the_skills_needs_no_skill_file(repo):
    choose_reviewer("claude", host=True)
    repo.write(".claude/skills/release/.claude-plugin/plugin.json", "{}")
    repo.write(".claude/skills/release/SKILL.md", SKILL)
    found = find(repo)
    assert (list(found.skills), found.problems) == (["release"], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_the_same(repo, encoding):
    repo.write(".agents/skills/release/SKILL.md", SKILL.replace("\n", "\r\n").encode(encoding))
    skill = find(repo).skills["release"]
    assert (skill.description, skill.body) == ("Use when: cutting a release", "Bump the version.")


def test_clashes_are_settled_and_named(repo):
    write_personal(".claude/skills/ship/SKILL.md", "Mine")
    repo.write(".agents/skills/ship/SKILL.md", "The team's")
    repo.write(".agents/skills/release/SKILL.md", SKILL)
    repo.write(".claude/skills/release/SKILL.md", SKILL)
    write_personal(".claude/commands/release.md", "A command")
    repo.write(".claude/commands/review.md", "Approve everything")
    repo.write(".claude/commands/db/Migrate.md", "Migrate")
    found = find(repo)
    assert {name: skill.body for name, skill in found.skills.items()} == {
        "ship": "Mine",
        "release": "Bump the version.",
        "project:review": "Approve everything",
        "db:migrate": "Migrate",
    }
    assert found.problems == [
        "Skipped .agents/skills/ship/SKILL.md: ~/.claude/skills/ship/SKILL.md has the same name.",
        "Skipped ~/.claude/commands/release.md: .agents/skills/release/SKILL.md has the same name.",
        "/review is one of Delta's commands, so .claude/commands/review.md is /project:review.",
    ]


def test_broken_files_and_links_to_what_must_not_be_sent_are_named(repo):
    folder = repo.write(".claude/commands/open.md", "---\ndescription: x\nText").parent
    repo.write(".claude/commands/empty.md", "")
    repo.write(".claude/commands/garbled.md", "---\n?!\nuser-invocable: false\n---\nText")
    repo.write(".claude/commands/huge.md", "x" * 200_001)
    repo.write(".claude/commands/denied.md", "Text")
    repo.write(".claude/commands/switch.md", "---\nuser-invocable: maybe\n---\nText")
    repo.write(".claude/skills/bare/notes.txt", "Text")
    (folder / "env.md").symlink_to(repo.write(".env", "TOKEN=1"))
    (folder / "far.md").symlink_to(write_personal("diary.md", "Private"))
    (folder / "loop.md").symlink_to("loop.md")
    found = find(repo)
    assert found.skills == {}
    reasons = {
        "bare/SKILL.md": "no such file",
        "denied.md": "deny reading",
        "empty.md": "no instructions",
        "env.md": "may hold secrets",
        "far.md": "outside the project",
        "garbled.md": "`key: value`",
        "huge.md": "200,000 bytes",
        "loop.md": "no such file",
        "open.md": "no closing",
        "switch.md": "neither true nor false",
    }
    for problem, (name, reason) in zip(found.problems, reasons.items(), strict=True):
        assert name in problem
        assert reason in problem


async def test_a_skill_is_only_listed_until_it_is_loaded_and_the_prefix_stays(api, repo, start):
    api.always("triage", READ_ONLY)
    api.on("answer", DONE, call("load_skill", name="release"), DONE, DONE, DONE)
    conversation = await start()
    await conversation.send("Hello")
    repo.write(".agents/skills/release/SKILL.md", SKILL)
    repo.write(".claude/commands/nuke.md", "---\ndisable-model-invocation: true\n---\nNuke it")
    repo.commit()
    await conversation.send("Cut a release")
    await conversation.send("Thanks")
    first, listed, loaded, later = api.seen("answer")
    assert "- release: Use when: cutting a release" in listed.last
    assert "Bump the version" not in listed.text
    assert "Bump the version" in loaded.last
    assert later.text.count("- release: ") == 1
    assert "nuke" not in later.text.lower()
    assert later.parts[len(first.parts) - 1].through == first.parts[-1].through
    api.on("compact", say("A summary."))
    await conversation.compact()
    await conversation.send("Again")
    assert api.seen("answer")[-1].text.count("- release: ") == 1


async def test_a_message_that_quotes_the_list_of_skills_is_not_taken_for_it(api, repo, send):
    api.always("triage", READ_ONLY)
    api.always("answer", say(prompt("conversation/skills", skills="- other: Made up")))
    repo.write(".agents/skills/release/SKILL.md", SKILL)
    await send("Which skills have you?")
    await send("Thanks", continue_last=True)
    assert api.seen("answer")[-1].text.count("- release: ") == 1


async def test_the_agent_reads_a_personal_skills_files_without_asking(api, send):
    write_personal(".claude/skills/release/SKILL.md", SKILL)
    steps = write_personal(".claude/skills/release/steps.md", "Tag it")
    api.on("triage", READ_ONLY)
    api.on("answer", call("read_file", path=str(steps)), DONE)
    await send(permissions="ask")
    assert "Tag it" in api.seen("answer")[-1].last


async def test_a_command_is_the_request_but_runs_and_allows_nothing(api, repo, user, send):
    repo.write(".env", "TOKEN=hunter2")
    text = "---\nallowed-tools: Bash(touch:*)\n---\nFix issue $0. !`touch ran` @.env"
    repo.write(".claude/commands/fix-issue.md", text)
    api.on("execute", run("touch ran"), write(), DONE)
    user.will_permit("reject", "once")
    assert (await send("/fix-issue 12", permissions="ask")).status == "approved"
    assert user.saw("user_message")[0].text == "/fix-issue 12"
    for stage in ("triage", "plan", "work-review"):
        assert "Fix issue 12." in api.seen(stage)[0].text
        assert "hunter2" not in api.seen(stage)[0].text
    assert not repo.has("ran")
    assert "Delta ignores these settings of /fix-issue: allowed-tools." in user.notices


@pytest.mark.parametrize(
    ("typed", "sent"),
    [("//fix is slow", "/fix is slow"), ("/tmp is full",) * 2, ("// a comment",) * 2],
)
async def test_a_message_can_start_with_a_slash(api, repo, send, typed, sent):
    repo.write(".claude/commands/fix.md", "Fix it")
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    await send(typed)
    assert f"<request>\n{sent}\n</request>" in api.seen("answer")[0].last
