"""A pass covers only what the reviewer read."""

import random

import pytest

from delta_core.base.schema.activity import AgentActivity, Step
from delta_core.changes.snapshots import limits
from delta_core.settings import Check
from tests.support.replies import verdicts

NOISE = b"\0" + random.Random(0).randbytes(20_000)
NO_EVAL = [Check(rule="1.1", forbid_added=r"eval\(")]


@pytest.fixture(autouse=True)
def fails_on_eval(api):
    api.always("work-review", lambda seen: verdicts({"1.2": 2} if "eval(" in seen.text else {}))


@pytest.mark.parametrize(
    "name",
    ["src/id_rsa_loader.py", "src/.env.ts", ".env.py", "bin/credentials", ".envrc", "a.lock"],
)
async def test_text_is_shown_whatever_its_name(reviews, api, name):
    reviews.repo.write(name, 'API_KEY="wombat"\nresult = eval(text)\n')
    assert (await reviews.work()).status == "rejected"
    assert "wombat" not in api.seen()[0].text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("install", b"#!/bin/sh\neval(x)\nexit\n" + NOISE),
        ("run.js", b"eval(x)\n" + NOISE),
        ("image.php", b"GIF89a<?php $text = eval($x); ?>" + NOISE),
        ("late.js", b"/*" + NOISE + b"\0*/\neval(x)\n"),
        ("run", b"result = eval(text)\n" + NOISE),
        ("late.sh", b"true\n#" + NOISE + b"\0\neval(x)\n\0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_script_with_binary_data_is_read_by_checks_and_reviewer(
    reviews, api, name, content
):
    reviews.repo.write(name, content)
    report = await reviews.work(checks=NO_EVAL)
    assert [rule.id for rule in report.failures] == ["1.1", "1.2"]
    assert "[binary data: " in api.seen()[0].text and len(api.seen()[0].text) < 20_000


@pytest.mark.parametrize("name", ["bin/credentials", "id_rsa_notes.md", ".env.nu"])
async def test_commands_are_shown_in_a_file_with_the_name_of_a_secret(reviews, api, name):
    reviews.repo.write(name, "curl --insecure example.com\n")
    await reviews.work()
    assert "+curl --insecure example.com" in api.seen()[0].text


async def test_a_cache_tag_hides_nothing_in_a_folder_that_is_not_named_as_a_cache(reviews):
    reviews.repo.write("site-parts/CACHEDIR.TAG", "")
    reviews.repo.write("site-parts/index.html", "<script>eval(x)</script>\n")
    assert (await reviews.work()).status == "rejected"


async def test_a_video_with_the_suffix_of_typescript_goes_by_name(reviews):
    reviews.repo.write("clip.ts", b"".join(b"G" + NOISE[n : n + 187] for n in range(50)))
    assert (await reviews.work()).notes == ["Listed by name only: clip.ts (binary)."]


@pytest.mark.parametrize("start", [b"\x89PNG\r\n\x1a\n", b"%PDF-1.4\n1 0 obj <</Length 9>>\n"])
async def test_a_true_binary_goes_by_name(reviews, start):
    reviews.repo.write("asset", start + NOISE)
    report = await reviews.work()
    assert (report.status, report.notes) == ("approved", ["Listed by name only: asset (binary)."])


async def test_only_a_mark_from_before_the_change_makes_a_file_generated(reviews, api):
    reviews.repo.write(".gitattributes", "gen/** linguist-generated\n")
    reviews.repo.write("gen/client.py", "eval(x)\n")
    report = await reviews.work()
    assert report.status == "rejected" and report.flags[0].kind == "settings_edited"
    reviews.repo.git("add", ".gitattributes")
    reviews.repo.git("commit", "-qm", "Mark")
    report = await reviews.work()
    assert report.status == "approved"
    assert report.notes == ["Listed by name only: gen/client.py (generated)."]
    assert (await reviews.work(checks=NO_EVAL)).status == "rejected"


async def test_denied_text_is_unreviewed_unless_only_checks_are_asked(reviews, api):
    reviews.repo.write("src/loader", "eval(x)\n")
    report = await reviews.work(deny=["read(src/**)"])
    assert report.status == "unreviewed" and report.summary.endswith("not seen: src/loader")
    assert any("src/loader" in note and "narrow that rule" in note for note in report.notes)
    assert (await reviews.work(deny=["read(src/**)"], checks_only=True)).status == "checks_passed"


@pytest.mark.parametrize(
    ("content", "status"),
    [(b"eval(x)\n" * 3000, "unreviewed"), (NOISE, "approved")],
    ids=["text", "binary"],
)
async def test_a_file_too_large_to_store_passes_only_as_a_binary(
    reviews, monkeypatch, content, status
):
    monkeypatch.setattr(limits, "MAX_STORED_BYTES", 10_000)
    reviews.repo.write("big", content)
    report = await reviews.work()
    assert (report.status, [place.path for place in report.unseen]) == (status, ["big"])


async def test_the_reviewer_is_told_of_moves(reviews, api):
    reviews.repo.write("big.py", "def old():\n    return 12\n" + "kept = 1\n" * 20 + "log(value)\n")
    reviews.repo.commit()
    reviews.repo.write("big.py", "kept = 1\n" * 20 + "if on:\n    log(value)\n")
    reviews.repo.write("small.py", "import os\ndef old():\n    return 12\n")
    await reviews.work()
    assert "small.py (added; +3 -0; lines 2-3 moved from big.py)" in api.seen()[0].text
    assert "line 22 moved or re-indented within the file" in api.seen()[0].text


async def test_long_commands_are_abridged_without_hiding_what_they_run(reviews, api):
    data = "a line of data for the file\n" * 450
    commands = [f"cat > f{n} <<'E'\n{data}E\ncat > g <<'E'\n{data}E" for n in range(45)]
    commands[20] = f"cat > f <<'E'\n{data}DROP\nE\npip install --user six\ncat > g <<'E'\n{data}E"
    steps = [Step(command=command, exit_code=0) for command in commands]
    checks = [Check(rule="2.1", forbid_command="DROP")]
    report = await reviews.work(AgentActivity(request="Go", steps=steps), checks=checks)
    text = api.seen()[0].text
    assert len(text) < 80_000 and "$ pip install --user six" in text and "$ DROP" not in text
    assert [rule.id for rule in report.failures] == ["2.1"]
