"""What the commands say about scopes, skipped files and the base."""

import json

from delta_core.base.storage import config_file
from delta_tui.cli.main import main


def run(repo, capsys, *arguments):
    code = main([*arguments, "-w", str(repo.path)])
    return code, *capsys.readouterr()


def test_for_shows_what_governs_a_path_and_the_table_shows_what_is_left_out(repo, capsys):
    repo.write("AGENTS.md", "- Root.\n")
    repo.write(".claude/rules/py.md", "---\npaths: src/**/*.py\n---\n- Python.\n- Root.\n")
    repo.write("REVIEW.md", "- Sign here.\n")
    for path, expected in {"src/new.py": 2, "a.py": 1, str(repo.path / "src/a.py"): 2}.items():
        book = json.loads(run(repo, capsys, "rules", "--format", "json", "--for", path)[1])
        assert len(book["sections"]) == expected
    assert book["sections"][0]["rules"][0]["also"] == [{"path": ".claude/rules/py.md", "line": 5}]
    assert book["sections"][1]["rules"][0]["globs"] == ["src/**/*.py"]
    table = run(repo, capsys, "rules")[1]
    assert "[also in] .claude/rules/py.md:5" in table and "Not in force\n  REVIEW.md\n" in table
    assert "Not in force: REVIEW.md" in run(repo, capsys, "doctor")[1]
    code, _, error = run(repo, capsys, "rules", "--for", "../a.py")
    assert code == 2 and "outside the project" in error


def test_the_users_and_the_projects_globs_add_up_and_the_home_folder_needs_trust(repo, capsys):
    repo.write("A.md", "- From a.\n")
    repo.write("B.md", "- From b.\n")
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text("rules: {include: [A.md]}")
    repo.write(".delta.yaml", "rules: {include: [B.md, ~/mine.md]}")
    book = json.loads(run(repo, capsys, "rules", "--format", "json")[1])
    assert book["sources"] == ["AGENTS.md", "A.md", "B.md"]
    code, _, error = run(repo, capsys, "review", "--checks-only")
    assert code == 2 and "not trusted" in error


def test_base_notes_the_rules_and_checks_that_it_ignores(repo, capsys):
    repo.write(".delta.yaml", "checks: [{rule: never call print, forbid_added: print}]")
    repo.write(".cursorrules", "- New.\n")
    repo.write("a.py", "print(1)\n")
    code, out, _ = run(
        repo, capsys, "review", "--checks-only", "--base", "HEAD", "--format", "json"
    )
    ignored = [note.split(": ")[1] for note in json.loads(out)["notes"] if "not on HEAD" in note]
    assert code == 0 and [what.partition(". --base")[0] for what in ignored] == [
        "1 rule in .cursorrules, from line 1",
        'the forbid_added check for rule "never call print" in .delta.yaml',
    ]
