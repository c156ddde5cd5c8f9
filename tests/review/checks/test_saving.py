import pytest

from delta_core.errors import UsageError
from delta_core.review.checks.saving import Included, save_entry
from delta_core.settings import Check, config

CHECK = Check(rule="2.10", forbid_added=r"print\(")
ENTRY = r"{rule: '2.10', forbid_added: print\(}"
OLD = "{rule: a, run: b}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "checks:\n  - §\n"),
        ("# Ours", "# Ours\nchecks:\n  - §\n"),
        ("notify: no  # hush\n", "notify: no  # hush\nchecks:\n  - §\n"),
        ("notify: no\n...\n", "notify: no\nchecks:\n  - §\n...\n"),
        ("checks:  # soon\nnotify: no\n", "checks:  # soon\n  - §\nnotify: no\n"),
        ("checks: []  # soon\n", "checks:  # soon\n  - §\n"),
        (
            f"checks:\n- {OLD} # a\n\n# b\nnotify: no",
            f"checks:\n- {OLD} # a\n- §\n\n# b\nnotify: no",
        ),
        (
            "checks:\n    - rule: a\n      run: |\n        b\nnotify: no\n",
            "checks:\n    - rule: a\n      run: |\n        b\n    - §\nnotify: no\n",
        ),
        (f"checks: [{OLD},]\n", f"checks: [{OLD}, §,]\n"),
        ("{notify: no}", "{checks: [§], notify: no}"),
        (f"\ufeffchecks:\r\n  - {OLD}", f"\ufeffchecks:\r\n  - {OLD}\r\n  - §\r\n"),
    ],
)
def test_comments_and_layout_stay(tmp_path, before, after):
    file = tmp_path / ".delta.yaml"
    file.write_bytes(before.encode())
    save_entry(tmp_path, CHECK)
    assert file.read_bytes().decode() == after.replace("§", ENTRY)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "rules:\n  include:\n    - §\n"),
        ("rules:\nnotify: no\n", "rules:\n  include:\n    - §\nnotify: no\n"),
        (
            "rules:\n  exclude: b\nnotify: no\n",
            "rules:\n  exclude: b\n  include:\n    - §\nnotify: no\n",
        ),
        ("rules:\n  include: b  # c\n", "rules:\n  include:  # c\n    - b\n    - §\n"),
        ("rules: {include: [b]}", "rules: {include: [b, §]}"),
        ("{notify: no}", "{rules: {include: [§]}, notify: no}"),
    ],
)
def test_a_file_of_rules_is_included_in_any_layout(tmp_path, before, after):
    file = tmp_path / ".delta.yaml"
    file.write_text(before)
    save_entry(tmp_path, Included("docs/a.md"))
    assert file.read_text() == after.replace("§", '"docs/a.md"')


def test_encoding_mode_and_link_stay(tmp_path):
    real = tmp_path / "real.yaml"
    real.write_text("# é\n", encoding="utf-16")
    real.chmod(0o640)
    (tmp_path / ".delta.yaml").symlink_to(real)
    save_entry(tmp_path, CHECK)
    assert real.read_text("utf-16") == f"# é\nchecks:\n  - {ENTRY}\n"
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_layout_that_cannot_be_edited_is_left_alone(tmp_path):
    text = "checks:\n  - &a {rule: a, run: b}\n  - {rule: c, run: d}\n  - *a\n"
    (tmp_path / ".delta.yaml").write_text(text)
    with pytest.raises(UsageError, match="yourself"):
        save_entry(tmp_path, CHECK)
    assert (tmp_path / ".delta.yaml").read_text() == text


def test_a_read_only_file_is_left_alone_and_the_entry_is_shown(tmp_path):
    (file := tmp_path / ".delta.yaml").write_text("# Ours\n")
    file.chmod(0o444)
    with pytest.raises(UsageError, match=r"read-only.* yourself:\n- \{rule: "):
        save_entry(tmp_path, CHECK)
    assert file.read_text() == "# Ours\n"


def test_a_link_out_of_the_project_is_not_written_through(repo, tmp_path):
    (repo.path / ".delta.yaml").symlink_to(tmp_path / "elsewhere.yaml")
    with pytest.raises(UsageError, match="outside the project"):
        save_entry(repo.path, CHECK)
    assert not (tmp_path / "elsewhere.yaml").exists()


@pytest.mark.parametrize("trusted", [True, False])
def test_the_file_is_trusted_only_if_it_was_before(tmp_path, trusted):
    (tmp_path / ".delta.yaml").write_text(f"checks:\n  - {OLD}\n")
    if trusted:
        config.trust_current(tmp_path)
    save_entry(tmp_path, Check(rule="a", run="lint"))
    assert config.is_trusted(tmp_path) is trusted
