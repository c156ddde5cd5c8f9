import json

from delta_tui.cli.main import main
from tests.support.replies import data


def rules(repo, *arguments):
    return main(["rules", "-w", str(repo.path), *arguments])


def test_json_needs_neither_trust_nor_a_key(repo, capsys):
    repo.write(".delta.yaml", "checks: [{rule: never call print, run: touch ran}]")
    assert rules(repo, "--format", "json") == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["bundled"], document["sources"], document["warnings"]) == (
        False,
        ["AGENTS.md"],
        [],
    )
    assert [(s["id"], s["title"]) for s in document["sections"]] == [("1", "Style"), ("2", "Tests")]
    assert document["sections"][0]["rules"][0] == {
        "id": "1.1",
        "text": "Never call print in library code.",
        "context": "",
        "path": "AGENTS.md",
        "line": 3,
        "scope": "",
        "globs": [],
        "also": [],
        "references": [],
        "web_pages": [],
        "level": "block",
        "due": "turn",
        "fingerprint": "ffbb5c8097cf",
        "checks": [{"rule": "never call print", "run": "touch ran"}],
    }
    assert not repo.has("ran")


def test_the_table_shows_checks_and_warnings_as_plain_text(repo, capsys):
    repo.write("AGENTS.md", "# Style\n- 1.1: No \x1b[2Jred\n- 1.1: Again\n")
    repo.write(".delta.yaml", "checks: [{rule: 1.1, forbid_added: red, sufficient: true}]")
    assert rules(repo) == 0
    out, err = capsys.readouterr()
    assert out.splitlines()[:4] == [
        "1  Style",
        "  1.1    No ␛[2Jred",
        "         [sufficient check] forbid_added: red",
        "  1.1-2  Again",
    ]
    assert "duplicate id 1.1" in err


def test_the_bundled_guidelines_are_announced(repo, capsys):
    (repo.path / "AGENTS.md").unlink()
    assert rules(repo) == 0
    assert "bundled guidelines apply" in capsys.readouterr().out


def test_a_broken_check_is_an_error_after_the_ids_are_shown(repo, capsys):
    repo.write(".delta.yaml", "checks: [{rule: '7.7', run: 'true'}]")
    assert rules(repo) == 2
    out, err = capsys.readouterr()
    assert "2.1  New code" in out and "rule 7.7" in err


def test_suggest_needs_a_key(repo, capsys):
    assert rules(repo, "suggest") == 2
    assert "ANTHROPIC_API_KEY" in capsys.readouterr().err


def test_suggest_without_a_terminal_prints_drafts_and_writes_nothing(repo, api, capsys):
    examples = {"violating": {"text": "git push"}, "complying": {"text": "git status"}}
    draft = {"rule_id": "2.1", "kind": "forbid_command", "pattern": "push", **examples}
    api.always("suggest", data({"drafts": [draft]}))
    assert rules(repo, "suggest") == 0
    assert "{rule: New code comes with tests, forbid_command: push}" in capsys.readouterr().out
    assert rules(repo, "suggest", "--format", "json") == 0
    assert json.loads(capsys.readouterr().out)["drafts"][0]["verified"] is True
    assert not repo.has(".delta.yaml")
    assert rules(repo, "suggest", "--max-cost", "0") == 3
