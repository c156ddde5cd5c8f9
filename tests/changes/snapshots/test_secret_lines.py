import pytest

from delta_core.changes.snapshots.secret_lines import SecretLines

WITHHELD = "[withheld: the same as in .env]"


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("TOKEN=hunter2", f"TOKEN={WITHHELD}"),
        ('export DB_PASS="two words"', f"export DB_PASS={WITHHELD}"),
        ("DB=postgres://me:pw@host/db", f"DB={WITHHELD}"),
        ('  "private_key": "abc def",', f'"private_key": {WITHHELD}'),
        ("MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", WITHHELD),
        ("machine host login me password hunter2", WITHHELD),
        ("API_URL=http://localhost:3000/api", None),
        ("API_KEY=your-key-here", None),
        ("AUTH_ENABLED=true", None),
        ("token = eval(text)", None),
        ("-----BEGIN PRIVATE KEY-----", None),
    ],
)
def test_only_lines_that_look_like_secrets_are_withheld(tmp_path, line, shown):
    (tmp_path / ".env").write_bytes(f"{line}\r\n".encode())
    secrets = SecretLines(tmp_path)
    secrets.learn([".env"])
    assert secrets.mask(line) == (shown or line)
    assert secrets.mask("TOKEN=another") == "TOKEN=another"
